"""A request that turns into a two-way connection: a WebSocket (RFC 6455), or the bare bytes of another protocol."""

import asyncio
import base64
import hashlib
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import aclosing, closing, suppress
from dataclasses import dataclass

from wsproto.connection import SERVER, Connection, ConnectionState
from wsproto.events import BytesMessage, CloseConnection, Event, Message, Ping, TextMessage
from wsproto.frame_protocol import CloseReason

from minikube.api.errors import BadRequest
from minikube.client import relay
from minikube.client.tasks import first_of
from minikube.serving.limits import STALL_SECONDS, WEBSOCKET_MESSAGE_BYTES
from minikube.serving.request import Headers, Request

SPDY = "SPDY/3.1"
BASE64_LOG = "base64.binary.k8s.io"
LOG_PROTOCOLS = ("", "binary.k8s.io", BASE64_LOG)
WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
# Closing a socket while the client still sends to it destroys whatever the client has yet to read. So the
# server says that it has finished, and leaves a slow reader this long to hang up first.
LINGER_SECONDS = 3600


@dataclass(slots=True)
class Upgraded:
    """The connection after a 101, as bytes."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def receive(self) -> bytes | None:
        """None at the end."""
        return await self.reader.read(relay.CHUNK_BYTES) or None

    async def send(self, data: bytes) -> None:
        """Raises ConnectionError once the client has gone."""
        await relay.write(self.writer, data)

    async def finish(self) -> None:
        async with asyncio.timeout(LINGER_SECONDS):
            while await self.receive() is not None:
                pass


class WebSocket(Upgraded):
    """The same, as whole messages."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        super().__init__(reader, writer)
        self._frames = Connection(SERVER)
        self._message = bytearray()

    async def receive(self) -> bytes | None:
        while self._frames.state in (ConnectionState.OPEN, ConnectionState.LOCAL_CLOSING):
            for event in self._frames.events():
                if isinstance(event, Message):
                    self._message += event.data.encode() if isinstance(event.data, str) else event.data
                    if len(self._message) > WEBSOCKET_MESSAGE_BYTES:
                        self._close(CloseReason.MESSAGE_TOO_BIG)
                        return None
                    if event.message_finished:
                        message, self._message = bytes(self._message), bytearray()
                        return message
                elif isinstance(event, Ping) and self._frames.state is ConnectionState.OPEN:
                    await self._send(event.response())
                elif isinstance(event, CloseConnection):  # wsproto also reports a malformed frame this way.
                    self._close(event.code)
                    return None
            if (data := await super().receive()) is None:
                break
            self._frames.receive_data(data)
        return None

    async def send(self, data: bytes) -> None:
        await self._send(BytesMessage(data))

    async def send_text(self, text: str) -> None:
        await self._send(TextMessage(text))

    async def finish(self) -> None:
        await self._send(CloseConnection(CloseReason.NORMAL_CLOSURE))
        await super().finish()

    async def _send(self, event: Event) -> None:
        if self._frames.state is not ConnectionState.OPEN:
            raise ConnectionResetError("the WebSocket is closed")
        await super().send(self._frames.send(event))

    def _close(self, code: int) -> None:
        if (
            self._frames.state in (ConnectionState.OPEN, ConnectionState.REMOTE_CLOSING)
            and not self.writer.is_closing()
        ):
            self.writer.write(self._frames.send(CloseConnection(code)))
        self.writer.close()


@dataclass(slots=True)
class Upgrade:
    """The reply to exec, attach and port-forward."""

    protocol: str
    handle: Callable[[Upgraded], Awaitable[None]]

    async def send(self, request: Request) -> None:
        if request.is_websocket:
            upgraded: Upgraded = accept_websocket(request, self.protocol)
        else:
            headers = [(b"Connection", b"Upgrade"), (b"Upgrade", SPDY.encode())]
            upgraded = Upgraded(
                *request.switch_protocols([*headers, (b"X-Stream-Protocol-Version", self.protocol.encode())])
            )
        with closing(upgraded.writer), suppress(ConnectionError):  # The client may leave at any time.
            await self.handle(upgraded)
            await upgraded.finish()


@dataclass(slots=True)
class WebSocketWatch:
    """A watch as browsers and the Java clients ask for it: each event is one text message."""

    chunks: AsyncGenerator[bytes, None]  # Each is whole lines.

    async def send(self, request: Request) -> None:
        # A browser hangs up unless one of its protocols is chosen.
        websocket = accept_websocket(request, offered_protocols(request)[0])

        async def send_events() -> None:
            async for chunk in self.chunks:
                for line in chunk.splitlines(keepends=True):
                    async with asyncio.timeout(STALL_SECONDS):
                        await websocket.send_text(line.decode())

        await _send_until_closed(websocket, self.chunks, send_events)


@dataclass(slots=True)
class WebSocketLog:
    """A log as binary messages, or as base64 in text messages."""

    chunks: AsyncGenerator[bytes, None]
    protocol: str

    async def send(self, request: Request) -> None:
        async def send_chunk(chunk: bytes) -> None:
            if self.protocol == BASE64_LOG:
                await websocket.send_text(base64.b64encode(chunk).decode())
            else:
                await websocket.send(chunk)

        async def send_log() -> None:
            await send_chunk(b"")  # Tells the client that the log is open.
            async for chunk in self.chunks:
                await send_chunk(chunk)

        async with aclosing(self.chunks):  # Even if the handshake fails.
            websocket = accept_websocket(request, self.protocol)
            await _send_until_closed(websocket, self.chunks, send_log)


async def _send_until_closed(
    websocket: WebSocket, source: AsyncGenerator[bytes, None], send_all: Callable[[], Coroutine[None, None, None]]
) -> None:
    async def wait_for_close() -> None:
        while await websocket.receive() is not None:
            pass

    with closing(websocket.writer), suppress(ConnectionError):
        async with aclosing(source):
            await first_of(send_all(), wait_for_close())
        await websocket.finish()


def offered_protocols(request: Request) -> list[str]:
    """In the client's order. One that names none offers "" alone."""
    header = b"sec-websocket-protocol" if request.is_websocket else b"x-stream-protocol-version"
    lines = (value for name, value in request.scope["headers"] if name == header)
    return [name.strip() for name in b",".join(lines).decode("latin-1").split(",")]


def accept_websocket(request: Request, protocol: str) -> WebSocket:
    key = request.header(b"sec-websocket-key")
    if request.method != "GET" or not key or request.header(b"sec-websocket-version") != "13":
        raise BadRequest("a WebSocket handshake is a GET with Sec-WebSocket-Key, and Sec-WebSocket-Version 13")
    accept = base64.b64encode(hashlib.sha1((key + WEBSOCKET_GUID).encode(), usedforsecurity=False).digest())
    headers: Headers = [(b"Connection", b"Upgrade"), (b"Upgrade", b"websocket"), (b"Sec-WebSocket-Accept", accept)]
    if protocol:
        headers.append((b"Sec-WebSocket-Protocol", protocol.encode("latin-1")))
    return WebSocket(*request.switch_protocols(headers))
