"""Connections to endpoints, kept for a moment between requests.

With response.py, this is an HTTP client of its own. CPU to send a GET and read a 600-byte answer on a kept-alive
connection, under uvloop: 27 us, against 378 us for httpx 0.29's transport. client/http1.py does not fit either: it
sends a request's body whole, and a proxy must stream both ways at once.
"""

import asyncio
import os
import socket
import ssl
from contextlib import suppress
from typing import Protocol, cast

from minikube.client.http1 import READ_BYTES, unverified_tls
from minikube.network.ingress.pacing import PacedLayer
from minikube.network.ingress.resolver import HostResolver
from minikube.runtime import namespaces
from minikube.runtime.namespaces import Address

# Shorter than any common server's own limit, so that no request is sent to a connection that is closing.
IDLE_SECONDS = 1.5
HANDSHAKE_SECONDS = 10
MAX_ADDRESSES = 3  # That are tried for one name.


class UpstreamHandler(Protocol):
    def upstream_sent(self, data: bytes) -> None: ...

    def upstream_closed(self, *, cleanly: bool) -> None: ...

    def upstream_busy(self) -> None:
        """`UpstreamConnection.busy` has changed."""


class UpstreamConnection(asyncio.Protocol):
    transport: asyncio.Transport
    is_tls = False

    def __init__(self, address: Address) -> None:
        self.address = address
        self.handler: UpstreamHandler | None = None
        self.busy = False
        self.idle_since = 0.0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._descriptor: int = transport.get_extra_info("socket").fileno()

    def write(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)

    def write_eof(self) -> None:
        if not self.transport.is_closing():
            with suppress(OSError):  # The endpoint has reset the connection.
                self.transport.write_eof()

    def data_received(self, data: bytes) -> None:
        if self.handler:
            self.handler.upstream_sent(data)
        else:
            self.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        # An endpoint that refuses an upload resets the connection. Our write fails, with its answer still unread.
        with suppress(OSError):
            while exc and self.handler and (data := os.read(self._descriptor, READ_BYTES)):
                self.data_received(data)
        if self.handler:
            self.handler.upstream_closed(cleanly=exc is None)

    def pause_writing(self) -> None:
        self._set_busy(True)

    def resume_writing(self) -> None:
        self._set_busy(False)

    def _set_busy(self, busy: bool) -> None:
        self.busy = busy
        if self.handler:
            self.handler.upstream_busy()


class TlsUpstreamConnection(UpstreamConnection):
    """The event loop's own TLS would drop an answer that is unread when a write fails. No certificate is checked."""

    is_tls = True

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._established: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        name = address[0].removesuffix(".")
        self._tls = unverified_tls().wrap_bio(self._incoming, self._outgoing, server_hostname=name)

    async def handshake(self) -> None:
        """Raises OSError."""
        try:
            self.data_received(b"")
            if not await asyncio.wait_for(self._established, HANDSHAKE_SECONDS):
                raise ssl.SSLError
        except BaseException:
            self.transport.abort()
            raise

    def write(self, data: bytes) -> None:
        try:
            self._tls.write(data)
        except ssl.SSLError:
            self.transport.abort()
        self._flush()

    def data_received(self, data: bytes) -> None:
        self._incoming.write(data)
        try:
            if not self._established.done():
                self._tls.do_handshake()
                self._established.set_result(True)
            while plain := self._tls.read(READ_BYTES):
                super().data_received(plain)
            self.transport.abort()  # The endpoint has ended the session.
        except ssl.SSLWantReadError:
            self._flush()
        except ssl.SSLError:
            if handler := self.handler:
                handler.upstream_closed(cleanly=False)
            self.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if not self._established.done():
            self._established.set_result(False)

    def _flush(self) -> None:
        if self._outgoing.pending:
            super().write(self._outgoing.read())


class UpstreamPool:
    def __init__(self, gateway: str, source: str, resolver: HostResolver | None = None) -> None:
        self._resolver = resolver  # Without it, only addresses can be dialled.
        self._gateway = gateway
        self.source = source
        self._loop = asyncio.get_running_loop()
        self._idle: dict[tuple[Address, bool], list[UpstreamConnection]] = {}  # By TLS too. The latest last.
        self._cleanup: asyncio.TimerHandle | None = None

    def take(self, address: Address, tls: bool) -> UpstreamConnection | None:
        idle = self._idle.get((address, tls))
        while idle:
            if (upstream := idle.pop()).transport.is_reading():
                return upstream
            upstream.transport.abort()
        return None

    async def connect(self, address: Address, tls: bool) -> UpstreamConnection:
        """Raises OSError."""
        upstream = (TlsUpstreamConnection if tls else UpstreamConnection)(address)
        paced = PacedLayer(upstream, reads_to_reset=True)
        await self._loop.create_connection(lambda: paced, sock=await self.dial(address))
        if isinstance(upstream, TlsUpstreamConnection):
            await upstream.handshake()
        return upstream

    async def dial(self, address: Address) -> socket.socket:
        """From the cluster's network. The host may be a name. Raises OSError."""
        host, port = address
        *others, last = (await self._resolver.addresses(host))[:MAX_ADDRESSES] if self._resolver else [host]
        for each in others:
            with suppress(OSError):
                return await namespaces.connect((each, port), netns=self._gateway, source=self.source)
        return await namespaces.connect((last, port), netns=self._gateway, source=self.source)

    def release(self, upstream: UpstreamConnection) -> None:
        upstream.idle_since = self._loop.time()
        upstream.transport.resume_reading()
        self._idle.setdefault((upstream.address, upstream.is_tls), []).append(upstream)
        self._cleanup = self._cleanup or self._loop.call_later(IDLE_SECONDS / 2, self._close_unused)

    def close(self) -> None:
        if self._cleanup:
            self._cleanup.cancel()
        while self._idle:
            for upstream in self._idle.popitem()[1]:
                upstream.transport.close()

    def _close_unused(self) -> None:
        stale = self._loop.time() - IDLE_SECONDS / 2
        for idle in self._idle.values():
            while idle and idle[0].idle_since <= stale:
                idle.pop(0).transport.close()
        self._idle = {address: idle for address, idle in self._idle.items() if idle}
        self._cleanup = self._loop.call_later(IDLE_SECONDS / 2, self._close_unused) if self._idle else None
