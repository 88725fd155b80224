"""Enforcing memory limits by measurement, on a machine that gives mkube no memory cgroup.

Only anonymous memory counts, and a page that processes share counts once. A cgroup would charge at least that much,
so no container is killed here that Kubernetes would leave running.
"""

from __future__ import annotations

import asyncio
import logging
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from minikube.api import pods, quantity
from minikube.kubelet.context import LivePod
from minikube.kubelet.folders import Marker
from minikube.kubelet.status import container_statuses
from minikube.runtime import memory
from minikube.runtime.errors import Gone

if TYPE_CHECKING:
    from minikube.api.types.core import Container, Pod

log = logging.getLogger(__name__)

PERIOD_SECONDS = 1


def has_limits(pod: Pod) -> bool:
    holders = (pod["spec"], *pods.containers(pod["spec"]))
    return any("memory" in holder.get("resources", {}).get("limits", {}) for holder in holders)


async def enforce(live_pods: Callable[[], Iterable[LivePod]]) -> None:
    """Returns once no pod of the node that has yet to finish has a memory limit."""
    over_before: set[int] = set()
    while limited := [live for live in live_pods() if has_limits(live.pod) and not pods.is_finished(live.pod)]:
        running = {pid: (live, id_, limit) for live in limited for pid, id_, limit in _running(live)}
        over = await asyncio.to_thread(memory.over_limit, {pid: limit for pid, (_, _, limit) in running.items()})
        # Twice in a row, since memory counts double between a vfork and its exec.
        for pid in over & over_before:
            await _kill(*running[pid][:2])
        over_before = over
        await asyncio.sleep(PERIOD_SECONDS)


def _running(live: LivePod) -> Iterator[tuple[int, str, int]]:
    """(process id, container id, limit) for each container that runs with a limit."""
    specs = {container["name"]: container for container in pods.containers(live.pod["spec"])}
    for record in live.node.runtime.containers(live.uid).values():
        if not record.exit and (limit := _limit(live.pod, specs.get(record.name, {}), record.id)):
            yield record.pid, record.id, limit


def _limit(pod: Pod, container: Container, container_id: str) -> int:
    """The one that it started with, which its status shows; or else its pod's."""
    same_run = (each for each in container_statuses(pod) if each.get("containerID", "").endswith(container_id))
    own = next(same_run, container).get("resources", {}).get("limits", {}).get("memory")
    return quantity.value(own or pod["spec"].get("resources", {}).get("limits", {}).get("memory", "0"))


async def _kill(live: LivePod, container_id: str) -> None:
    try:
        Marker.OOM_KILLED.path(live.folder, container_id).touch()
    except OSError as error:
        log.warning("cannot record that the container %s is over its memory limit: %s", container_id, error)
    with suppress(Gone):
        await live.node.runtime.signal_container(container_id, signal.SIGKILL)
