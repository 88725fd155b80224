"""A cluster that does not outlive the process that made it.

If that process is killed, a waiting shell sees its pipe close and purges the cluster. If the shell is killed too, as
when a machine restarts, the next such cluster finds a folder whose owner holds no lock, and purges that.
"""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from minikube.api.errors import MkubeError
from minikube.cluster import lifecycle, shutdown
from minikube.cluster.folder import Folder
from minikube.cluster.purge import purge
from minikube.cluster.shutdown import StopOptions
from minikube.runtime.launch import start_watchdog
from minikube.runtime.removal import remove_tree

OWNER_LOCK = "owner.lock"
REMOVE = f"import sys, {__name__} as lifetime; lifetime.remove(lifetime.Folder.of(sys.argv[1]))"


@contextmanager
def temporary(options: lifecycle.UpOptions) -> Iterator[Folder]:
    """It lives under the user's own MKUBE_HOME, to share the image cache, by a name that no other has."""
    folder = Folder.of(f"test-{os.urandom(4).hex()}")
    _purge_abandoned(folder)
    with _removed_if_killed(folder):
        daemon = owner = None
        try:
            with folder.locked():
                owner = os.open(folder.path / OWNER_LOCK, os.O_RDONLY | os.O_CREAT, 0o600)
                fcntl.flock(owner, fcntl.LOCK_EX)
                daemon = lifecycle.up_locked(folder, options)
            yield folder
        finally:
            if daemon:
                daemon.kill()  # Nothing is to be kept, so pods need no time to stop.
                daemon.wait()
            remove(folder)
            if owner is not None:
                os.close(owner)


def remove(folder: Folder) -> None:
    """Kill its pods and delete everything, its snapshots included."""
    with folder.locked():
        shutdown.stop(folder, StopOptions(now=True))
        for snapshots in (folder.snapshots, folder.kept_snapshots):
            if not snapshots.is_symlink():
                remove_tree(snapshots)
        purge(folder)


@contextmanager
def _removed_if_killed(folder: Folder) -> Iterator[None]:
    env = {**os.environ, "MKUBE_HOME": str(folder.home)}
    watchdog = start_watchdog([sys.executable, "-P", "-c", REMOVE, folder.name], env)
    try:
        yield
    finally:
        watchdog.communicate(b"" if folder.path.exists() else b"done\n")


def _purge_abandoned(sibling: Folder) -> None:
    for lock in sibling.path.parent.glob(f"*/{OWNER_LOCK}"):
        folder = Folder(sibling.home, lock.parent.name)
        with suppress(OSError, MkubeError):
            if folder.config.exists():  # Which is written only once the owner has its lock.
                with lock.open("rb") as owner:
                    fcntl.flock(owner, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    remove(folder)
