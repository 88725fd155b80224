"""What pods use of a resource that is short, and the order in which Kubernetes evicts them for it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from minikube.api import pods, quantity
from minikube.kubelet import eviction
from minikube.kubelet.context import LivePod


class PodUsage(NamedTuple):
    live: LivePod
    total: int
    containers: Mapping[str, int]  # By name.


async def measure(resource: str, measured: Iterable[LivePod]) -> list[PodUsage]:
    """Of "memory", "ephemeral-storage", "inodes" or "pids"."""
    usages: list[PodUsage] = []
    for _, of_one_node in groupby(measured, key=lambda live: live.pod["spec"]["nodeName"]):
        usages += await _measure_on_node(resource, list(of_one_node))
    return usages


async def _measure_on_node(resource: str, measured: Sequence[LivePod]) -> list[PodUsage]:
    node = measured[0].node
    if resource in (eviction.STORAGE, "inodes"):
        on_disk = await eviction.measure(node, measured, inodes=resource == "inodes")
        return [PodUsage(live, each.total, each.containers) for live, each in zip(measured, on_disk, strict=True)]
    by_id = await node.runtime.amounts_in_use("memory" if resource == "memory" else "pids")
    usages = []
    for live in measured:
        containers = {name: by_id.get(own.run.id, 0) for name, own in live.state.containers.items() if own.run}
        usages.append(PodUsage(live, by_id.get(live.uid, sum(containers.values())), containers))
    return usages


def ranked(resource: str, usages: Iterable[PodUsage]) -> list[PodUsage]:
    """First those that use more than they request, then by priority, then by how much more they use."""

    def order(usage: PodUsage) -> tuple[bool, int, int]:
        spec = usage.live.allocated_pod["spec"]
        excess = usage.total - pods.requests(spec).get(resource, 0) // 1000
        return excess <= 0, spec.get("priority", 0), -excess

    return sorted(usages, key=order)


def message(resource: str, usage: PodUsage, threshold: int, available: int) -> str:
    """Kubernetes' words, final space and all."""
    is_bytes = resource in ("memory", eviction.STORAGE)

    def shown(amount: int) -> str:
        return quantity.to_string(amount >> 10 << 10, binary=True) if is_bytes else quantity.to_string(amount)

    text = f"The node was low on resource: {resource}. "
    text += f"Threshold quantity: {shown(threshold)}, available: {shown(available)}. "
    for container in pods.containers(usage.live.allocated_pod["spec"]) if is_bytes else ():
        name, request = container["name"], container.get("resources", {}).get("requests", {}).get(resource, "0")
        if (used := usage.containers.get(name, 0)) > quantity.value(request):
            text += f"Container {name} was using {shown(used)}, request is {request}, "
            text += f"has larger consumption of {resource}. "
    return text
