"""A container's streams and its log, as the API server, the kubelet and the runtime all see them."""

from collections.abc import AsyncGenerator
from typing import NamedTuple, Protocol

STDOUT, STDERR = 1, 2


class LogOptions(NamedTuple):
    follow: bool = False
    previous: bool = False
    timestamps: bool = False
    tail_lines: int | None = None
    since: float | None = None  # Seconds since the epoch.
    limit_bytes: int | None = None


class ProcessStreams(Protocol):
    """The streams of one process. A slow reader slows the process; nothing is dropped."""

    def output(self) -> AsyncGenerator[tuple[int, bytes], None]:
        """(STDOUT or STDERR, data) until both end."""

    async def write(self, data: bytes) -> None: ...

    async def close_stdin(self) -> None: ...

    async def resize(self, columns: int, rows: int) -> None: ...

    async def wait(self) -> int:
        """The exit code."""

    async def close(self) -> None:
        """Always call this. It kills an exec's process if that still runs, and merely detaches from a container."""
