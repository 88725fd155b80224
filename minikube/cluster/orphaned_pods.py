"""Stopping pods that no daemon can adopt: none will start, or another version of mkube started them.

It needs only the containers' records on disk, since a supervisor of another version cannot be asked. The journal, if
it can be read, adds what older records lack.
"""

import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from minikube.api import pods
from minikube.api.errors import MkubeError
from minikube.api.meta import key_of, uid_on_node
from minikube.api.resources import PODS
from minikube.api.types.core import Pod
from minikube.cluster import container_processes, snapshots
from minikube.cluster.folder import Folder
from minikube.kubelet import shutdown
from minikube.kubelet.folders import PodFolders
from minikube.kubelet.plan import grace_seconds
from minikube.runtime import files
from minikube.runtime.processes import Identity


@dataclass
class OrphanedContainer:
    process: Identity
    pod: str  # Its name, or its uid if that is not known.
    is_sidecar: bool
    deadline: float
    signalled: bool = False


def stop(folder: Folder, period: float) -> Iterator[dict[str, float]]:
    """Give each container SIGTERM and its pod's grace period, sidecars last. The caller kills what is left.

    Yields the pods that still run, with the seconds that each has left, once in every period.
    """
    container_processes.resume_paused(folder)
    containers = list(_mark_running(folder))
    while containers := [each for each in containers if each.process.is_alive() and time.monotonic() < each.deadline]:
        working = {each.pod for each in containers if not each.is_sidecar}
        for each in containers:
            if not (each.signalled or (each.is_sidecar and each.pod in working)):
                each.process.send_signal(signal.SIGTERM)
                each.signalled = True
        yield {each.pod: each.deadline - time.monotonic() for each in containers}
        time.sleep(period)


def _mark_running(folder: Folder) -> Iterator[OrphanedContainer]:
    processes, stored = set(container_processes.find(folder)), _stored_pods(folder)
    for node in container_processes.supervisors(folder):
        for path in node.glob("pods/*/*/container.json"):
            record, uid = files.load(str(path)) or {}, path.parents[1].name
            if record.get("exit") or record.get("pid") not in processes:
                continue
            annotations = record.get("annotations", {})
            grace = float(annotations.get(shutdown.GRACE_PERIOD, shutdown.DEFAULT_GRACE_SECONDS))
            name, is_sidecar = uid, shutdown.SIDECAR in annotations
            if pod := stored.get(uid):
                sidecars = filter(pods.is_sidecar, pod["spec"].get("initContainers", ()))
                is_sidecar = any(each["name"] == record.get("name") for each in sidecars)
                name, grace = str(key_of(pod)), grace_seconds(pod)
            deadline = time.monotonic() + max(grace, shutdown.LEAST_GRACE_SECONDS)
            shutdown.mark_interrupted(PodFolders(folder.nodes / node.name).on_disk(uid), path.parent.name)
            with suppress(OSError):  # It has just ended.
                yield OrphanedContainer(Identity.of(record["pid"]), name, is_sidecar, deadline)


def _stored_pods(folder: Folder) -> dict[str, Pod]:
    """By uid."""
    try:
        writes = snapshots.objects_on_disk(folder.journal)
    except (MkubeError, OSError):  # It has no journal, or a damaged one. The next `up` reports that.
        return {}
    found = (cast(Pod, write.record.object) for write in writes if write.collection == PODS.name)
    return {uid_on_node(pod): pod for pod in found}
