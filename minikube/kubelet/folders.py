"""Where a node keeps its pods' files.

pods/UID/                   the pod's /etc files, termination messages and markers
pods/UID/volumes/NAME       an emptyDir; one in memory is a tmpfs mounted here
memory/UID/NAME             a volume made from Secrets and other API objects

`memory` is one tmpfs for the whole node, because every mount adds to the cost of starting every container.
"""

import asyncio
import os
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from minikube.runtime import linux
from minikube.runtime.removal import delete


@dataclass(frozen=True, slots=True)
class PreparedVolume:
    """A volume that is ready to be mounted into containers."""

    path: Path
    read_only: bool = False


class Marker(Enum):
    """An empty file that tells the next kubelet why this one stopped a container. The value is its suffix on disk."""

    INTERRUPTED = "interrupted"  # By a node shutdown.
    OOM_KILLED = "oom"

    def path(self, pod_folder: Path, container_id: str) -> Path:
        return pod_folder / f"{container_id}.{self.value}"


class PodFolders:
    def __init__(self, root: Path) -> None:
        self._disk = root / "pods"
        self._memory = root / "memory"

    def open(self) -> None:
        self._disk.mkdir(parents=True, exist_ok=True)
        mount_tmpfs(self._memory, "mode=700")

    def close(self) -> None:
        """Unmount everything. What is on disk stays."""
        for uid in self.pod_uids():
            self._unmount_volumes(uid)
        _unmount(self._memory)

    def pod_uids(self) -> set[str]:
        return {name for parent in (self._disk, self._memory) for name in _names_in(parent)}

    def on_disk(self, uid: str) -> Path:
        return self._disk / uid

    def volumes_on_disk(self, uid: str) -> Path:
        return self._disk / uid / "volumes"

    def volumes_in_memory(self, uid: str) -> Path:
        return self._memory / uid

    async def remove_volumes(self, uid: str) -> None:
        self._unmount_volumes(uid)
        await _remove(self.volumes_in_memory(uid), self.volumes_on_disk(uid))

    async def remove(self, uid: str) -> None:
        self._unmount_volumes(uid)
        await _remove(self.volumes_in_memory(uid), self.on_disk(uid))

    def _unmount_volumes(self, uid: str) -> None:
        parent = self.volumes_on_disk(uid)
        for name in _names_in(parent):
            _unmount(parent / name)


def mount_tmpfs(folder: Path, options: str) -> bool:
    """Whether it had to be made: mounts outlive the daemon."""
    if os.path.ismount(folder):
        return False
    folder.mkdir(parents=True, exist_ok=True)
    linux.mount("tmpfs", str(folder), "tmpfs", linux.MS_NOSUID | linux.MS_NODEV, options)
    return True


def _unmount(folder: Path) -> None:
    if os.path.ismount(folder):
        linux.unmount(str(folder))


def _names_in(folder: Path) -> list[str]:
    return os.listdir(folder) if folder.is_dir() else []


async def _remove(*folders: Path) -> None:
    def remove() -> None:
        for folder in filter(Path.exists, folders):
            delete(str(folder))

    await asyncio.to_thread(remove)
