"""Stopping a pod's containers without its spec, and remembering which containers a node's shutdown stopped.

A program that exits with 0 on SIGTERM has not done its work. So each container gets a marker file before it is
signalled, which tells the next kubelet that the run did not succeed, however this one ends.
"""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from minikube.kubelet.folders import Marker
from minikube.runtime.errors import Gone
from minikube.runtime.protocol import Runtime
from minikube.runtime.spec import Container

log = logging.getLogger(__name__)

# Annotations of the runtime's containers.
GRACE_PERIOD, SIDECAR = "gracePeriod", "sidecar"
DEFAULT_GRACE_SECONDS = 30
LEAST_GRACE_SECONDS = 2  # Between the stop signal and SIGKILL, however long the preStop hook took.


def mark_interrupted(pod_folder: Path, container_id: str) -> None:
    try:
        Marker.INTERRUPTED.path(pod_folder, container_id).touch()
    except FileNotFoundError:
        pass  # The pod has left the node.
    except OSError as error:
        log.warning("cannot record that the shutdown stopped the container %s: %s", container_id, error)


def running(runtime: Runtime, uid: str) -> list[Container]:
    return [container for container in runtime.containers(uid).values() if not container.exit]


def grace_period(containers: Iterable[Container]) -> float:
    return max((float(each.annotations.get(GRACE_PERIOD, DEFAULT_GRACE_SECONDS)) for each in containers), default=0)


async def stop_containers(runtime: Runtime, uid: str, pod_folder: Path, grace_seconds: float | None = None) -> None:
    """Sidecars last, within the pod's own grace period by default. No hook runs, since that needs the spec."""

    async def stop(container: Container) -> None:
        with suppress(Gone):
            await runtime.stop_container(container.id, max(deadline - now(), least))

    now, containers = asyncio.get_running_loop().time, running(runtime, uid)
    deadline = now() + (grace_period(containers) if grace_seconds is None else grace_seconds)
    least = LEAST_GRACE_SECONDS if grace_seconds is None else 0
    for container in containers:
        mark_interrupted(pod_folder, container.id)
    await asyncio.gather(*(stop(each) for each in containers if SIDECAR not in each.annotations))
    await asyncio.gather(*(stop(each) for each in containers if SIDECAR in each.annotations))
