"""Reading a container's log while its supervisor appends to it and rotates it."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from typing import BinaryIO

from minikube.api.streams import LogOptions
from minikube.runtime import wire
from minikube.runtime.connection import SupervisorConnection
from minikube.runtime.logformat import STAMP_BYTES, TAG_AT, TEXT_AT, stamp

_CHUNK = 128 * 1024
_MAX_OPEN_FILES = 3  # An open file keeps its disk space after it is rotated away.


class LogFiles:
    """Whole records, in order, across the older file and the present one."""

    def __init__(self, path: str, on_opened: Callable[[int], None] | None) -> None:
        """Only with `on_opened`, which is told the newest inode, does it go on to files that are made later."""
        self._path, self._on_opened = path, on_opened
        self._files: list[BinaryIO] = []  # The first is being read. The last stays open, to be recognised.
        self._rest = b""
        self._open_new_files()

    def close(self) -> None:
        for file in self._files:
            file.close()

    def read(self) -> list[bytes]:
        """The next records; none if there are no more for now."""
        while True:
            if self._on_opened and len(self._files) < _MAX_OPEN_FILES:
                self._open_new_files()
            if not self._files:
                return []
            if data := self._files[0].read(_CHUNK):
                *records, self._rest = (self._rest + data).split(b"\n")
                if records:
                    return records
            elif len(self._files) > 1:
                self._files.pop(0).close()
                self._rest = b""
            else:
                return []

    def skip_to_last(self, lines: int) -> None:
        to_pass = lines + 1  # The records wanted begin after this many newlines, counted from the end.
        for file in reversed(self._files):
            position = file.seek(0, os.SEEK_END)
            while position and to_pass:
                size = min(position, _CHUNK)
                position -= size
                parts = os.pread(file.fileno(), size, position).rsplit(b"\n", to_pass)
                to_pass -= len(parts) - 1
                file.seek(position if to_pass else position + len(parts[0]) + 1)

    def _open_new_files(self) -> None:
        known = {os.fstat(file.fileno()).st_ino for file in self._files}
        found: list[BinaryIO] = []
        # The newest first: if a rotation comes between the two, one file is seen twice instead of one being missed.
        for path in (self._path, self._path + ".1"):
            with suppress(FileNotFoundError):
                file = open(path, "rb", buffering=0)  # noqa: SIM115
                inode = os.fstat(file.fileno()).st_ino
                if inode in known:
                    file.close()
                    break
                known.add(inode)
                found.insert(0, file)
        for each in found:
            if len(self._files) < _MAX_OPEN_FILES:
                self._files.append(each)
            else:
                each.close()
        if found and self._on_opened:
            self._on_opened(os.fstat(self._files[-1].fileno()).st_ino)


async def read_log(
    path: str, supervisor: SupervisorConnection | None, options: LogOptions
) -> AsyncGenerator[bytes, None]:
    """With a connection that was opened by `wire.Follow`, until the container has ended."""
    log = LogFiles(path, (lambda inode: supervisor.post(wire.LogOpened(inode))) if supervisor else None)
    earliest = stamp(max(int(options.since * 1e9), 0)) if options.since else b""
    mid_line, may_grow, limit_bytes = False, True, options.limit_bytes
    try:
        if options.tail_lines is not None:
            log.skip_to_last(options.tail_lines)
        while limit_bytes != 0:
            if records := log.read():
                text, mid_line = _render([each for each in records if each >= earliest], options.timestamps, mid_line)
                if text := text[:limit_bytes]:
                    limit_bytes = limit_bytes and limit_bytes - len(text)
                    yield text
                await asyncio.sleep(0)
            elif supervisor and may_grow:
                may_grow = isinstance(await supervisor.receive(), wire.Output)
            else:
                return
    finally:
        log.close()


def _render(records: list[bytes], timestamps: bool, mid_line: bool) -> tuple[bytes, bool]:
    parts = []
    for record in records:
        if timestamps and not mid_line:
            parts.append(record[: STAMP_BYTES + 1])
        mid_line = record[TAG_AT : TAG_AT + 1] == b"P"
        parts.append(record[TEXT_AT:] if mid_line else record[TEXT_AT:] + b"\n")
    return b"".join(parts), mid_line
