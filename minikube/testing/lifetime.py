"""A cluster that does not outlive the process that made it.

If that process is killed, a waiting shell sees its pipe close and purges the cluster. If the shell is killed too, as
when a machine restarts, the next such cluster finds a folder whose owner holds no lock, and purges that.
"""

import fcntl
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from minikube.api.errors import MkubeError
from minikube.cluster import lifecycle
from minikube.cluster.folder import Folder

OWNER_LOCK = "owner.lock"
GUARD = 'read -r _ || exec "$0" -P -m minikube down --purge --name "$1"'


@contextmanager
def temporary(wishes: lifecycle.Wishes) -> Iterator[Folder]:
    """It lives under the user's own MKUBE_HOME, to share the image cache, by a name that no other has."""
    folder = Folder.of(f"test-{os.urandom(4).hex()}")
    _purge_abandoned(folder)
    with _guarded(folder):
        daemon = owner = None
        try:
            with folder.locked():
                owner = os.open(folder.path / OWNER_LOCK, os.O_RDONLY | os.O_CREAT, 0o600)
                fcntl.flock(owner, fcntl.LOCK_EX)
                daemon = lifecycle.up_locked(folder, wishes)
            yield folder
        finally:
            if daemon:
                daemon.kill()  # Nothing is to be kept, so pods need no time to stop.
                daemon.wait()
            lifecycle.down(folder, keep_data=False)
            if owner is not None:
                os.close(owner)


@contextmanager
def _guarded(folder: Folder) -> Iterator[None]:
    guard = subprocess.Popen(
        ["/bin/sh", "-c", GUARD, sys.executable, folder.name],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "MKUBE_HOME": str(folder.home)},
        cwd="/",
        start_new_session=True,
    )
    try:
        yield
    finally:
        guard.communicate(b"" if folder.path.exists() else b"done\n")


def _purge_abandoned(beside: Folder) -> None:
    for lock in beside.path.parent.glob(f"*/{OWNER_LOCK}"):
        folder = Folder(beside.home, lock.parent.name)
        with suppress(OSError, MkubeError):
            if folder.config.exists():  # Which is written only once the owner has its lock.
                with lock.open("rb") as owner:
                    fcntl.flock(owner, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    lifecycle.down(folder, keep_data=False)
