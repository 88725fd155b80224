"""The daemon's side of a connection to a supervisor."""

import asyncio
import socket
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Self

from minikube.runtime import files, wire
from minikube.runtime.errors import Gone


def dial(node_folder: str) -> socket.socket | None:
    """None if no supervisor lives or is starting there."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        with files.socket_address(node_folder) as address:
            connection.connect(address)  # It is only queued, so this does not wait for the supervisor.
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return connection


class SupervisorConnection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    @classmethod
    async def open(cls, node_folder: str, purpose: object) -> Self:
        if (connected := dial(node_folder)) is None:
            raise Gone("the node's supervisor is not running")
        connection = cls(*await asyncio.open_unix_connection(sock=connected))
        await connection.send(purpose)
        return connection

    @classmethod
    async def open_stream(cls, node_folder: str, purpose: wire.Exec | wire.Attach | wire.Follow) -> Self:
        connection = await cls.open(node_folder, purpose)
        try:
            match await connection.receive():
                case wire.Opened(None):
                    return connection
                case wire.Opened(error) if error:
                    raise error
            raise Gone("the node's supervisor has died")
        except BaseException:
            connection.close()
            raise

    def post(self, message: object) -> None:
        """Send without waiting. If the other side has gone, `receive` will tell."""
        if not self._writer.is_closing():
            self._writer.write(wire.encode(message))

    async def send(self, message: object) -> None:
        self.post(message)
        with suppress(ConnectionError):
            await self._writer.drain()

    async def receive(self) -> object:
        """None at the end."""
        try:
            size = int.from_bytes(await self._reader.readexactly(wire.HEADER_BYTES))
            return wire.decode(await self._reader.readexactly(size))
        except (asyncio.IncompleteReadError, ConnectionError):
            return None

    def close(self) -> None:
        self._writer.transport.abort()


class SupervisorStreams:
    """A `ProcessStreams` on a connection of its own."""

    def __init__(self, connection: SupervisorConnection) -> None:
        self._connection = connection
        self._chunks: asyncio.Queue[wire.Output | None] = asyncio.Queue(maxsize=4)
        self._pump = asyncio.create_task(self._receive())

    async def _receive(self) -> int:
        while isinstance(message := await self._connection.receive(), wire.Output):
            await self._chunks.put(message)
        self._mark_end()
        return message.code if isinstance(message, wire.Ended) else 137

    def _mark_end(self) -> None:
        with suppress(asyncio.QueueFull):  # Then no reader is waiting, and it will find the pump done.
            self._chunks.put_nowait(None)

    async def output(self) -> AsyncGenerator[tuple[int, bytes], None]:
        while not (self._pump.done() and self._chunks.empty()) and (chunk := await self._chunks.get()):
            yield chunk.stream, chunk.data

    async def write(self, data: bytes) -> None:
        if data:
            await self._connection.send(wire.Input(data))

    async def close_stdin(self) -> None:
        await self._connection.send(wire.Input(b""))

    async def resize(self, columns: int, rows: int) -> None:
        await self._connection.send(wire.Resize(columns & 0xFFFF, rows & 0xFFFF))

    async def wait(self) -> int:
        await asyncio.wait([self._pump])
        return 137 if self._pump.cancelled() else self._pump.result()

    async def close(self) -> None:
        self._connection.close()
        self._pump.cancel()
        self._mark_end()
