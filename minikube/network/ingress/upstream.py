"""Connections to endpoints, kept for a moment between requests.

With response.py, this is an HTTP client of its own. CPU to send a GET and read a 600-byte answer on a kept-alive
connection, under uvloop: 27 us, against 378 us for httpx 0.29's transport. client/http1.py does not fit either: it
sends a request's body whole, and a proxy must stream both ways at once.
"""

import asyncio
from typing import Protocol, cast

from minikube.runtime import namespaces
from minikube.runtime.namespaces import Address

# Shorter than any common server's own limit, so that no request is sent to a connection that is closing.
IDLE_SECONDS = 1.5


class UpstreamHandler(Protocol):
    def upstream_sent(self, data: bytes) -> None: ...

    def upstream_closed(self, *, cleanly: bool) -> None: ...

    def upstream_busy(self) -> None:
        """`UpstreamConnection.busy` has changed."""


class UpstreamConnection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, address: Address) -> None:
        self.address = address
        self.handler: UpstreamHandler | None = None
        self.busy = False
        self.idle_since = 0.0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self.handler:
            self.handler.upstream_sent(data)
        else:
            self.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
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


class UpstreamPool:
    def __init__(self, gateway: str, source: str) -> None:
        self._gateway = gateway
        self.source = source
        self._loop = asyncio.get_running_loop()
        self._idle: dict[Address, list[UpstreamConnection]] = {}  # The most recently used last.
        self._cleanup: asyncio.TimerHandle | None = None

    def take(self, address: Address) -> UpstreamConnection | None:
        idle = self._idle.get(address)
        while idle:
            if not (upstream := idle.pop()).transport.is_closing():
                return upstream
        return None

    async def connect(self, address: Address) -> UpstreamConnection:
        connection = await namespaces.connect(address, netns=self._gateway, source=self.source)
        return (await self._loop.create_connection(lambda: UpstreamConnection(address), sock=connection))[1]

    def release(self, upstream: UpstreamConnection) -> None:
        upstream.idle_since = self._loop.time()
        upstream.transport.resume_reading()
        self._idle.setdefault(upstream.address, []).append(upstream)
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
