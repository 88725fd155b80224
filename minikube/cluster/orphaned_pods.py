"""Stopping the pods of a cluster whose daemon is dead and cannot be started."""

import asyncio
import time
from collections.abc import Iterator

from minikube.api.errors import MkubeError
from minikube.cluster import container_processes
from minikube.cluster.folder import Folder
from minikube.kubelet import shutdown
from minikube.kubelet.folders import PodFolders
from minikube.runtime import cgroups
from minikube.runtime.launch import is_our_version
from minikube.runtime.node import NodeRuntime


def stop(folder: Folder, period: float) -> Iterator[dict[str, float]]:
    """Give each container its stop signal and its pod's grace period, sidecars last.

    Yields the uids of the pods that still run, with the seconds that each has left, once in every period.
    """
    nodes = list(container_processes.supervisors(folder))
    if not all(is_our_version(str(node)) for node in nodes):
        raise MkubeError(
            "this version of mkube cannot signal the pods that another started; "
            f"run `mkube up` and `mkube down` with that version, or kill them with {folder.command('down --now')}"
        )
    container_processes.resume_paused(folder)
    with asyncio.Runner() as runner:
        stopping = []
        for node in nodes:
            runtime = NodeRuntime(node.name, str(node), cgroups.NONE, machine_mounts=-1)
            runner.run(runtime.connect())
            for uid in runtime.sandboxes():
                deadline = time.monotonic() + shutdown.grace_period(shutdown.running(runtime, uid))
                work = shutdown.stop_containers(runtime, uid, PodFolders(folder.nodes / node.name).on_disk(uid))
                stopping.append((uid, deadline, runner.get_loop().create_task(work)))
        while stopping := [(uid, deadline, task) for uid, deadline, task in stopping if not task.done()]:
            yield {uid: deadline - time.monotonic() for uid, deadline, _ in stopping}
            runner.run(asyncio.wait([task for *_, task in stopping], timeout=period))
