"""A request that turns into a two-way connection: a WebSocket, or the bare bytes of SPDY."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from starlette.types import Message, Send

from minikube.api.errors import BadRequest
from minikube.apiserver.http.call import Call
from minikube.apiserver.http.streams.spdy import SpdyError
from minikube.client import relay

SPDY = "SPDY/3.1"
# Closing a socket while the client still sends to it destroys whatever the client has yet to read. So the
# server says that it has finished, and leaves a slow reader this long to hang up first.
LINGER_SECONDS = 3600


class Wire(Protocol):
    async def receive(self) -> bytes | None:
        """A WebSocket's next message, or the next bytes of a stream. None at the end."""

    async def send(self, data: bytes) -> None:
        """Raises OSError once the client has gone."""


@dataclass(slots=True)
class Upgrade:
    protocol: str
    converse: Callable[[Wire], Awaitable[None]]
    code: int = 101

    async def send(self, call: Call, send: Send) -> None:
        with suppress(OSError, SpdyError):
            await (self._over_websocket(call, send) if call.is_websocket else self._over_bytes(call))

    async def _over_websocket(self, call: Call, send: Send) -> None:
        await call.receive()  # The handshake.
        await send({"type": "websocket.accept", "subprotocol": self.protocol or None})
        websocket = _WebSocket(call, send)
        try:
            await self.converse(websocket)
        finally:
            await websocket.close()

    async def _over_bytes(self, call: Call) -> None:
        reader, writer = call.connection.take_over()
        wire = _Bytes(reader, writer)
        head = f"Connection: Upgrade\r\nUpgrade: {SPDY}\r\nX-Stream-Protocol-Version: {self.protocol}\r\n"
        try:
            await wire.send(f"HTTP/1.1 101 Switching Protocols\r\n{head}\r\n".encode())
            await self.converse(wire)
            async with asyncio.timeout(LINGER_SECONDS):
                while await wire.receive():
                    pass
        finally:
            writer.close()


def negotiate(call: Call, over_websocket: Sequence[str], over_spdy: Sequence[str]) -> str:
    """The first protocol that the client offers and the server speaks. "" stands for a client that names none."""
    if call.is_websocket:
        offered, spoken = call.scope["subprotocols"] or [""], over_websocket
    elif call.header(b"upgrade").upper() == SPDY:
        lines = (value for name, value in call.scope["headers"] if name == b"x-stream-protocol-version")
        offered, spoken = [name.strip() for name in b",".join(lines).decode("latin-1").split(",")], over_spdy
    else:
        raise BadRequest("Upgrade request required")
    for name in offered:
        if name in spoken:
            return str(name)
    raise BadRequest(f"unable to upgrade: the client offers {offered}, and the server speaks {list(spoken)}")


@dataclass(slots=True)
class _WebSocket:
    call: Call
    asgi_send: Send

    async def receive(self) -> bytes | None:
        message = await self.call.receive()
        if message["type"] != "websocket.receive":
            return None
        data: bytes = message.get("bytes") or message.get("text", "").encode()
        return data

    async def send(self, data: bytes) -> None:
        await self._emit({"type": "websocket.send", "bytes": data})

    async def close(self) -> None:
        self.call.connection.linger(LINGER_SECONDS)
        await self._emit({"type": "websocket.close"})

    async def _emit(self, message: Message) -> None:
        if self.call.connection.transport.is_closing():  # uvicorn would take this for a fault of ours.
            raise ConnectionResetError("the WebSocket is closed")
        await self.asgi_send(message)


@dataclass(slots=True)
class _Bytes:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def receive(self) -> bytes | None:
        return await self.reader.read(relay.CHUNK_BYTES) or None

    async def send(self, data: bytes) -> None:
        await relay.write(self.writer, data)
