"""What the API server asks of a node directly, because it is a stream or a measurement and not state.

A kubelet implements `NodeAgent`. The API server is handed it as it is, or calls the kubelet's API if that runs in
another process. Failures are the errors of `minikube.api.errors`.
"""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from minikube.api.resource import Key
from minikube.api.streams import LogOptions, ProcessStreams
from minikube.client.inspection import Listener


class Stdio(NamedTuple):
    stdin: bool = False
    stdout: bool = True
    stderr: bool = True
    tty: bool = False


@dataclass(frozen=True, slots=True)
class Usage:
    cpu_cores: float  # The mean over the window.
    memory_bytes: int  # The working set.


class NodeUsage(NamedTuple):
    time: float
    window_seconds: float
    node: Usage
    pods: Mapping[Key, Mapping[str, Usage]]  # By container name.


class NodeAgent(Protocol):
    async def logs(self, pod: Key, container: str, options: LogOptions) -> AsyncGenerator[bytes, None]:
        """Raises before the first byte if there is no such log."""

    async def exec(self, pod: Key, container: str, command: Sequence[str], stdio: Stdio) -> ProcessStreams: ...

    async def attach(self, pod: Key, container: str, stdio: Stdio) -> ProcessStreams: ...

    async def dial(self, pod: Key, port: int, *, loopback: bool) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """A TCP connection to the pod: to its loopback for port-forward, to its address for the proxy paths."""

    async def listeners(self, pod: Key) -> list[Listener]:
        """BadRequest if the pod does not run, or is only simulated."""

    async def usage(self) -> NodeUsage: ...
