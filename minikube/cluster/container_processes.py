"""Finding a cluster's container processes without its daemon, and pausing those that mount a volume.

A copy takes time, and a database that writes meanwhile would be saved in a state that it never had. So such containers
are stopped for that time. It is done with signals, as the cgroup freezer is not available to every user.
"""

import os
import signal
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from minikube.cluster.folder import Folder
from minikube.runtime import files
from minikube.runtime.processes import Identity

STOP_SECONDS = 2  # A process that waits for its stopped child to exec never stops, but does not write either.


@contextmanager
def writers_paused(folder: Folder) -> Iterator[None]:
    """Each is written down before it is stopped, so that another process can resume it if this one dies."""
    paused: list[Identity] = []
    try:
        while running := [each for each in _mounting_volumes(folder) if each not in paused]:  # Some fork meanwhile.
            paused += running
            files.save(str(_record(folder)), paused)
            for process in running:
                process.send_signal(signal.SIGSTOP)
            deadline = time.monotonic() + STOP_SECONDS
            while not all(_is_stopped(each.pid) for each in running) and time.monotonic() < deadline:
                time.sleep(0.001)
        yield
    finally:
        resume_paused(folder)


def resume_paused(folder: Folder) -> None:
    for fields in reversed(files.load(str(_record(folder))) or ()):  # Children first, or a shell would see them stop.
        Identity(*fields).send_signal(signal.SIGCONT)
    _record(folder).unlink(missing_ok=True)


def _record(folder: Folder) -> Path:
    return folder.runtime / "paused.json"


def _mounting_volumes(folder: Folder) -> Iterator[Identity]:
    """The running processes of such containers, parents first."""
    marks = [f"/{folder.volumes.resolve().name}/{volume.name}" for volume in folder.volumes.glob("*")]
    for pid in find(folder) if marks else ():
        with suppress(OSError):
            mounts = Path(f"/proc/{pid}/mountinfo").read_text(errors="replace")
            if any(mark in mounts for mark in marks) and not _is_stopped(pid):
                yield Identity.of(pid)


def supervisors(folder: Folder) -> dict[Path, int]:
    """The process id of each that runs, by its node's folder."""
    saved = {node: Identity.load(f"{node}/supervisor.json") for node in folder.runtime.glob("nodes/*")}
    return {node: process.pid for node, process in saved.items() if process and process.is_alive()}


def find(folder: Folder) -> Iterator[int]:
    """Every process of every pod, parents first."""
    if not (generation := list(supervisors(folder).values())):
        return
    children = defaultdict(list)
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError):
            children[int(_stat(Path(f"/proc/{pid}"))[1])].append(pid)
    while generation := [child for parent in generation for child in children.pop(parent, ())]:
        yield from generation


def _is_stopped(pid: int) -> bool:
    try:
        return all(_stat(thread)[0] in b"TtZX" for thread in Path(f"/proc/{pid}/task").iterdir())
    except OSError:
        return not os.path.exists(f"/proc/{pid}")  # Otherwise it was only one of its threads that ended.


def _stat(process: Path) -> list[bytes]:
    """Its state, its parent, and more."""
    return (process / "stat").read_bytes().rpartition(b")")[2].split()
