"""mkube alone, at one size and at ten times that: each item should cost about the same."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from math import ceil
from time import perf_counter
from typing import NamedTuple

from benchmarks.clusters import Cluster, mkube_cluster, until_reached
from benchmarks.loads import Order, roll_out, run_pod, store_pods
from benchmarks.objects import CONFIG_MAPS, DEPLOYMENTS, NGINX, PODS, SERVICES, deployment, service
from benchmarks.report import number, progress, table, verdict
from minikube.api.resource import Json

MOST_GROWTH = 2
MOST_WAIT_MS = 100
UPDATES = 100


@dataclass
class Meter:
    cluster: Cluster
    items: int
    cost: tuple[float, float, float] = (0, 0, 0)  # Of one item: milliseconds, CPU milliseconds and KiB.
    waits: dict[str, float] = field(default_factory=dict)  # The worst, in milliseconds, behind each thing.

    @asynccontextmanager
    async def charging(self) -> AsyncIterator[None]:
        """What the block costs is shared among the items."""
        cluster, each = self.cluster, 1000 / self.items
        memory, cpu, began = cluster.memory(), cluster.cpu_seconds(), perf_counter()
        yield
        seconds, cpu, memory = perf_counter() - began, cluster.cpu_seconds() - cpu, cluster.memory() - memory
        self.cost = seconds * each, cpu * each, memory * 1024 / self.items

    @asynccontextmanager
    async def interrupting(self, work: str) -> AsyncIterator[None]:
        """Make a small request every 10 ms for as long as the block runs."""

        async def ask() -> None:
            while not ended.is_set():
                waits.append(await connection.time("GET", "/api/v1/namespaces/default"))
                await asyncio.sleep(0.01)

        waits, ended = [0.0], asyncio.Event()
        async with self.cluster.api.connection() as connection, asyncio.TaskGroup() as tasks:
            tasks.create_task(ask())
            yield
            ended.set()  # The request in flight is waited for, since it may be the worst.
        self.waits[work] = 1000 * max(waits)


async def real_pods(meter: Meter) -> None:
    await run_pod(meter.cluster.api, "first")
    async with meter.charging():
        await roll_out(meter.cluster.api, deployment("many", meter.items))


async def objects(meter: Meter) -> None:
    api = meter.cluster.api
    async with meter.charging(), meter.interrupting(f"Creating {meter.items:,} pods"):
        await store_pods(api, meter.items)
    async with api.connection() as connection, meter.interrupting(f"Listing {meter.items:,} pods"):
        for query in ("", "", "?labelSelector=app%3Dstored", "?fieldSelector=status.phase%3DRunning"):
            await connection.time("GET", PODS + query)


async def fake_pods(meter: Meter) -> None:
    api = meter.cluster.api
    async with meter.charging(), meter.interrupting(f"Starting {meter.items:,} fake pods"):
        await roll_out(api, deployment("many", meter.items))
    async with meter.interrupting(f"Collecting {meter.items:,} fake pods, whose owner was deleted"):
        await api.call("DELETE", f"{DEPLOYMENTS}/many")
        while (await api.call("GET", f"{PODS}?limit=1"))["items"]:
            await asyncio.sleep(0.5)


async def anti_affinity(meter: Meter) -> None:
    """Thirty Deployments, each with one pod to a node."""

    def spread_out(name: str) -> Json:
        term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": name}}}
        apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        return deployment(name, meter.items // 30, affinity=apart)

    async with meter.charging():
        await roll_out(meter.cluster.api, *(spread_out(f"apart-{n}") for n in range(30)))


async def services(meter: Meter) -> None:
    """Until each has carried a connection to one of two pods."""
    api = meter.cluster.api
    await roll_out(api, deployment("web", 2, containers=[NGINX]))
    async with meter.charging():
        await api.create_all(SERVICES, (service(f"web-{n}", "web") for n in range(meter.items)))
        for each in (await api.call("GET", SERVICES))["items"]:
            await until_reached(each)


async def watchers(meter: Meter) -> None:
    """Until each has seen a hundred updates."""
    api = meter.cluster.api
    async with AsyncExitStack() as stack, api.connection() as writer, meter.charging():
        watching = [api.watch(CONFIG_MAPS, "labelSelector=watched") for _ in range(meter.items)]
        watches = [await stack.enter_async_context(each) for each in watching]
        await writer.call("POST", CONFIG_MAPS, {"metadata": {"name": "news", "labels": {"watched": "yes"}}})
        for update in range(UPDATES):
            await writer.call("PATCH", f"{CONFIG_MAPS}/news", {"data": {"update": str(update)}})
        for watch in watches:
            await watch.skip(1 + UPDATES)


class Case(NamedTuple):
    load: Callable[[Meter], Awaitable[None]]
    title: str
    items: int  # At the smaller size, as are the nodes.
    nodes: int = 0
    flag: str = "--fake-nodes"


CASES = {
    "real-pods": Case(real_pods, "Real pods, 100 to a node", 100, 1, "--nodes"),
    "objects": Case(objects, "Stored pods", 5000),
    "fake-pods": Case(fake_pods, "Pods on fake nodes, 30 to a node", 3000, 100),
    "anti-affinity": Case(anti_affinity, "The same, with anti-affinity", 3000, 100),
    "services": Case(services, "Services", 100),
    "watchers": Case(watchers, f"Watchers of {UPDATES} updates", 100),
}


async def measure(order: Order) -> str:
    rows, waits = [], dict[str, float]()
    for case in (case for name, case in CASES.items() if order.wants(name)):
        small, large = [await _run(case, order.scale * factor) for factor in (1, 10)]
        costs = list(zip(small.cost, large.cost, strict=True))
        holds = all(after <= MOST_GROWTH * before for before, after in costs)
        figures = (f"{number(before)} → {number(after)}" for before, after in costs)
        rows.append([case.title, f"{small.items:,} → {large.items:,}", *figures, verdict(holds)])
        waits |= large.waits
    heads = ["Items", "How many", "ms each", "CPU ms each", "KiB each", f"Within {MOST_GROWTH} times"]
    waited = [[work, f"{number(wait)} ms", verdict(wait <= MOST_WAIT_MS)] for work, wait in waits.items()]
    wait_heads = ["Behind", "Worst wait of a small request", f"Within {MOST_WAIT_MS} ms"]
    return table(heads, rows) + (f"\n{table(wait_heads, waited)}" if waited else "")


async def _run(case: Case, factor: float) -> Meter:
    flags = [case.flag, str(ceil(case.nodes * factor))] if case.nodes else []
    async with mkube_cluster(*flags) as cluster:
        meter = Meter(cluster, ceil(case.items * factor))
        await case.load(meter)
    progress(f"{case.title}: {meter.items:,} at {', '.join(map(number, meter.cost))} (ms, CPU ms, KiB) each")
    return meter
