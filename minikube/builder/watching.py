"""Waiting for a change to any file that a build has read."""

import errno
from collections.abc import Callable
from typing import Self

from inotify_simple import INotify, flags

from minikube.builder.errors import BuildError

_CHANGES = flags.CLOSE_WRITE | flags.ATTRIB | flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
_QUIET_MS, _MAX_ROUNDS = 20, 50  # An editor saves in several steps, and git changes many files.


class ChangeWatcher:
    """Each folder is watched before the build reads it, so no change is missed, and ignored ones cost nothing."""

    def __init__(self) -> None:
        self._inotify = INotify()
        self._tests: dict[int, list[Callable[[str], bool]]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._inotify.close()

    def forget(self) -> None:
        """Before each build, which will say again what it reads."""
        self._inotify.read(timeout=0)
        self._tests.clear()

    def on_read(self, folder: str, matters: Callable[[str], bool]) -> None:
        try:
            self._tests.setdefault(self._inotify.add_watch(folder or "/", _CHANGES), []).append(matters)
        except OSError as error:  # If it is missing, the folder above it is watched.
            if error.errno == errno.ENOSPC:
                fix = "add some to .dockerignore, or raise the sysctl fs.inotify.max_user_watches"
                raise BuildError(f"there are too many folders to watch; {fix}") from None

    def wait(self) -> None:
        while not any(
            event.mask & flags.Q_OVERFLOW or any(matters(event.name) for matters in self._tests.get(event.wd, ()))
            for event in self._inotify.read()
        ):
            pass
        for _ in range(_MAX_ROUNDS):
            if not self._inotify.read(timeout=_QUIET_MS):
                break
