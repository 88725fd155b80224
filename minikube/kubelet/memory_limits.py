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

from minikube.api import pods
from minikube.kubelet.context import LivePod
from minikube.kubelet.folders import Marker
from minikube.kubelet.specs import container_limits
from minikube.runtime import memory
from minikube.runtime.errors import Gone

if TYPE_CHECKING:
    from minikube.api.types.core import Pod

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
    records = live.node.runtime.containers(live.uid)
    for run in filter(None, (own.run for own in live.state.containers.values())):
        record, limit = records.get(run.id), container_limits(live.pod["spec"], run.resources).memory
        if record and not record.exit and limit:
            yield record.pid, record.id, limit


async def _kill(live: LivePod, container_id: str) -> None:
    try:
        Marker.OOM_KILLED.path(live.folder, container_id).touch()
    except OSError as error:
        log.warning("cannot record that the container %s is over its memory limit: %s", container_id, error)
    with suppress(Gone):
        await live.node.runtime.signal_container(container_id, signal.SIGKILL)
