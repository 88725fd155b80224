"""What the API server asks of a node directly, because it is a stream or a measurement and not state.

A kubelet implements `NodeAgent`. The API server is handed it as it is, or behind HTTPS for a kubelet in
another process. Failures are the errors of `minikube.api.errors`.
"""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from minikube.api.resource import Key

STDOUT, STDERR = 1, 2


@dataclass(frozen=True, slots=True)
class LogOptions:
    follow: bool = False
    previous: bool = False
    timestamps: bool = False
    tail_lines: int | None = None
    since: float | None = None  # Seconds since the epoch.
    limit_bytes: int | None = None


@dataclass(frozen=True, slots=True)
class Stdio:
    stdin: bool = False
    stdout: bool = True
    stderr: bool = True
    tty: bool = False


@dataclass(frozen=True, slots=True)
class Usage:
    cpu_cores: float  # The mean over the window.
    memory_bytes: int  # The working set.


@dataclass(frozen=True, slots=True)
class NodeUsage:
    time: float
    window_seconds: float
    node: Usage
    pods: Mapping[Key, Mapping[str, Usage]]  # By container name.


class Session(Protocol):
    """The streams of one process. A slow reader slows the process; nothing is dropped."""

    def output(self) -> AsyncGenerator[tuple[int, bytes], None]:
        """(STDOUT or STDERR, data) until both end."""

    async def write(self, data: bytes) -> None: ...

    async def close_stdin(self) -> None: ...

    async def resize(self, columns: int, rows: int) -> None: ...

    async def wait(self) -> int:
        """The exit code."""

    async def close(self) -> None: ...


class NodeAgent(Protocol):
    async def logs(self, pod: Key, container: str, options: LogOptions) -> AsyncGenerator[bytes, None]:
        """Raises before the first byte if there is no such log."""

    async def exec(self, pod: Key, container: str, command: Sequence[str], stdio: Stdio) -> Session: ...

    async def attach(self, pod: Key, container: str, stdio: Stdio) -> Session: ...

    async def dial(self, pod: Key, port: int, *, loopback: bool) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """A TCP connection to the pod: to its loopback for port-forward, to its address for the proxy paths."""

    async def usage(self) -> NodeUsage: ...
