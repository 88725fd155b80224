"""A NodeAgent in another process, reached over mutual TLS. `minikube.kubelet.server` is the other end.

Each call has a connection of its own, which carries frames: a byte for the kind, four for the length, and
the data. The caller sends CALL; the node answers READY or FAILED; then data flows until END.
"""

import asyncio
import socket
import ssl
import struct
from collections.abc import AsyncGenerator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict
from enum import IntEnum
from typing import Any, ClassVar

import orjson

from minikube.api import streams
from minikube.api.errors import ApiError, ServiceUnavailable
from minikube.api.resource import Key
from minikube.api.streams import LogOptions, ProcessStreams
from minikube.client import relay
from minikube.client.node import NodeUsage, Stdio, Usage
from minikube.client.relay import Pipe
from minikube.client.tasks import first_of

CONNECT_SECONDS = 10
LONGEST_FRAME = 16 << 20
HEAD = struct.Struct("!BI")


class Frame(IntEnum):
    INPUT = 0
    STDOUT = streams.STDOUT  # Also a log's bytes, and those from a dialled port.
    STDERR = streams.STDERR
    END = 3  # From the node it holds the exit code, if there is one.
    RESIZE = 4
    CALL = 5
    READY = 6
    FAILED = 7  # Holds a Status.


class Link:
    """Either end of a connection. Raises OSError when the other end has gone."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        # A machine that is cut off does not close its connections, so the reader of a quiet log would wait for ever.
        connection = writer.get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in ((socket.TCP_KEEPIDLE, 15), (socket.TCP_KEEPINTVL, 5), (socket.TCP_KEEPCNT, 3)):
            connection.setsockopt(socket.IPPROTO_TCP, option, value)

    async def send(self, kind: int, data: bytes = b"") -> None:
        for start in range(0, len(data) or 1, LONGEST_FRAME):
            part = data[start : start + LONGEST_FRAME]
            await relay.write(self._writer, HEAD.pack(kind, len(part)) + part)

    async def receive(self) -> tuple[int, bytes]:
        try:
            kind, length = HEAD.unpack(await self._reader.readexactly(HEAD.size))
            if length > LONGEST_FRAME:
                raise ConnectionAbortedError("the other end does not speak this protocol")
            data = await self._reader.readexactly(length)
        except asyncio.IncompleteReadError:
            raise ConnectionResetError("the connection was closed") from None
        if kind == Frame.FAILED:
            raise ApiError.from_status(orjson.loads(data))
        return kind, data

    async def send_all(self, kind: int, reader: asyncio.StreamReader) -> None:
        with suppress(OSError):
            async for chunk in relay.chunks_of(reader):
                await self.send(kind, chunk)
        await self.send(Frame.END)

    async def receive_all(self, writer: asyncio.StreamWriter) -> None:
        """Until the connection closes. TLS cannot close one direction alone, so END stands for that."""
        while True:
            kind, data = await self.receive()
            if kind == Frame.END:
                relay.end_writing(writer)
            else:
                with suppress(OSError):
                    await relay.write(writer, data)

    def close(self) -> None:
        self._writer.close()


class RemoteNode:
    _bridges: ClassVar[set[asyncio.Task[None]]] = set()  # Each lasts as long as its connection.

    def __init__(self, host: str, port: int, tls: ssl.SSLContext, server_name: str) -> None:
        self._host = host
        self._port = port
        self._tls = tls
        self._server_name = server_name

    async def logs(self, pod: Key, container: str, options: LogOptions) -> AsyncGenerator[bytes, None]:
        link, _ = await self._call("logs", pod=[*pod], container=container, options=asdict(options))

        async def chunks() -> AsyncGenerator[bytes, None]:
            with closing(link):
                async for _, data in _RemoteStreams(link).output():
                    yield data

        return chunks()

    async def exec(self, pod: Key, container: str, command: Sequence[str], stdio: Stdio) -> ProcessStreams:
        link, _ = await self._call("exec", pod=[*pod], container=container, command=[*command], stdio=asdict(stdio))
        return _RemoteStreams(link)

    async def attach(self, pod: Key, container: str, stdio: Stdio) -> ProcessStreams:
        link, _ = await self._call("attach", pod=[*pod], container=container, stdio=asdict(stdio))
        return _RemoteStreams(link)

    async def dial(self, pod: Key, port: int, *, loopback: bool) -> Pipe:
        """The caller gets one end of a socket pair, which behaves in every way as a connection to the pod would."""
        link, _ = await self._call("dial", pod=[*pod], port=port, loopback=loopback)
        near, far = socket.socketpair()
        bridge = asyncio.create_task(_bridge(link, far))
        self._bridges.add(bridge)
        bridge.add_done_callback(self._bridges.discard)
        return await asyncio.open_connection(sock=near)

    async def usage(self) -> NodeUsage:
        link, reply = await self._call("usage")
        link.close()
        pods = {Key(*key): {name: Usage(**used) for name, used in parts.items()} for key, parts in reply["pods"]}
        return NodeUsage(reply["time"], reply["window_seconds"], Usage(**reply["node"]), pods)

    async def _call(self, method: str, **arguments: object) -> tuple[Link, Any]:
        link = None
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                pipe = await asyncio.open_connection(
                    self._host, self._port, ssl=self._tls, server_hostname=self._server_name
                )
            link = Link(*pipe)
            await link.send(Frame.CALL, orjson.dumps({"method": method, **arguments}))
            return link, orjson.loads((await link.receive())[1])
        except BaseException as error:
            if link:
                link.close()
            if isinstance(error, OSError):
                why = str(error) or "it did not answer in time"
                raise ServiceUnavailable(f"cannot reach the kubelet at {self._host}:{self._port}: {why}") from None
            raise


class _RemoteStreams:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._exit_code: asyncio.Future[int] = asyncio.get_running_loop().create_future()

    async def output(self) -> AsyncGenerator[tuple[int, bytes], None]:
        try:
            while (frame := await self._link.receive())[0] != Frame.END:
                yield frame
        except OSError as error:
            raise ServiceUnavailable(f"lost the connection to the kubelet: {error}") from None
        self._exit_code.set_result(int(frame[1] or 0))

    async def write(self, data: bytes) -> None:
        await self._link.send(Frame.INPUT, data)

    async def close_stdin(self) -> None:
        await self._link.send(Frame.END)

    async def resize(self, columns: int, rows: int) -> None:
        await self._link.send(Frame.RESIZE, orjson.dumps([columns, rows]))

    async def wait(self) -> int:
        """The exit code follows the output, so somebody must be reading that."""
        return await self._exit_code

    async def close(self) -> None:
        self._link.close()


async def _bridge(link: Link, far: socket.socket) -> None:
    reader, writer = await asyncio.open_connection(sock=far)

    async def to_node() -> None:
        await link.send_all(Frame.INPUT, reader)
        await ended.wait()

    async def from_node() -> None:
        while (frame := await link.receive())[0] != Frame.END:
            await relay.write(writer, frame[1])
        relay.end_writing(writer)
        ended.set()
        await link.receive()  # Raises when the node goes.

    ended = asyncio.Event()
    with closing(link), closing(writer), suppress(OSError, ApiError):
        await first_of(to_node(), from_node())
