"""Reading a container's log while its supervisor appends to it and rotates it."""

import asyncio
import os
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from typing import BinaryIO

from minikube.runtime.logformat import STAMP_BYTES, TAG_AT, TEXT_AT, stamp

_CHUNK = 128 * 1024


class LogFiles:
    """Whole records, in order, across the older file and the present one."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._files: list[BinaryIO] = []  # The first is being read. The last stays open, to be recognised.
        self._rest = b""

    def close(self) -> None:
        for file in self._files:
            file.close()

    def read(self) -> list[bytes]:
        """The next records; none if there are no more for now."""
        self._open_new_files()
        while self._files:
            if data := self._files[0].read(_CHUNK):
                *records, self._rest = (self._rest + data).split(b"\n")
                if records:
                    return records
            elif len(self._files) > 1:
                self._files.pop(0).close()
                self._rest = b""
            else:
                break
        return []

    def skip_to_last(self, lines: int) -> None:
        self._open_new_files()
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
        self._files += found


async def read_log(
    path: str,
    grows: Callable[[], Awaitable[bool]] | None,
    *,
    timestamps: bool,
    tail_lines: int | None,
    since: float | None,
    limit_bytes: int | None,
) -> AsyncGenerator[bytes, None]:
    """`grows`, if given, waits for more, and returns False once the container has ended."""
    log, earliest = LogFiles(path), stamp(max(int(since * 1e9), 0)) if since else b""
    mid_line = False
    try:
        if tail_lines is not None:
            log.skip_to_last(tail_lines)
        while limit_bytes != 0:
            if records := log.read():
                text, mid_line = _render([each for each in records if each >= earliest], timestamps, mid_line)
                if text := text[:limit_bytes]:
                    limit_bytes = limit_bytes and limit_bytes - len(text)
                    yield text
                await asyncio.sleep(0)
            elif grows is None:
                return
            elif not await grows():
                grows = None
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
