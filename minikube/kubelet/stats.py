"""One reading of the counters of a node's pods, from which /stats/summary and the metrics are made."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from minikube.api import clock, quantity
from minikube.kubelet.context import LivePod
from minikube.kubelet.plan import roles
from minikube.kubelet.state import ContainerRun
from minikube.runtime.spec import CgroupUsage

if TYPE_CHECKING:
    from minikube.api.types.core import Container, Pod


class Traffic(NamedTuple):
    """One direction of a network interface."""

    bytes: int
    packets: int
    errors: int
    dropped: int


class Interface(NamedTuple):
    name: str
    received: Traffic
    transmitted: Traffic


@dataclass(frozen=True, slots=True)
class ContainerReading:
    spec: Container
    run: ContainerRun
    usage: CgroupUsage

    def limit(self, resource: str) -> float:
        """In bytes or cores, and 0 for none."""
        return float(quantity.parse(self.spec.get("resources", {}).get("limits", {}).get(resource, "0")))


@dataclass(frozen=True, slots=True)
class PodReading:
    live: LivePod
    pod: Pod
    containers: Sequence[ContainerReading]  # Those that run. None, on a machine without cgroups.
    interfaces: Sequence[Interface]
    probes: Mapping[tuple[str, str, str], int]
    usage: CgroupUsage | None  # Of the pod's own cgroup, whose counters keep what ended containers used.


@dataclass(frozen=True, slots=True)
class NodeReading:
    time: float
    usage: CgroupUsage
    pods: Sequence[PodReading]


async def read(
    pods: Iterable[LivePod],
    usages: Mapping[str, CgroupUsage],
    of_pods: Mapping[str, CgroupUsage],
    node_cpu_seconds: float,
) -> NodeReading:
    """The result does not change afterwards, so another thread may read it."""
    now, found, pause_pids = clock.now(), [], []
    for live in pods:
        if (sandbox := live.node.runtime.sandboxes().get(live.uid)) and sandbox.alive and live.state.has_sandbox:
            runs = {name: state.run for name, state in live.state.containers.items() if state.run}
            containers = [
                ContainerReading(container, run, usages[run.id])
                for _, container in roles(live.pod)
                if (run := runs.get(container["name"])) and run.id in usages
            ]
            found.append(
                PodReading(live, live.pod, containers, (), dict(live.state.probe_results), of_pods.get(live.uid))
            )
            pause_pids.append(0 if live.pod["spec"].get("hostNetwork") else sandbox.pid)
    networks = await asyncio.to_thread(lambda: [_interfaces(pid) if pid else [] for pid in pause_pids])
    return NodeReading(
        now,
        _total(usages.values())._replace(cpu_seconds=node_cpu_seconds),
        [replace(pod, interfaces=interfaces) for pod, interfaces in zip(found, networks, strict=True)],
    )


def _total(usages: Iterable[CgroupUsage]) -> CgroupUsage:
    return CgroupUsage(*map(sum, zip(CgroupUsage(0, 0), *usages, strict=True)))


def _interfaces(pid: int) -> list[Interface]:
    """Those of the process's network namespace, without loopback."""
    found = []
    with suppress(OSError):  # The pod has just stopped.
        for line in Path(f"/proc/{pid}/net/dev").read_text(errors="replace").split("\n")[2:-1]:
            name, _, columns = line.strip().partition(":")
            counts = list(map(int, columns.split()))
            if name != "lo":
                found.append(Interface(name, Traffic(*counts[:4]), Traffic(*counts[8:12])))
    return sorted(found, key=lambda interface: interface.name != "eth0")
