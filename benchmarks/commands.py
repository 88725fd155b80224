"""How long the commands that people wait for take."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from benchmarks.clusters import Cluster, mkube, mkube_cluster, run
from benchmarks.loads import Order, roll_out
from benchmarks.objects import NODES, deployment, is_ready
from benchmarks.report import progress, spread, table

TEST_FILE = Path(__file__).with_name("sample_test.py")


class Row(NamedTuple):
    """Each is given a cluster of three nodes and three pods."""

    title: str
    time: Callable[[Cluster], Awaitable[float]]


async def timed(work: Awaitable[object]) -> float:
    began = perf_counter()
    await work
    return perf_counter() - began


async def up(cluster: Cluster) -> float:
    return cluster.start_seconds


async def save(_: Cluster) -> float:
    seconds = await timed(mkube("snapshot", "save", "timed"))
    await mkube("snapshot", "rm", "timed")
    return seconds


async def restore(_: Cluster) -> float:
    await mkube("snapshot", "save", "timed")
    seconds = await timed(mkube("snapshot", "restore", "timed"))
    await mkube("snapshot", "rm", "timed")
    return seconds


async def test_file(_: Cluster) -> float:
    """With no plugin but mkube's, and none of this project's settings."""
    plugins = "--disable-plugin-autoload", "-p", "minikube.testing.plugin", "-p", "no:cacheprovider"
    return await timed(run("pytest", "-q", "--config-file=/dev/null", *plugins, TEST_FILE))


async def stopped_node(cluster: Cluster) -> float:
    async with cluster.api.watch(NODES) as nodes:
        began = perf_counter()
        await mkube("node", "stop", "node-3")
        await nodes.until(lambda node: not is_ready(node))
        return perf_counter() - began


ROWS = {
    "up": Row("`mkube up --nodes 3`, from nothing", up),
    "save": Row("`mkube snapshot save`", save),
    "restore": Row("`mkube snapshot restore`", restore),
    "pytest": Row("A test file that uses `mkube_cluster` and the official client", test_file),
    "not-ready": Row("From `mkube node stop` to NotReady", stopped_node),
}


async def measure(order: Order, rounds: int) -> str:
    samples: dict[str, list[float]] = {name: [] for name in ROWS if order.wants(name)}
    for _ in range(rounds):
        async with mkube_cluster("--nodes", "3") as cluster:
            await roll_out(cluster.api, deployment("few", 3))
            for name, seconds in samples.items():
                seconds.append(await ROWS[name].time(cluster))
        progress(", ".join(f"{name} {seconds[-1]:.2f} s" for name, seconds in samples.items()))
    return table(["Command", "Time"], ([ROWS[name].title, spread(each, " s")] for name, each in samples.items()))
