"""Deleting a stopped cluster's data. Its snapshots are moved out of the way, and kept."""

import os
from contextlib import suppress
from itertools import count
from pathlib import Path

from minikube.cluster.folder import Folder


def purge(folder: Folder) -> None:
    empty(folder)
    if not (folder.path.is_symlink() or folder.path.is_mount() or any(folder.path.iterdir())):
        folder.path.rmdir()


def empty(folder: Folder) -> None:
    """The settings become a marker that is deleted last, so that half a cluster is never resumed."""
    from minikube.runtime.removal import check_unmounted, remove_tree

    check_unmounted(folder.path)
    with suppress(FileNotFoundError):
        folder.config.rename(folder.purging)
    _keep_snapshots(folder)
    for entry in sorted(set(folder.path.iterdir()) - {folder.kept_snapshots}, key=lambda each: each == folder.purging):
        if entry.is_dir() and not entry.is_symlink():
            remove_tree(entry)
        else:
            entry.unlink()


def is_same_snapshot(one: Path, other: Path) -> bool:
    """Their metadata holds the instant at which each was taken."""
    try:
        return (one / "snapshot.json").read_bytes() == (other / "snapshot.json").read_bytes()
    except OSError:
        return False


def _keep_snapshots(folder: Folder) -> None:
    from minikube.runtime.removal import remove_tree

    if folder.snapshots.is_symlink():  # They are elsewhere already, and only the link is deleted.
        return
    for snapshot in folder.snapshots.glob("[!.]*"):
        for parent in (folder.kept_snapshots.parent, folder.kept_snapshots):
            parent.mkdir(mode=0o700, exist_ok=True)
        target = folder.kept_snapshots / snapshot.name
        if is_same_snapshot(snapshot, target) and not (snapshot.is_symlink() or target.is_symlink()):
            remove_tree(target)  # A backup of it was unpacked into the cluster.
        elif os.path.lexists(target):
            numbered = (target.with_name(f"{target.name}.{number}") for number in count(1))
            target.rename(next(path for path in numbered if not os.path.lexists(path)))
        snapshot.rename(target)
