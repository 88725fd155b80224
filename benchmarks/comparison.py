"""The table of mkube beside Kubernetes."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from statistics import median
from time import process_time
from typing import NamedTuple

from benchmarks.clusters import Cluster, Peer, mkube_cluster
from benchmarks.loads import (
    Order,
    Samples,
    binding_pods,
    running_pods,
    storing_pods,
    storing_routes,
    storing_with_webhooks,
)
from benchmarks.report import number, progress, spread, table, verdict

Load = Callable[[Cluster, Order], Awaitable[Samples]]


class Row(NamedTuple):
    load: Load
    title: str
    unit: str
    target: float  # How many times better mkube means to be.
    more_is_better: bool = False


ROWS = {
    "start": Row(running_pods, "Empty state to the first pod Ready", " s", 8),
    "idle-memory": Row(running_pods, "Idle memory of one node, after `kubectl apply` and a DNS query", " MiB", 8),
    "full-memory": Row(running_pods, "The same, once a request has loaded FastAPI", " MiB", 5),
    "idle-cpu": Row(running_pods, "Idle CPU, of one core", "%", 10),
    "one-pod": Row(running_pods, "One pod, create to Ready", " ms", 30),
    "deployment": Row(running_pods, "A Deployment of 100 pods, all Ready", " s", 18),
    "pod-memory": Row(running_pods, "Memory added by each pod", " MiB", 5),
    "creates": Row(storing_pods, "5,000 pod creates on 16 connections", "/s", 3, more_is_better=True),
    "creates-p99": Row(storing_pods, "Their 99th percentile", " ms", 1),
    "webhooks": Row(storing_with_webhooks, "The same creates through two webhooks", "/s", 2, more_is_better=True),
    "routes": Row(storing_routes, "3,000 HTTPRoute creates, with their CEL rules", "/s", 2, more_is_better=True),
    "list": Row(storing_pods, "Listing 5,000 pods", " ms", 3),
    "binding": Row(binding_pods, "3,000 replicas bound on 100 Nodes", "/s", 9, more_is_better=True),
}


async def compare(order: Order, rounds: int, peer: Peer | None) -> str:
    rows = {name: row for name, row in ROWS.items() if order.wants(name)}
    sides = {"mkube": mkube_cluster, **({"Kubernetes": peer.cluster} if peer else {})}
    samples: dict[str, Samples] = {side: defaultdict(list) for side in sides}
    for _ in range(rounds):  # The sides take turns, so that a machine's slow minute falls on both.
        for load in dict.fromkeys(row.load for row in rows.values()):
            for side, start in sides.items():
                async with start() as cluster:
                    for name, values in (await _measure(side, load, cluster, order)).items():
                        samples[side][name] += values
    heads = ["Work", *sides, *(["Times better", "Target"] if peer else [])]
    return table(heads, (_cells(row, [each[name] for each in samples.values()]) for name, row in rows.items()))


async def _measure(side: str, load: Load, cluster: Cluster, order: Order) -> Samples:
    theirs, ours = cluster.cpu_seconds(), process_time()
    samples = await load(cluster, order)
    figures = ", ".join(f"{name} {spread(values, ROWS[name].unit)}" for name, values in samples.items())
    used, client = number(cluster.cpu_seconds() - theirs), number(process_time() - ours)
    progress(f"{side}: {figures} [CPU seconds: start {number(theirs)}, load {used}, client {client}]")
    return samples


def _cells(row: Row, sides: Sequence[Sequence[float]]) -> list[str]:
    cells = [row.title, *(spread(samples, row.unit) for samples in sides)]
    if len(sides) == 2:
        ours, theirs = map(median, sides)
        ratio = ours / theirs if row.more_is_better else theirs / ours
        cells += [f"{ratio:.1f}", f"{row.target:g}, {verdict(ratio >= row.target)}"]
    return cells
