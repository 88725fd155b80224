"""How long the API waits while DNS or the Ingress is saturated, and the reverse. They share one event loop."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count
from math import ceil
from time import perf_counter
from urllib.parse import urlsplit

from dns.message import make_query

from benchmarks.client import CONNECTIONS, Api
from benchmarks.clusters import cluster_network, mkube_cluster
from benchmarks.dns import DOMAIN, KUBE_DNS, dnsperf
from benchmarks.growth import MOST_WAIT_MS
from benchmarks.loads import Order, store_pods
from benchmarks.objects import PODS
from benchmarks.proxies import start_ingress, start_site
from benchmarks.report import number, progress, table, verdict
from benchmarks.servers import wrk
from minikube.api.errors import MkubeError
from minikube.runtime.namespaces import connect

ROWS = ("api-wait", "traffic-wait")

Work = Callable[[], Awaitable[object]]


async def measure(order: Order) -> str:
    seconds, many, some, pods = ceil(3 * order.scale), order.size(1000), order.size(200), order.size(10_000)
    async with mkube_cluster() as cluster:
        api = cluster.api
        await start_site(api)
        http, https, *_ = await start_ingress(api)
        new_names = [f"name-{n}.{DOMAIN} A" for n in range(order.size(100_000))]
        flood = partial(dnsperf, KUBE_DNS, new_names, f"-q{many}", f"-l{seconds}", "-t1")
        traffic: dict[str, Work] = {
            f"{many:,} connections to the Ingress": partial(wrk, f"{http}/small", seconds, connections=many),
            f"{many:,} over HTTPS": partial(wrk, f"{https}/small", seconds, connections=many),
            f"{some:,} that fetch 1 MiB over HTTPS": partial(wrk, f"{https}/large", seconds, connections=some),
            f"{some:,} that reconnect for each HTTPS request": partial(
                wrk, f"{https}/small", seconds, "--header=Connection: close", connections=some
            ),
            f"{many:,} DNS queries at a time, for new names": flood,
        }
        requests: dict[str, Work] = {
            f"Creating {pods:,} pods": partial(store_pods, api, pods),
            f"Listing them on {CONNECTIONS} connections": partial(_list_pods, api),
        }
        rows = []
        if order.wants("api-wait"):
            rows += await _waits(traffic, {"An API request": partial(api.call, "GET", "/api/v1/namespaces/default")})
        if order.wants("traffic-wait"):
            probes: dict[str, Work] = {
                "A DNS query": partial(_look_up, cluster_network()),
                "A request to the Ingress": partial(_fetch, http),
            }
            rows += await _waits(requests, probes)
    return table(["Behind", "What waits", "Worst wait", f"Within {MOST_WAIT_MS} ms"], rows)


async def _waits(loads: dict[str, Work], probes: dict[str, Work]) -> list[list[str]]:
    """Makes each probe every 10 ms, for as long as each load runs."""

    async def worst_ms(probe: Work, loading: asyncio.Future[object]) -> float:
        worst = 0.0
        while not loading.done():
            began = perf_counter()
            await probe()
            worst = max(worst, perf_counter() - began)
            await asyncio.sleep(0.01)
        return 1000 * worst

    rows = []
    for probe in probes.values():
        await probe()  # The first loads what answers it.
    for title, load in loads.items():
        loading = asyncio.ensure_future(load())
        waits = await asyncio.gather(*(worst_ms(probe, loading) for probe in probes.values()))
        await loading
        for name, wait in zip(probes, waits, strict=True):
            rows.append([title, name, f"{number(wait)} ms", verdict(wait <= MOST_WAIT_MS)])
            progress(" ".join(rows[-1]))
    return rows


async def _list_pods(api: Api) -> None:
    async def list_each() -> None:
        async with api.connection() as connection:
            for query in ("", "?labelSelector=app%3Dstored", "?fieldSelector=status.phase%3DRunning"):
                await connection.time("GET", PODS + query)

    await asyncio.gather(*(list_each() for _ in range(CONNECTIONS)))


_serials = count()


async def _look_up(netns: str) -> None:
    """A name that was never asked for, so that the whole resolver runs."""
    with await connect((KUBE_DNS, 53), socket.SOCK_DGRAM, netns=netns) as line:
        line.send(make_query(f"probe-{next(_serials)}.{DOMAIN}", "A").to_wire())
        await asyncio.get_running_loop().sock_recv(line, 512)


async def _fetch(url: str) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
    writer.write(b"GET /small HTTP/1.1\r\nHost: web\r\nConnection: close\r\n\r\n")
    answer = await reader.read()
    writer.close()
    if not answer.startswith(b"HTTP/1.1 200"):
        raise MkubeError(f"the Ingress answered {answer!r}")
