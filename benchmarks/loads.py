"""The loads that both clusters get. Each is given an empty cluster, and names what it measured."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from statistics import quantiles
from time import perf_counter

from benchmarks import idle
from benchmarks.client import Api
from benchmarks.clusters import Cluster
from benchmarks.objects import (
    DEFINITIONS,
    DEPLOYMENTS,
    HTTP_ROUTES,
    NODES,
    PODS,
    deployment,
    empty_node,
    http_route,
    is_ready,
    pod,
)
from benchmarks.webhooks import admitting_pods
from minikube.api.errors import MkubeError
from minikube.api.resource import Json

Samples = dict[str, list[float]]


@dataclass(frozen=True)
class Order:
    """The rows that are wanted, and the fraction of the stated sizes and periods at which to run them."""

    rows: Collection[str]
    scale: float
    route_definition: Json | None = None  # Gateway API's CRD of HTTPRoute, which mkube does not ship.

    def wants(self, *rows: str) -> bool:
        return any(row in self.rows for row in rows)

    def size(self, stated: int) -> int:
        return max(round(stated * self.scale), 2)


async def running_pods(cluster: Cluster, order: Order) -> Samples:
    api = cluster.api
    samples = {"start": [cluster.start_seconds + await run_pod(api, "first")]}
    if order.wants("idle-memory", "full-memory", "idle-cpu"):
        samples |= await idle.measure(cluster, order.scale)
    if order.wants("one-pod"):
        samples["one-pod"] = []
        for number in range(order.size(5)):
            await asyncio.sleep(0.3 * order.scale)  # For the last one to be cleared away.
            samples["one-pod"].append(1000 * await run_pod(api, f"single-{number}"))
    if order.wants("deployment", "pod-memory"):
        before, pods = cluster.memory(), order.size(100)
        samples["deployment"] = [await roll_out(api, deployment("many", pods))]
        await asyncio.sleep(order.scale)
        samples["pod-memory"] = [(cluster.memory() - before) / pods]
    return samples


async def storing_pods(cluster: Cluster, order: Order) -> Samples:
    began = perf_counter()
    waits = await store_pods(cluster.api, order.size(5000))
    rate = len(waits) / (perf_counter() - began)
    await asyncio.sleep(order.scale)  # For the watchers inside the cluster to catch up.
    async with cluster.api.connection() as connection:
        lists = [1000 * await connection.time("GET", PODS) for _ in range(5)]
    return {"creates": [rate], "creates-p99": [1000 * quantiles(waits, n=100)[-1]], "list": lists}


async def storing_with_webhooks(cluster: Cluster, order: Order) -> Samples:
    async with admitting_pods(cluster.api):
        began = perf_counter()
        waits = await store_pods(cluster.api, order.size(5000))
        return {"webhooks": [len(waits) / (perf_counter() - began)]}


async def storing_routes(cluster: Cluster, order: Order) -> Samples:
    api = cluster.api
    await api.call("POST", DEFINITIONS, order.route_definition)
    while True:  # Until it is served, and its rules are compiled.
        try:
            await api.call("POST", HTTP_ROUTES, http_route("first"))
            break
        except MkubeError:
            await asyncio.sleep(0.1)
    await asyncio.sleep(5 * order.scale)  # Kubernetes delays each create for a CRD's first five seconds.
    began = perf_counter()
    waits = await api.create_all(HTTP_ROUTES, (http_route(f"route-{number}") for number in range(order.size(3000))))
    return {"routes": [len(waits) / (perf_counter() - began)]}


async def binding_pods(cluster: Cluster, order: Order) -> Samples:
    api, pods = cluster.api, order.size(3000)
    await api.create_all(NODES, (empty_node(f"empty-{number}") for number in range(order.size(100))))
    await asyncio.sleep(order.scale)
    # No kubelet speaks for these nodes, so either cluster may taint them at any time.
    wanted = deployment("bound", pods, nodeSelector={"empty": "yes"}, tolerations=[{"operator": "Exists"}])
    async with api.watch(PODS, "fieldSelector=spec.nodeName!%3D") as bound:
        began = perf_counter()
        await api.call("POST", DEPLOYMENTS, wanted)
        await bound.until(lambda _: True, pods)
        return {"binding": [pods / (perf_counter() - began)]}


async def run_pod(api: Api, name: str) -> float:
    """Seconds from asking for a pod to seeing it Ready. It is then deleted."""
    async with api.watch(PODS, f"fieldSelector=metadata.name%3D{name}") as watch, api.connection() as connection:
        began = perf_counter()
        await connection.call("POST", PODS, pod(name, "single"))
        await watch.until(is_ready)
        seconds = perf_counter() - began
        await connection.call("DELETE", f"{PODS}/{name}")
    return seconds


async def roll_out(api: Api, *deployments: Json) -> float:
    """Seconds until all their pods are Ready."""
    apps = ",".join(each["metadata"]["name"] for each in deployments)
    async with api.watch(PODS, f"labelSelector=app+in+({apps})") as watch, api.connection() as connection:
        began = perf_counter()
        for each in deployments:
            await connection.call("POST", DEPLOYMENTS, each)
        await watch.until(is_ready, sum(each["spec"]["replicas"] for each in deployments))
        return perf_counter() - began


async def store_pods(api: Api, count: int) -> list[float]:
    """Pods that no scheduler will take, so that only the API works."""
    return await api.create_all(PODS, (pod(f"stored-{n}", "stored", schedulerName="nobody") for n in range(count)))
