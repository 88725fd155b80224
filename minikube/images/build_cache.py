"""What builds keep for later builds. Any of it may be deleted at any time.

FOLDER/steps/KEY      the result of a step; its time is that of the last use
FOLDER/mounts/HASH/   a `RUN --mount=type=cache`, with a flock while a step uses it
FOLDER/digests/HASH   the digests of one context's files
"""

import fcntl
import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from minikube.images.trees import locked

_KEEP_UNUSED_SECONDS = 14 * 24 * 3600
_MAX_BYTES, _MAX_STEPS = 10 * 10**9, 2000


class StepResult(NamedTuple):
    tree: str | None  # None if the step changed no file.
    size: int = 0
    complete: bool = False  # The tree is a whole root, and replaces the layers below it.


class BuildCache:
    def __init__(self, folder: Path) -> None:
        self._steps, self._mounts, self._digests = folder / "steps", folder / "mounts", folder / "digests"

    def step(self, key: str) -> StepResult | None:
        if not (fields := _read(self._steps / key)):
            return None
        with suppress(FileNotFoundError):
            os.utime(self._steps / key)
        return StepResult(*fields)

    def save_step(self, key: str, result: StepResult, workspace: Path) -> None:
        _write(self._steps / key, result, workspace)

    def digests(self, context: str) -> dict[str, str]:
        return _read(self._digests / _file_name(context)) or {}

    def save_digests(self, context: str, digests: dict[str, str], workspace: Path) -> None:
        _write(self._digests / _file_name(context), digests, workspace)

    @contextmanager
    def mount(self, name: str, *, exclusive: bool) -> Iterator[Path]:
        """A folder that lasts from build to build. Blocks while it is locked."""
        folder = self._mounts / _file_name(name)
        while True:
            folder.mkdir(parents=True, exist_ok=True)
            with locked(folder, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) as fd:
                if os.fstat(fd).st_nlink:  # Otherwise it was cleared while we waited.
                    yield folder
                    return

    def wanted_trees(self) -> set[str]:
        """The trees of the steps that are kept. Old steps, and the least recently used of too many, are forgotten."""
        steps = []
        for path in self._steps.glob("*"):
            with suppress(FileNotFoundError):
                steps.append((path.stat().st_mtime, path))
        wanted: set[str] = set()
        total, oldest = 0, time.time() - _KEEP_UNUSED_SECONDS
        for count, (used, path) in enumerate(sorted(steps, reverse=True)):
            result = StepResult(*_read(path) or [None])
            total += 0 if result.tree in wanted else result.size
            if used < oldest or total > _MAX_BYTES or count >= _MAX_STEPS:
                path.unlink(missing_ok=True)
            elif result.tree:
                wanted.add(result.tree)
        return wanted

    def clear(self) -> None:
        """Blocks. Forget everything but the mounts in use. The next garbage collection frees the steps' trees."""
        for path in (*self._steps.glob("*"), *self._digests.glob("*")):
            path.unlink(missing_ok=True)
        for folder in self._mounts.glob("*"):
            with suppress(BlockingIOError, FileNotFoundError), locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                shutil.rmtree(folder)


def _file_name(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()


def _read(path: Path) -> Any:
    """None if it is missing, or was cut short by a power failure."""
    with suppress(FileNotFoundError, ValueError):
        return json.loads(path.read_bytes())
    return None


def _write(path: Path, value: object, workspace: Path) -> None:
    (draft := workspace / "draft").write_text(json.dumps(value))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(path)
