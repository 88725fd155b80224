"""What Services and the Ingress cost, as wrk sees it. One nginx pod serves a small file and a large one."""

from functools import partial
from math import ceil
from statistics import median
from typing import NamedTuple

from benchmarks.client import Api
from benchmarks.clusters import in_cluster, mkube, mkube_cluster, run, until_reached
from benchmarks.loads import Order, roll_out
from benchmarks.objects import INGRESSES, SERVICES, SLEEPER, deployment, service
from benchmarks.report import progress, spread, table
from benchmarks.servers import Launcher, start_nginx, wrk
from minikube.cluster import lifecycle
from minikube.cluster.folder import Folder

ROWS = ("service", "ingress")
PROXYING = """
    upstream web {{ server {}; keepalive 32; keepalive_requests 1000000000; }}
    proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off;
    proxy_buffer_size 64k; proxy_buffers 4 64k;
    server {{ listen 80; location / {{ proxy_pass http://web; }} }}
"""


class Route(NamedTuple):
    title: str
    launcher: Launcher
    url: str


async def measure(order: Order, rounds: int) -> str:
    """Each way is set beside the plainer one before it."""
    rows = []
    async with mkube_cluster("--nodes", "2") as cluster:
        pairs = await _set_up(cluster.api)
        for plain, ours in (pair for name, pair in pairs.items() if order.wants(name)):
            rates: dict[tuple[Route, str], list[float]] = {
                (r, f): [] for f in ("small", "large") for r in (plain, ours)
            }
            for _ in range(rounds):
                for (route, file), samples in rates.items():
                    served = await wrk(f"{route.url}/{file}", ceil(2 * order.scale), launcher=route.launcher)
                    samples.append(served.rate)
            for route in (plain, ours):
                shares = (median(rates[route, file]) / median(rates[plain, file]) for file in ("small", "large"))
                figures = spread(rates[route, "small"], "/s"), spread(rates[route, "large"], " MiB/s")
                rows.append([route.title, *figures, ", ".join(f"{share:.0%}" for share in shares) * (route is ours)])
                progress(" ".join(rows[-1]))
    return table(["Way", "Requests for 100 bytes", "Requests for 1 MiB", "Of the row above"], rows)


async def _set_up(api: Api) -> dict[str, tuple[Route, Route]]:
    web = await start_nginx(api, "web")
    proxy = await start_nginx(api, "proxy", PROXYING.format(web))
    await roll_out(api, deployment("client", 1, nodeName="node-2", containers=[SLEEPER | {"image": "host"}]))
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    await api.call("POST", INGRESSES, {"metadata": {"name": "web"}, "spec": {"defaultBackend": backend}})
    await until_reached(made := await api.call("POST", SERVICES, service("web", "web")))
    in_pod = partial(mkube, "exec", "deployment/client", "--")
    return {
        "service": (
            Route("Pod to pod, across nodes", in_pod, f"http://{web}"),
            Route("Through a Service", in_pod, f"http://{made['spec']['clusterIP']}"),
        ),
        "ingress": (
            Route("Through Debian's nginx, with one worker", in_cluster, f"http://{proxy}"),
            Route("Through the Ingress", run, lifecycle.status(Folder.of())["ingress"]),
        ),
    }
