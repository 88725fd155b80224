"""What Services and the Ingress cost, as wrk sees it. One nginx pod serves a small file and a large one."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from math import ceil
from statistics import median
from typing import NamedTuple

from benchmarks.client import Api
from benchmarks.clusters import mkube, mkube_cluster, run, until_reached
from benchmarks.loads import Order, roll_out
from benchmarks.objects import CONFIG_MAPS, INGRESSES, NGINX, PODS, SERVICES, SLEEPER, deployment, service
from benchmarks.report import progress, spread, table
from minikube.api.errors import MkubeError
from minikube.api.resource import Json
from minikube.cluster import lifecycle
from minikube.cluster.folder import Folder

ROWS = ("service", "ingress")
NGINX_CONF = "events {{}} http {{ access_log off; keepalive_requests 1000000000; sendfile on; {} }}"
SERVING = "server { listen 80; root /tmp; }"
FILES = "head -c 100 /dev/zero > /tmp/small; head -c 1048576 /dev/zero > /tmp/large"
PROXYING = """
    upstream web {{ server {}; keepalive 32; keepalive_requests 1000000000; }}
    proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off;
    proxy_buffer_size 64k; proxy_buffers 4 64k;
    server {{ listen 80; location / {{ proxy_pass http://web; }} }}
"""


class Route(NamedTuple):
    title: str
    launcher: Callable[..., Awaitable[str]]  # Runs a command where the client sits.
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
                    samples.append(await _requests_a_second(route, file, ceil(2 * order.scale)))
            for route in (plain, ours):
                shares = (median(rates[route, file]) / median(rates[plain, file]) for file in ("small", "large"))
                figures = spread(rates[route, "small"], "/s"), spread(rates[route, "large"], " MiB/s")
                rows.append([route.title, *figures, ", ".join(f"{share:.0%}" for share in shares) * (route is ours)])
                progress(" ".join(rows[-1]))
    return table(["Way", "Requests for 100 bytes", "Requests for 1 MiB", "Of the row above"], rows)


async def _set_up(api: Api) -> dict[str, tuple[Route, Route]]:
    web = await _start_nginx(api, "web", SERVING)
    proxy = await _start_nginx(api, "proxy", PROXYING.format(web))
    await roll_out(api, deployment("client", 1, nodeName="node-2", containers=[SLEEPER | {"image": "host"}]))
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    await api.call("POST", INGRESSES, {"metadata": {"name": "web"}, "spec": {"defaultBackend": backend}})
    await until_reached(made := await api.call("POST", SERVICES, service("web", "web")))
    in_pod, in_cluster = partial(mkube, "exec", "deployment/client", "--"), partial(mkube, "shell", "--")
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


async def _start_nginx(api: Api, name: str, settings: str) -> str:
    """Gives its address."""
    await api.call("POST", CONFIG_MAPS, {"metadata": {"name": name}, "data": {"conf": NGINX_CONF.format(settings)}})
    container: Json = {
        **NGINX,
        "command": ["sh", "-c", f"{FILES}; exec nginx -c /settings/conf -g 'daemon off;'"],
        "volumeMounts": [{"name": "settings", "mountPath": "/settings"}],
        "startupProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 1, "failureThreshold": 30},
    }
    volumes = [{"name": "settings", "configMap": {"name": name}}]
    await roll_out(api, deployment(name, 1, nodeName="node-1", containers=[container], volumes=volumes))
    (pod,) = (await api.call("GET", f"{PODS}?labelSelector=app%3D{name}"))["items"]
    return str(pod["status"]["podIP"])


async def _requests_a_second(route: Route, file: str, seconds: int) -> float:
    report = await route.launcher("wrk", "--threads=1", "--connections=16", f"-d{seconds}", f"{route.url}/{file}")
    rate = re.search(r"Requests/sec:\s*(\S+)", report)
    if not rate or "Non-2xx" in report:
        raise MkubeError(f"requests failed ({route.title}):\n{report}")
    return float(rate[1])
