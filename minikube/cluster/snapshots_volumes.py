"""Copying a cluster's volumes as they are at one instant.

A copy takes time, and a database that writes meanwhile would be saved as it never was. So the containers that
mount a volume are stopped for that time. It is done with signals, as the cgroup freezer is not every user's to use.
"""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from minikube.api.errors import MkubeError
from minikube.cluster.folder import Folder
from minikube.runtime import files, linux, users
from minikube.runtime.launch import python_command
from minikube.runtime.processes import Identity

HALT_SECONDS = 2  # A process that waits for its stopped child to exec never halts, but does not write either.


def copy(source: Path, target: Path) -> None:
    """With owners, modes and links, sharing blocks where the file system can."""
    if not any(source.glob("*")):
        target.mkdir()
        return
    done = subprocess.run(python_command(__name__, str(source), str(target)), capture_output=True, errors="replace")
    if done.returncode:
        complaint = done.stderr.strip().partition("\n")[0] or f"cp ended with code {done.returncode}"
        raise MkubeError(f"cannot copy the volumes, so nothing was changed: {complaint}")


def main() -> None:
    try:
        users.become_root()  # The files may belong to subordinate ids.
    except MkubeError as error:
        sys.exit(str(error))
    os.execvp("cp", ["cp", "--archive", "--reflink=auto", "--", *sys.argv[1:]])


def flush(folder: Path) -> None:
    """Make a copy survive a power cut. Pods need not wait for this."""
    if any(folder.iterdir()) and subprocess.run(["sync", "--file-system", folder], capture_output=True).returncode:
        raise MkubeError(f"cannot write {folder} out, so nothing was changed; check the disk and its free space")


@contextmanager
def writers_paused(folder: Folder) -> Iterator[None]:
    """Each is written down before it is stopped, so that the next daemon can wake it if this one dies."""
    paused: list[Identity] = []
    try:
        while running := [each for each in _mounting_volumes(folder) if each not in paused]:  # Some fork meanwhile.
            paused += running
            files.save(str(_record(folder)), paused)
            for process in running:
                _send(process, signal.SIGSTOP)
            deadline = time.monotonic() + HALT_SECONDS
            while not all(_is_halted(each.pid) for each in running) and time.monotonic() < deadline:
                time.sleep(0.001)
        yield
    finally:
        wake_writers(folder)


def wake_writers(folder: Folder) -> None:
    for fields in reversed(files.load(str(_record(folder))) or ()):  # Children first, lest a shell see them stopped.
        _send(Identity(*fields), signal.SIGCONT)
    _record(folder).unlink(missing_ok=True)


def _record(folder: Folder) -> Path:
    return folder.runtime / "paused.json"


def _mounting_volumes(folder: Folder) -> Iterator[Identity]:
    """The running processes of such containers, parents first."""
    marks = [f"/{folder.volumes.name}/{volume.name}" for volume in folder.volumes.glob("*")]
    for pid in _container_processes(folder) if marks else ():
        with suppress(OSError):
            mounts = Path(f"/proc/{pid}/mountinfo").read_text(errors="replace")
            if any(mark in mounts for mark in marks) and not _is_halted(pid):
                yield Identity.of(pid)


def _container_processes(folder: Folder) -> Iterator[int]:
    children = defaultdict(list)
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError):
            children[int(_stat(Path(f"/proc/{pid}"))[1])].append(pid)
    supervisors = filter(None, (Identity.load(str(path)) for path in folder.runtime.glob("nodes/*/supervisor.json")))
    generation = [each.pid for each in supervisors if each.is_alive()]
    while generation := [child for parent in generation for child in children.pop(parent, ())]:
        yield from generation


def _is_halted(pid: int) -> bool:
    try:
        return all(_stat(thread)[0] in b"TtZX" for thread in Path(f"/proc/{pid}/task").iterdir())
    except OSError:
        return not os.path.exists(f"/proc/{pid}")  # Otherwise it was only one of its threads that ended.


def _stat(process: Path) -> list[bytes]:
    """Its state, its parent, and more."""
    return (process / "stat").read_bytes().rpartition(b")")[2].split()


def _send(process: Identity, number: signal.Signals) -> None:
    if (pidfd := process.open()) is not None:
        try:
            with suppress(ProcessLookupError):
                linux.pidfd_send_signal(pidfd, number)
        finally:
            os.close(pidfd)
