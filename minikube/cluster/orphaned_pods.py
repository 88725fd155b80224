"""Stopping pods that no daemon can adopt: none will start, or another version of mkube started them.

It needs only the containers' records on disk, since a supervisor of another version cannot be asked.
"""

import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from minikube.cluster import container_processes
from minikube.cluster.folder import Folder
from minikube.kubelet import shutdown
from minikube.kubelet.folders import PodFolders
from minikube.runtime import files
from minikube.runtime.processes import Identity


@dataclass
class RunningContainer:
    process: Identity
    pod: str  # Its uid.
    is_sidecar: bool
    deadline: float
    signalled: bool = False


def stop(folder: Folder, period: float) -> Iterator[dict[str, float]]:
    """Give each container SIGTERM and its pod's grace period, sidecars last. The caller kills what is left.

    Yields the uids of the pods that still run, with the seconds that each has left, once in every period.
    """
    container_processes.resume_paused(folder)
    containers = list(_mark_running(folder))
    while containers := [each for each in containers if each.process.is_alive() and time.monotonic() < each.deadline]:
        working = {each.pod for each in containers if not each.is_sidecar}
        for each in containers:
            if not (each.signalled or (each.is_sidecar and each.pod in working)):
                container_processes.send(each.process, signal.SIGTERM)
                each.signalled = True
        yield {each.pod: each.deadline - time.monotonic() for each in containers}
        time.sleep(period)


def _mark_running(folder: Folder) -> Iterator[RunningContainer]:
    processes = set(container_processes.find(folder))
    for node in container_processes.supervisors(folder):
        for path in node.glob("pods/*/*/container.json"):
            record, uid = files.load(str(path)) or {}, path.parents[1].name
            if record.get("exit") or record.get("pid") not in processes:
                continue
            annotations = record.get("annotations", {})
            grace = float(annotations.get(shutdown.GRACE_PERIOD, shutdown.DEFAULT_GRACE_SECONDS))
            deadline = time.monotonic() + max(grace, shutdown.LEAST_GRACE_SECONDS)
            shutdown.mark_interrupted(PodFolders(folder.nodes / node.name).on_disk(uid), path.parent.name)
            with suppress(OSError):  # It has just ended.
                yield RunningContainer(Identity.of(record["pid"]), uid, shutdown.SIDECAR in annotations, deadline)
