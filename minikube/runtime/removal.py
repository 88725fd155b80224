"""Deleting what containers have written: it may belong to subordinate ids, be unreadable, or nest without end."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress

from minikube.runtime import files, linux, users
from minikube.runtime.errors import RuntimeFailure
from minikube.runtime.launch import python_command

UNMOUNT_ADVICE = "unmount that first, or run `mkube down` if a pod mounted it"


def remove_tree(path: str | os.PathLike[str]) -> None:
    """Remove a folder, from any process of its owner's. Refuses if something is mounted on or under it."""
    folder = os.path.realpath(path)
    _refuse(folder, mounts_within(folder))
    delete(folder)


def check_unmounted(path: str | os.PathLike[str]) -> None:
    folder = os.path.realpath(path)
    _refuse(folder, mounts_under(folder))


def _refuse(folder: str, mounted: list[str]) -> None:
    if mounted:
        raise RuntimeFailure(f"cannot remove {folder} while something is mounted at {mounted[0]}; {UNMOUNT_ADVICE}")


def unmount_within(*paths: str | os.PathLike[str]) -> None:
    """Detach every mount on or under these folders."""
    folders = [os.path.realpath(path) for path in paths]
    while mounted := mounts_within(*folders):
        linux.unmount(min(mounted, key=len))  # A deeper one may be covered. One at a time: peers go together.


def mounts_under(folder: str) -> list[str]:
    return [point for point in mounts_within(folder) if point != folder]


def mounts_within(*folders: str) -> list[str]:
    """On or under them. It touches none of them, since the server of a mount may hang."""
    prefixes = tuple(f"{folder}/" for folder in folders)
    escaped = (line.split(" ")[4] for line in files.read("/proc/self/mountinfo").splitlines())
    points = (re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), each) for each in escaped)
    return [point for point in points if f"{point}/".startswith(prefixes)]


def delete(folder: str) -> None:
    with suppress(OSError, RecursionError):
        shutil.rmtree(folder)
    if os.path.lexists(folder):
        attempt = subprocess.run(python_command(__name__, folder), capture_output=True, text=True, errors="replace")
        if os.path.lexists(folder):
            raise RuntimeFailure(f"cannot remove {folder}: {attempt.stderr.strip().rpartition(chr(10))[2]}")


def main() -> None:
    users.become_root()
    os.execvp("rm", ["rm", "-rf", "--", sys.argv[1]])
