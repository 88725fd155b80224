"""Serving an ASGI application with uvicorn, on sockets that somebody else opened, inside a running event loop.

uvicorn's `Server.serve` would take the process's signals and wake ten times a second, and ASGI has no client
certificates and no upgrade but WebSocket. So `ServerConnection` sits between the socket and uvicorn's HTTP protocol.
It uses that protocol only through asyncio's Protocol and Transport interfaces, and subclasses nothing of uvicorn's.

uvicorn documents no way to make its protocol but `Server.serve`. `serve` below makes it as `Server.serve` does, from
`Config.http_protocol_class` and `Server.server_state`: public attributes, but not in uvicorn's manual. If an upgrade of
uvicorn breaks mkube, look there first.
"""

import asyncio
import logging
import socket
import ssl
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.config import Config
from uvicorn.server import Server

from minikube.client.deadlines import Deadlines

log = logging.getLogger(__name__)

Listener = tuple[socket.socket, ssl.SSLContext | None]

BACKLOG = 2048
HEADER_BYTES = 1 << 20
FIRST_REQUEST_SECONDS = 60
IDLE_SECONDS = 300
HEADERS_TOO_LARGE = (
    b"HTTP/1.1 400 Bad Request\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\n"
    b"the request's headers are larger than %d bytes\n" % HEADER_BYTES
)


async def serve(app: ASGIApp, listeners: Sequence[Listener], started: asyncio.Event | None = None) -> None:
    """Answer until cancelled, then drop the connections. The sockets stay their owner's to close."""
    loop = asyncio.get_running_loop()
    connections: set[ServerConnection] = set()
    requests: set[asyncio.Task[Any]] = set()
    config = Config(
        partial(_run_request, app, requests),
        interface="asgi3",
        http="httptools",
        ws="none",  # Every upgrade arrives as a plain request, whose handler may `take_over`.
        lifespan="off",
        proxy_headers=False,
        log_config=None,
        log_level="error",  # It would warn of each upgrade.
        access_log=False,
        timeout_keep_alive=IDLE_SECONDS,
    )
    config.load()
    http: Callable[..., asyncio.Protocol] = config.http_protocol_class
    make_http = partial(http, config=config, server_state=Server(config).server_state)
    servers = []
    try:
        for listening, tls in listeners:
            accept = partial(ServerConnection, make_http, connections, Deadlines(), has_tls=tls is not None)
            servers.append(await loop.create_server(accept, sock=listening.dup(), ssl=tls, backlog=BACKLOG))
        if started:
            started.set()
        await loop.create_future()
    finally:
        for server in servers:
            server.close()
        for connection in list(connections):
            connection.abort()
        await asyncio.sleep(0)  # Requests that were about to start do so, and can be cancelled.
        for request in requests:
            request.cancel()
        await asyncio.gather(*requests, return_exceptions=True)


async def _run_request(
    app: ASGIApp, requests: set[asyncio.Task[Any]], scope: Scope, receive: Receive, send: Send
) -> None:
    """Whatever the application raises is logged and closes the connection, so that no client is left waiting."""
    connection: ServerConnection = scope["state"]["connection"]
    task = cast("asyncio.Task[Any]", asyncio.current_task())
    requests.add(task)
    try:
        await app(scope, connection.begin_request(scope, receive), send)
    except (Exception, asyncio.CancelledError):
        if not task.cancelling():  # Otherwise the server is stopping.
            log.exception("%s %r failed", scope["method"], scope["path"])
        connection.abort()
    finally:
        requests.discard(task)
        scope["state"].clear()  # uvicorn keeps the scope until the next request.


class ServerConnection(asyncio.Protocol):
    """A request finds its connection in `scope["state"]["connection"]`."""

    transport: asyncio.Transport
    _protocol: asyncio.Protocol  # uvicorn's, until the connection is taken over or closed.

    def __init__(
        self,
        make_http: Callable[..., asyncio.Protocol],
        connections: set["ServerConnection"],
        deadlines: Deadlines,
        *,
        has_tls: bool,
    ) -> None:
        self.deadlines = deadlines  # For the application, and shared with the listener's other connections.
        self.has_tls = has_tls
        self.peer: Any = None  # For the application: who the client certificate names, worked out once.
        self.write_paused = False
        self._make_http = make_http
        self._connections = connections
        self._header_room = HEADER_BYTES  # How much more may arrive before the application must see some of it.

    def begin_request(self, scope: Scope, receive: Receive) -> Receive:
        """uvicorn would buffer headers without end. A body does not count towards their limit."""
        self._first_request.cancel()
        headers = dict(scope["headers"])
        length = b"" if b"upgrade" in headers else headers.get(b"content-length", b"")  # An upgrade has no body.
        self._header_room = HEADER_BYTES + int(length.strip().lstrip(b"0") or 0)
        if b"transfer-encoding" not in headers:
            return receive

        async def receive_chunk() -> Message:
            message = await receive()
            self._header_room = HEADER_BYTES
            return message

        return receive_chunk

    def cork(self) -> None:
        """Hold writes until `uncork`. uvicorn writes headers and body apart, which would be two TLS records."""
        self._http_transport.held = []

    def uncork(self) -> None:
        self._http_transport.flush()

    def take_over(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """The bytes of a connection that is switching protocols. The caller answers the request, and closes."""
        if self.transport.is_closing():
            raise ConnectionResetError("the connection is closed")
        reader = asyncio.StreamReader()
        self._replace_protocol(protocol := asyncio.StreamReaderProtocol(reader))
        protocol.connection_made(self.transport)
        if self.write_paused:
            protocol.pause_writing()
        self.transport.resume_reading()
        return reader, asyncio.StreamWriter(self.transport, protocol, reader, asyncio.get_running_loop())

    def abort(self) -> None:
        """Close without finishing the response, which tells the client that it is incomplete."""
        self.transport.abort()
        self._replace_protocol(asyncio.Protocol())

    def _replace_protocol(self, protocol: asyncio.Protocol) -> None:
        """To uvicorn the client has now left, so it expects no response."""
        self._http_transport.attached = False
        previous, self._protocol = self._protocol, protocol
        previous.connection_lost(None)

    # asyncio calls these.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.certificate: dict[str, Any] | None = transport.get_extra_info("peercert")  # Verified, if there is one.
        self._connections.add(self)
        self._first_request = asyncio.get_running_loop().call_later(FIRST_REQUEST_SECONDS, self.abort)
        self._http_transport = _HttpTransport(self.transport)
        self._protocol = self._make_http(app_state={"connection": self})
        self._protocol.connection_made(cast(asyncio.Transport, self._http_transport))

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.discard(self)
        self._first_request.cancel()
        self._replace_protocol(asyncio.Protocol())

    def data_received(self, data: bytes) -> None:
        if self._http_transport.attached and self._header_room < 0:
            self._http_transport.write(HEADERS_TOO_LARGE)
            self.transport.close()
            return
        self._header_room -= len(data)
        self._protocol.data_received(data)

    def eof_received(self) -> bool | None:
        return self._protocol.eof_received()

    def pause_writing(self) -> None:
        self.write_paused = True
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self.write_paused = False
        self._protocol.resume_writing()


class _HttpTransport:
    """The transport as uvicorn sees it. Once detached, uvicorn can neither write to the socket nor close it."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self.attached = True
        self.held: list[bytes] | None = None
        self.is_closing = transport.is_closing
        self._transport = transport

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self.held is not None:
            self.held.append(data)
        elif self.attached and not self.is_closing():
            self._transport.write(data)

    def flush(self) -> None:
        held, self.held = self.held, None
        if held:
            self.write(b"".join(held))

    def close(self) -> None:
        if self.attached:
            self.flush()
            self._transport.close()
