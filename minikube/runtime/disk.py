"""Measuring disk space. Every call blocks."""

import os
import subprocess
from collections.abc import Collection
from contextlib import suppress

from minikube.runtime.errors import RuntimeFailure


def sizes(paths: Collection[str], *, inodes: bool = False) -> dict[str, int]:
    """The bytes, or the inodes, in use under each path, without other file systems. One that does not exist has 0.

    `du` does the walk, which keeps it off the interpreter and works however deeply folders nest.
    """
    found = dict.fromkeys(paths, 0)
    if paths:
        try:  # Its exit code says little: files come and go as it reads.
            listing = subprocess.run(
                ["du", "-sx0", "--inodes" if inodes else "-k", "--", *paths], capture_output=True
            ).stdout
        except OSError as error:
            raise RuntimeFailure(f"cannot measure disk usage with du: {error.strerror}; install coreutils") from error
        for line in os.fsdecode(listing).split("\0")[:-1]:
            amount, _, path = line.partition("\t")
            found[path] = int(amount) if inodes else int(amount) << 10
    return found


def log_size(path: str) -> int:
    """With its older file."""
    size = 0
    for each in (path, f"{path}.1") if path else ():
        with suppress(FileNotFoundError):
            size += os.stat(each).st_blocks * 512
    return size


def layer_in_memory(container_folder: str, pid: int) -> int:
    """The bytes in a running container's writable layer, if `rootfs` had to put that on a tmpfs, out of our sight."""
    with suppress(OSError):  # It has just ended.
        if not os.listdir(f"{container_folder}/scratch/root.work"):  # Overlayfs makes a folder there when it mounts.
            tmpfs = os.statvfs(f"/proc/{pid}/root")
            return (tmpfs.f_blocks - tmpfs.f_bfree) * tmpfs.f_frsize
    return 0
