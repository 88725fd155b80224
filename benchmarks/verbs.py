"""mkube's verbs beside kubectl's, on the same cluster."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import yaml

from benchmarks.clusters import MKUBE, Cluster, mkube_cluster, run
from benchmarks.commands import timed
from benchmarks.loads import Order, roll_out
from benchmarks.objects import PODS, deployment, service
from benchmarks.report import spread, table, verdict

RUNS, FEW = 7, 3


class Row(NamedTuple):
    title: str
    words: str  # {pod} is a running pod, and {file} holds a Deployment of no pods and a Service.
    before: str = ""  # Not timed.
    pods: int = FEW


ROWS = {
    "get": Row("`get pods`, of 3", "get pods"),
    "describe": Row("`describe pod`", "describe pod {pod}"),
    "logs": Row("`logs`", "logs {pod}"),
    "apply": Row("`apply` of two new objects", "apply -f {file}", before="delete --ignore-not-found -f {file}"),
    "delete": Row("`delete` of them", "delete -f {file}", before="apply -f {file}"),
    "get-many": Row("`get pods`, of 300", "get pods", pods=300),
}


async def measure(order: Order, rounds: int) -> str:
    rows = []
    async with mkube_cluster("--nodes", "3") as cluster:
        with TemporaryDirectory() as folder:
            file = Path(folder, "app.yaml")
            file.write_text(yaml.safe_dump_all([deployment("app", 0), service("app", "app")]))
            for row in (row for name, row in ROWS.items() if order.wants(name)):
                pod = await _run_pods(cluster, max(order.size(row.pods), FEW))
                before, words = (each.format(pod=pod, file=file).split() for each in (row.before, row.words))
                ours, theirs = await _take_turns([[MKUBE], cluster.kubectl], before, words, order.size(RUNS * rounds))
                ratio = median(theirs) / median(ours)
                rows.append([row.title, spread(ours, " ms"), spread(theirs, " ms"), f"{ratio:.2f}", verdict(ratio > 1)])
    return table(["Verb", "mkube", "kubectl", "Times better", "Faster"], rows)


async def _run_pods(cluster: Cluster, count: int) -> str:
    """Adds pods until there are so many, and names one."""
    if missing := count - len((await cluster.api.call("GET", PODS))["items"]):
        await roll_out(cluster.api, deployment(f"up-to-{count}", missing))
    return str((await cluster.api.call("GET", f"{PODS}?limit=1"))["items"][0]["metadata"]["name"])


async def _take_turns(
    programs: Sequence[Sequence[str | Path]], before: list[str], words: list[str], runs: int
) -> list[list[float]]:
    samples: list[list[float]] = [[] for _ in programs]
    for _ in range(runs):
        for program, milliseconds in zip(programs, samples, strict=True):
            if before:
                await run(*program, *before)
            milliseconds.append(1000 * await timed(run(*program, *words)))
    return samples
