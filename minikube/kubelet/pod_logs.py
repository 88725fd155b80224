"""Container logs under a node's /var/log, by the names from which collectors read a line's pod and container.

pods/NAMESPACE_POD_UID/CONTAINER/RESTARTS.log
containers/POD_NAMESPACE_CONTAINER-ID.log       a link to it
"""

from __future__ import annotations

import logging
import os
from contextlib import suppress
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from minikube.api.meta import key_of, uid_on_node
from minikube.kubelet.node_root import CONTAINER_LOGS, POD_LOGS, NodeRoot, make_folders
from minikube.runtime.removal import delete

if TYPE_CHECKING:
    from minikube.api.types.core import Pod

log = logging.getLogger(__name__)

LONGEST_NAME = 255


class PodLogs:
    def __init__(self, root: NodeRoot) -> None:
        self._root = root

    def create(self, pod: Pod, container: str, restarts: int) -> Path:
        """An empty log for a run. The file of an earlier run with that number is replaced."""
        path = _log_path(pod, container, restarts)
        make_folders(self._root.folder, path.parent.relative_to("/"))
        self._unlink(path)
        (self._root / path).touch(0o640)
        return self._root / path

    def link(self, pod: Pod, container: str, restarts: int, container_id: str) -> None:
        try:
            (self._root / _link_path(pod, container, container_id)).symlink_to(_log_path(pod, container, restarts))
        except OSError as error:  # The container runs already, and `kubectl logs` does not need the link.
            log.warning("cannot link the log of %s in %s: %s", key_of(pod), CONTAINER_LOGS, error.strerror)

    def remove_run(self, pod: Pod, container: str, restarts: int, container_id: str) -> None:
        (self._root / _link_path(pod, container, container_id)).unlink(missing_ok=True)
        self._unlink(_log_path(pod, container, restarts))

    def pod_uids(self) -> set[str]:
        return {folder.name.rpartition("_")[2] for folder in (self._root / POD_LOGS).glob("*_*_*/")}

    def remove_pod(self, uid: str) -> None:
        """Blocks."""
        for folder in (self._root / POD_LOGS).glob(f"*_{uid}"):
            pod = folder.name.split("_")[1]
            for link in (self._root / CONTAINER_LOGS).glob(f"{pod[:100]}*"):
                with suppress(OSError):  # It is not a link, or has just been removed.
                    if f"_{uid}/" in os.readlink(link):
                        link.unlink()
            delete(str(folder))

    def _unlink(self, path: PurePath) -> None:
        for each in (path, path.with_suffix(".log.1")):
            (self._root / each).unlink(missing_ok=True)


def pod_log_folder(pod: Pod) -> PurePath:
    namespace, name = key_of(pod)
    return POD_LOGS / _shortened(f"{namespace}_{name}", f"_{uid_on_node(pod)}")


def _log_path(pod: Pod, container: str, restarts: int) -> PurePath:
    return pod_log_folder(pod) / container / f"{restarts}.log"


def _link_path(pod: Pod, container: str, container_id: str) -> PurePath:
    namespace, name = key_of(pod)
    return CONTAINER_LOGS / _shortened(f"{name}_{namespace}_{container}", f"-{container_id}.log")


def _shortened(name: str, suffix: str) -> str:
    return name[: LONGEST_NAME - len(suffix)] + suffix
