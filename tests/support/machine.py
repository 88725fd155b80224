"""What a cluster has put on the machine, found without asking it."""

import json
import os
from contextlib import suppress
from pathlib import Path

from tests.support.clusters import run


def processes():
    return [int(entry) for entry in os.listdir("/proc") if entry.isdigit()]


def command_of(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace").strip()
    return ""


def is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def processes_of(cluster):
    """Those that were started for its home or live in its cgroups, its namespaces' holder, and their descendants."""
    marks = f"MKUBE_HOME={cluster.home}".encode(), str(cluster.home).encode(), cluster.id.encode()
    found, parents = set(), {}
    with suppress(FileNotFoundError):
        found.add(json.loads((cluster.folder / "runtime/holder.json").read_text())[0])
    for pid in processes():
        with suppress(OSError):
            parents[pid] = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
            facts = [Path(f"/proc/{pid}/{name}").read_bytes() for name in ("environ", "cmdline", "cgroup")]
            if any(mark in fact for mark, fact in zip(marks, facts, strict=True)):
                found.add(pid)
    while children := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= children
    return sorted(filter(is_alive, found))


def cgroups_of(cluster):
    return [folder for folder, *_ in os.walk("/sys/fs/cgroup") if cluster.id in folder]


def mounts_of(cluster, pid="self"):
    return [line for line in Path(f"/proc/{pid}/mountinfo").read_text().splitlines() if str(cluster.home) in line]


def links():
    return sorted(line.split()[0] for line in run("ip", "-brief", "link").splitlines())
