"""Containers' memory as /proc shows it, for machines without a memory cgroup."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path


def over_limit(limits: Mapping[int, int]) -> set[int]:
    """Those of the containers, each given by its first process, that hold more bytes of anonymous memory than this."""
    # Each container has a mount namespace of its own, which its execs join.
    by_namespace = defaultdict(list)
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))) if limits else ():
        with suppress(OSError):  # It has ended, or is another user's.
            by_namespace[os.readlink(f"/proc/{pid}/ns/mnt")].append(pid)
    return {
        pid
        for group in by_namespace.values()
        for pid in limits.keys() & group
        # The first sum is cheap, but counts a shared page for each process. The second walks the page tables.
        if _total(group, "status", b"RssAnon") > limits[pid]
        and _total(group, "smaps_rollup", b"Pss_Anon") > limits[pid]
    }


def _total(pids: Iterable[int], file: str, field: bytes) -> int:
    kibibytes = 0
    for pid in pids:
        with suppress(OSError):
            if rest := Path(f"/proc/{pid}/{file}").read_bytes().partition(b"\n" + field + b":")[2]:
                kibibytes += int(rest.split()[0])
    return kibibytes * 1024
