"""Container logs, in CRI's format: `2025-01-02T03:04:05.678901234Z stdout F text`.

F marks the end of a line, and P a part of one that goes on in the next record.
"""

import os
import time
from contextlib import suppress

STAMP_BYTES = 30
TAG_AT = STAMP_BYTES + len(" stdout ")
TEXT_AT = TAG_AT + 2

_LONGEST_PART = 16 * 1024
_STREAMS = {1: b"stdout", 2: b"stderr"}


def stamp(nanoseconds: int) -> bytes:
    """Of one width, so that stamps compare as bytes."""
    seconds, fraction = divmod(nanoseconds, 10**9)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{fraction:09}Z".encode()


class LogWriter:
    def __init__(self, path: str, max_bytes: int) -> None:
        self._path, self._max_bytes = path, max_bytes
        self._fd: int | None = None  # Opened by the first line: many containers never print one.
        self._size = 0
        self._unfinished = dict.fromkeys(_STREAMS, b"")
        self._inodes: list[int] = []  # Of the older file and the present one.

    @property
    def is_full(self) -> bool:
        return self._size >= self._max_bytes

    def can_rotate_past(self, inode: int | None) -> bool:
        """Whether a reader that has opened the files up to this one would lose nothing."""
        return len(self._inodes) < 2 or inode in self._inodes

    def rotate(self) -> None:
        """Replace the older file by the present one."""
        if self._fd is not None:
            os.replace(self._path, self._path + ".1")
            os.close(self._fd)
            self._fd, self._size, self._inodes = None, 0, self._inodes[-1:]

    def write(self, stream: int, data: bytes) -> None:
        lines, newline, rest = (self._unfinished[stream] + data).rpartition(b"\n")
        too_long = len(rest) >= _LONGEST_PART
        self._unfinished[stream] = b"" if too_long else rest
        if newline:
            # As under containerd, a terminal's CR LF is a plain end of line.
            self._append(stream, b"F", lines.replace(b"\r\n", b"\n").removesuffix(b"\r"))
        if too_long:
            self._append(stream, b"P", rest)

    def close(self) -> None:
        for stream, rest in self._unfinished.items():
            if rest:
                with suppress(OSError):
                    self._append(stream, b"P", rest)
        if self._fd is not None:
            os.close(self._fd)

    def _append(self, stream: int, tag: bytes, lines: bytes) -> None:
        if self._fd is None:
            self._fd = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            self._inodes.append(os.fstat(self._fd).st_ino)
        prefix = b"%s %s %s " % (stamp(time.time_ns()), _STREAMS[stream], tag)
        records = prefix + lines.replace(b"\n", b"\n" + prefix) + b"\n"
        if os.write(self._fd, records) == len(records):
            self._size += len(records)
        else:  # The disk is full. Half a record would garble the next.
            os.ftruncate(self._fd, self._size)
