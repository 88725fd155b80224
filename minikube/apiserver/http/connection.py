"""uvicorn's HTTP connection, with what ASGI does not offer: who is calling, the raw stream, a reply in one write."""

import asyncio
import re
from collections.abc import Iterable
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from minikube.apiserver.auth import ADMIN, User, user_of_certificate
from minikube.apiserver.limits import HEADER_BYTES, STALL_SECONDS

PROXY_PATH = re.compile(rb"/api/v1/namespaces/[^/?]+/(pods|services)/[^/?]+/proxy([/?]|$)")


class Connection(HttpToolsProtocol):
    """Each request finds its connection in `scope["state"]["connection"]`."""

    peer: User | None = None
    _head_bytes: int | None = 0  # How much has arrived since the last request ended; None within a body.

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.app_state["connection"] = self
        self._first_request = self.loop.call_later(STALL_SECONDS, transport.abort)
        if transport.get_extra_info("sslcontext") is None:
            self.peer = ADMIN
        elif certificate := transport.get_extra_info("peercert"):
            self.peer = user_of_certificate(certificate)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._unset_keepalive_if_required()
        self._first_request.cancel()
        self.app_state.clear()  # It refers back to this connection, which would wait for the cycle collector.

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            if self._head_bytes > HEADER_BYTES:
                self.send_400_response(f"the request's headers are larger than {HEADER_BYTES} bytes")
                return
            self._head_bytes += len(data)
        super().data_received(data)

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._first_request.cancel()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def answer_at_once(self, scope: object, code: int, headers: Iterable[tuple[bytes, bytes]], body: bytes) -> bool:
        """Send a whole reply as one TLS record, where ASGI makes two. False if the case is not the plain one."""
        cycle = self.cycle
        if cycle is None or cycle.scope is not scope or cycle.scope["method"] == "HEAD":
            return False
        if cycle.disconnected or not cycle.keep_alive or self.flow.write_paused:
            return False
        lines = [b"%s: %s\r\n" % header for header in headers]
        self.transport.write(b"".join([STATUS_LINE[code], *lines, b"\r\n", body]))
        cycle.response_started = cycle.response_complete = True
        self.on_response_complete()
        return True

    def take_over(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """The bytes of a connection that is switching protocols. The caller answers the request, and closes."""
        self.cycle.disconnected = True  # So that uvicorn expects no response.
        self.connections.discard(self)
        reader = asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(reader)
        self.transport.set_protocol(protocol)
        protocol.connection_made(self.transport)
        self.flow.resume_reading()
        return reader, asyncio.StreamWriter(self.transport, protocol, reader, self.loop)

    def linger(self, seconds: float) -> None:
        """How long the WebSocket that this connection became waits for the client to confirm its closing."""
        if not self.transport.is_closing():
            self.transport.get_protocol().close_timeout = seconds  # type: ignore[attr-defined]

    def _should_upgrade(self) -> bool:
        """A WebSocket through a proxy path is between the client and the pod."""
        return super()._should_upgrade() and not PROXY_PATH.match(self.url)

    def _unsupported_upgrade_warning(self) -> None:
        """Other upgrades reach the application as plain requests, and it may `take_over`."""
