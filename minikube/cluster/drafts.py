"""The folder in which a snapshot or a restore is prepared. Nothing in it is of value until it is renamed.

If the process that prepares it is killed, a waiting shell sees its pipe close and runs `main`, which resumes the
paused containers and deletes the draft. If that is killed too, the next daemon does both.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from minikube.api.errors import MkubeError
from minikube.cluster import container_processes
from minikube.cluster.folder import Folder
from minikube.runtime.launch import python_command, start_watchdog
from minikube.runtime.removal import remove_tree


@contextmanager
def draft(folder: Folder) -> Iterator[Path]:
    path = _drafts(folder) / os.urandom(4).hex()
    watchdog = start_watchdog(python_command(__name__, str(folder.home), folder.name, str(path)))
    try:
        path.mkdir(parents=True)
        yield path
    finally:
        remove_all(folder)
        watchdog.communicate(b"done\n")


def remove_all(folder: Folder) -> None:
    with suppress(MkubeError):  # The next save, restore or start tries again.
        remove_tree(_drafts(folder))


def main() -> None:
    home, name, path = sys.argv[1:]
    container_processes.resume_paused(Folder(Path(home), name))
    remove_tree(path)


def _drafts(folder: Folder) -> Path:
    return folder.path / "drafts"
