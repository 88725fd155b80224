"""Containers' memory and threads as /proc shows them, for machines without cgroups."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path


def over_limit(limits: Mapping[int, int]) -> set[int]:
    """Those of the containers, each given by its first process, that hold more bytes of anonymous memory than this."""
    return {
        pid
        for pid, group in processes_of(limits.keys()).items()
        # The first sum is cheap, but counts a shared page for each process. The second walks the page tables.
        if _total(group, "status", b"RssAnon") > limits[pid]
        and _total(group, "smaps_rollup", b"Pss_Anon") > limits[pid]
    }


def in_use(containers: Collection[int]) -> dict[int, int]:
    """The bytes of anonymous memory that each holds."""
    return {pid: _total(group, "smaps_rollup", b"Pss_Anon") for pid, group in processes_of(containers).items()}


def threads(containers: Collection[int]) -> dict[int, int]:
    return {pid: _total(group, "status", b"Threads", unit=1) for pid, group in processes_of(containers).items()}


def processes_of(containers: Collection[int]) -> dict[int, list[int]]:
    """All the processes of each container, by its first."""
    # Each container has a mount namespace of its own, which its execs join.
    by_namespace = defaultdict(list)
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))) if containers else ():
        with suppress(OSError):  # It has ended, or is another user's.
            by_namespace[os.readlink(f"/proc/{pid}/ns/mnt")].append(pid)
    return {pid: group for group in by_namespace.values() for pid in group if pid in containers}


def _total(pids: Iterable[int], file: str, field: bytes, unit: int = 1024) -> int:
    total = 0
    for pid in pids:
        with suppress(OSError):
            if rest := Path(f"/proc/{pid}/{file}").read_bytes().partition(b"\n" + field + b":")[2]:
                total += int(rest.split()[0])
    return total * unit
