"""A client's connection to the Ingress. It is all callbacks: a request on a pooled connection costs no task."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import cast

import httptools

from minikube.network.ingress import messages
from minikube.network.ingress.certificates import server_name
from minikube.network.ingress.errors import HttpError
from minikube.network.ingress.exchange import Exchange
from minikube.network.ingress.messages import MAX_HEAD_BYTES, ClientInfo, Headers, HostAlias, ProxiedRequest
from minikube.network.ingress.router import Router
from minikube.network.ingress.upstream import UpstreamPool

IDLE_SECONDS = 60
LINGER_SECONDS, MAX_LINGER_SECONDS = 5, 30  # For silence, and in all.
# A client that has left looks like one that half-closed, until a write to it fails. These limit what they can hold.
HALF_CLOSED_SECONDS, MAX_HALF_CLOSED = 60, 256


class ClientConnections:
    """Those of one server."""

    def __init__(self) -> None:
        self.open: set[ClientConnection] = set()
        self.half_closed: dict[ClientConnection, None] = {}  # The one that has been silent for longest is first.

    def abort(self) -> None:
        for connection in list(self.open):
            connection.transport.abort()


class ClientConnection(asyncio.Protocol):
    """The methods named on_* are the parser's callbacks."""

    origin: ClientInfo
    transport: asyncio.Transport

    def __init__(
        self,
        router: Router,
        pool: UpstreamPool,
        connections: ClientConnections,
        alias: HostAlias | None = None,
        origin: ClientInfo | None = None,
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._alias = alias
        self._given_origin = origin  # In place of what the socket says.
        self._router = router
        self._pool = pool
        self._connections = connections
        self._parser = httptools.HttpRequestParser(self)
        self._target = b""
        self._headers: Headers = []
        self._unparsed = 0  # Bytes since the parser last made progress.
        self._exchanges: deque[Exchange] = deque()  # Only the first is under way.
        self._receiving: Exchange | None = None
        self._head_to_repeat = b""
        self._after_upgrade: bytes | None = None  # Held back until the endpoint agrees.
        self._timer: asyncio.TimerHandle | None = None
        self._busy = self._ending = self._half_closed = False
        self._linger_until = 0.0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        address = (transport.get_extra_info("peername") or ("",))[0]
        tls = transport.get_extra_info("ssl_object")
        scheme = self._alias.scheme if self._alias else b"https" if tls else b"http"
        self.origin = self._given_origin or ClientInfo(address.encode(), scheme, server_name(tls))
        self._connections.open.add(self)
        self._close_after(IDLE_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.open.discard(self)
        self._abort()
        self._close_after(None)
        del self._parser  # It refers back to this.

    def eof_received(self) -> bool:
        """Whether to stay open: a client that has sent its whole request may still be reading."""
        self._half_closed = bool(self._exchanges) and not self._receiving
        if self._half_closed:
            self._wait_half_closed()
            self.update_flow_control()
            if len(self._connections.half_closed) > MAX_HALF_CLOSED:
                next(iter(self._connections.half_closed))._give_up()
        return self._half_closed

    def pause_writing(self) -> None:
        self._busy = True
        self.update_flow_control()

    def resume_writing(self) -> None:
        self._busy = False
        self.update_flow_control()

    def data_received(self, data: bytes) -> None:
        if self._ending:
            if self._loop.time() < self._linger_until:
                self._close_after(LINGER_SECONDS)
            return
        if self._after_upgrade is not None:
            self._after_upgrade += data
        else:
            self._parse(data)
        self.update_flow_control()

    def _parse(self, data: bytes) -> None:
        self._unparsed += len(data)
        while data:
            try:
                self._parser.feed_data(data)
                data = b""
            except httptools.HttpParserUpgrade as upgrade:
                data = self._upgrading(data[upgrade.args[0] :])
            except httptools.HttpParserError as error:
                cause = error.__context__
                self.refuse(cause if isinstance(cause, HttpError) else HttpError(400, "the request is not valid HTTP"))
                return
        if self._unparsed > MAX_HEAD_BYTES:
            self.refuse(HttpError(431, f"the request's head is over {MAX_HEAD_BYTES} bytes"))

    def _upgrading(self, rest: bytes) -> bytes:
        """What is left to parse."""
        head, self._head_to_repeat = self._head_to_repeat, b""
        if not head:
            self._after_upgrade = rest
            return b""
        self._parser = httptools.HttpRequestParser(self)
        return head + rest

    def on_message_begin(self) -> None:
        self._target, self._headers = b"", []

    def on_url(self, piece: bytes) -> None:
        self._target += piece

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name, value))

    def on_headers_complete(self) -> None:
        request = ProxiedRequest(self._parser, self._target, self._headers, self._alias)
        self._headers, self._unparsed = [], 0
        if self._ending:
            return
        if request.upgrade and (request.has_body or b"h2c" in request.values[b"upgrade"].lower()):
            # We decline, since HTTP/2 would bypass the routing. The parser has stopped, so it gets the head again.
            lines = request.lines(without={b"upgrade"})
            self._head_to_repeat = b"%b %b HTTP/1.1\r\n%b\r\n" % (request.method, self._target, b"".join(lines))
            return
        self._exchanges.append(exchange := Exchange(request, self, self._pool))
        self._receiving = exchange
        if len(self._exchanges) == 1:
            self._close_after(None)
            exchange.start(self._router)

    def on_body(self, data: bytes) -> None:
        self._unparsed = 0
        if exchange := self._receiving:
            exchange.send_body(data)

    def on_message_complete(self) -> None:
        exchange, self._receiving = self._receiving, None
        if exchange:
            exchange.request_complete = True
            if exchange.request.chunked:
                exchange.send(messages.LAST_CHUNK)

    def write(self, data: bytes) -> None:
        if data and not self.transport.is_closing():
            self.transport.write(data)
            if self._half_closed and not self._ending:
                self._wait_half_closed()

    def update_flow_control(self) -> None:
        current = self._exchanges[0] if self._exchanges else None
        if current and current.response.switched and self._after_upgrade:
            held, self._after_upgrade = self._after_upgrade, b""
            current.send(held)
        if not self._half_closed:
            full = len(self._exchanges) > 1 or bool(self._after_upgrade) or (current is not None and current.is_full)
            _set_reading(self.transport, self._ending or not full)
        elif current and current.response.switched and current.upstream:
            current.upstream.write_eof()
        if current and current.upstream:
            _set_reading(current.upstream.transport, not self._busy)

    def finish(self, *, keep_alive: bool) -> None:
        self._exchanges.popleft()
        if not keep_alive or (self._half_closed and not self._exchanges):
            self._end()
        elif self._exchanges:
            self._exchanges[0].start(self._router)
            self.update_flow_control()
        else:
            self._close_after(IDLE_SECONDS)
            self.update_flow_control()

    def refuse(self, error: HttpError) -> None:
        current = self._exchanges[0] if self._exchanges else None
        if not self._ending and not (current and current.response.started):
            self.write(messages.error_response(error, with_body=current is None or current.request.method != b"HEAD"))
        self._end()

    def _end(self) -> None:
        """Closing on unread input would reset the connection, and the client might lose our answer."""
        if self._ending:
            return
        self._abort()
        self.update_flow_control()
        if self.transport.is_closing() or self._half_closed:
            self.transport.close()
            return
        with suppress(OSError):  # The client has reset the connection.
            self.transport.write_eof()
        self._linger_until = self._loop.time() + MAX_LINGER_SECONDS - LINGER_SECONDS
        self._close_after(LINGER_SECONDS)

    def _wait_half_closed(self) -> None:
        self._connections.half_closed.pop(self, None)
        self._connections.half_closed[self] = None
        self._close_after(None)
        self._timer = self._loop.call_later(HALF_CLOSED_SECONDS, self._give_up)

    def _give_up(self) -> None:
        self.refuse(HttpError(504, "the endpoint is slow, and the client has closed its half of the connection"))

    def _abort(self) -> None:
        self._ending, self._receiving = True, None
        self._connections.half_closed.pop(self, None)
        while self._exchanges:
            self._exchanges.pop().abort()

    def _close_after(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None if seconds is None else self._loop.call_later(seconds, self.transport.close)


def _set_reading(transport: asyncio.Transport, wanted: bool) -> None:
    if not transport.is_closing():
        transport.resume_reading() if wanted else transport.pause_reading()
