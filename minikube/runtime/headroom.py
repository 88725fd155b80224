"""How much memory, disk and how many process ids are left for this process and its pods. Reading is cheap."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from minikube.runtime import cgroups
from minikube.runtime.cgroups import UNIFIED, Cgroup

LARGEST_FILE_BYTES = 8192


class Headroom(NamedTuple):
    available: int
    capacity: int


def enclosing_cgroups() -> list[Cgroup]:
    """Those above the pods, any of which may have a limit that is tighter than the machine's."""
    enclosing = []
    for controller, folder in cgroups.current().folders.items():
        if controller == UNIFIED and os.path.basename(folder) == "daemon":  # A leaf beside the nodes.
            folder = os.path.dirname(folder)
        while controller in (UNIFIED, "memory", "pids") and os.path.exists(f"{folder}/cgroup.procs"):
            enclosing.append(Cgroup({controller: folder}))
            folder = os.path.dirname(folder)
    return enclosing


def memory(enclosing: list[Cgroup]) -> Headroom:
    """In bytes. Cached files count as available, or any long-lived container would seem to be short."""
    words = _read("/proc/meminfo").split()
    machine = Headroom(*(int(words[words.index(name) + 1]) << 10 for name in ("MemAvailable:", "MemTotal:")))
    limited = []
    for cgroup, limit in _limits(enclosing, "memory.max", "memory.limit_in_bytes"):
        if limit < machine.capacity:
            limited.append(Headroom(max(limit - cgroup.memory_held(), 0), limit))
    return min([machine, *limited])


def pids(enclosing: list[Cgroup]) -> Headroom:
    """Each thread takes one."""
    most = min(int(_read(f"/proc/sys/kernel/{name}")) for name in ("pid_max", "threads-max"))
    in_use = int(_read("/proc/loadavg").split()[3].partition("/")[2])
    limited = [
        Headroom(max(limit - cgroup.pids_in_use(), 0), limit)
        for cgroup, limit in _limits(enclosing, "pids.max", "pids.max")
    ]
    return min([Headroom(max(most - in_use, 0), most), *limited])


def disk(folder: os.PathLike[str]) -> tuple[Headroom, Headroom]:
    """Bytes and inodes. A file system that does not count one of them gives it a capacity of 0."""
    found = os.statvfs(folder)
    size = Headroom(found.f_bavail * found.f_frsize, found.f_blocks * found.f_frsize)
    return size, Headroom(found.f_favail, found.f_files)


def _limits(enclosing: list[Cgroup], v2_name: str, v1_name: str) -> Iterator[tuple[Cgroup, int]]:
    for cgroup in enclosing:
        with suppress(OSError, ValueError):  # It has no such controller, or the limit is "max".
            yield cgroup, int(_read(cgroup.path(v2_name if UNIFIED in cgroup.folders else v1_name)))


def _read(path: str) -> str:
    return os.pread(_kept_open(path), LARGEST_FILE_BYTES, 0).decode()


@cache
def _kept_open(path: str) -> int:
    """An idle daemon reads these few files over and over, and opening one costs more than reading it."""
    return os.open(path, os.O_RDONLY)
