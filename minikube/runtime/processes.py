"""Naming a process so that a later one, with the same pid, is never taken for it."""

import os
import resource
import select
import signal
from contextlib import suppress
from typing import NamedTuple, Self

from minikube.runtime import files, linux
from minikube.runtime.errors import RuntimeFailure

_KILL_TIMEOUT_MS = 60_000


class Identity(NamedTuple):
    pid: int
    started: str  # Clock ticks after boot.
    boot: str

    @classmethod
    def of(cls, pid: int) -> Self:
        after_name = files.read(f"/proc/{pid}/stat").rpartition(")")[2].split()
        return cls(pid, after_name[19], files.read("/proc/sys/kernel/random/boot_id").strip())

    @classmethod
    def load(cls, path: str) -> Self | None:
        fields = files.load(path)
        return cls(*fields) if fields else None

    def open(self) -> int | None:
        """A pidfd for it, if it still lives."""
        try:
            pidfd = linux.pidfd_open(self.pid)
        except OSError:
            return None
        with suppress(FileNotFoundError, ProcessLookupError):
            if self.of(self.pid) == self and not _ends_within(pidfd, 0):
                return pidfd
        os.close(pidfd)
        return None

    def is_alive(self) -> bool:
        if (pidfd := self.open()) is not None:
            os.close(pidfd)
        return pidfd is not None

    def send_signal(self, number: int) -> None:
        """Harmless if it has ended."""
        if (pidfd := self.open()) is not None:
            with linux.closing(pidfd), suppress(ProcessLookupError):
                linux.pidfd_send_signal(pidfd, number)

    def kill(self) -> None:
        """Kill it if it lives, and block until it has died."""
        if (pidfd := self.open()) is not None:
            with linux.closing(pidfd):
                self.send_signal(signal.SIGKILL)
                if not _ends_within(pidfd, _KILL_TIMEOUT_MS):
                    raise RuntimeFailure(f"process {self.pid} survives SIGKILL; it may be stuck on a disk or a mount")


def _ends_within(pidfd: int, milliseconds: int) -> bool:
    waiter = select.poll()
    waiter.register(pidfd, select.POLLIN)
    return bool(waiter.poll(milliseconds))


def own_pid() -> int:
    """As the machine sees it, from any PID namespace that still has the machine's /proc."""
    return int(os.readlink("/proc/self"))


def machine_pid(pid: int) -> int:
    """Likewise, for a process that has this pid in the caller's PID namespace."""
    with linux.closing(linux.pidfd_open(pid)) as pidfd:
        return int(files.read(f"/proc/self/fdinfo/{pidfd}").partition("\nPid:")[2].split()[0])


def close_all_but(*kept: int) -> None:
    """Close every descriptor above 2 but these."""
    low = 3
    for fd in sorted(kept):
        linux.close_range(low, fd)
        low = max(low, fd + 1)
    linux.close_range(low, 2**31 - 1)


def restore_signals() -> None:
    """Before an exec: Python ignores these two, and a program would inherit that."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)


def reset_what_children_inherit() -> None:
    """For the PID 1 of a namespace."""
    os.umask(0o022)
    linux.join_new_keyring()
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)  # PID 1 then ignores it.
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 2**20), most))
