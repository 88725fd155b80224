"""Keeps a busy proxy from holding the event loop, which it shares with the API.

The loop serves every readable socket before it looks at any again, so a thousand busy connections make each of its
iterations last 50 ms, and a new client of the API needs several. Here the proxy works for a slice of time, and what
arrives after that waits in line for the next iteration.
"""

import asyncio
from collections import deque
from functools import cache
from time import perf_counter
from typing import cast
from weakref import WeakKeyDictionary

from minikube.network.ingress.layer import Layer

SLICE_SECONDS = 0.001
FULL_BYTES = 16 * 1024  # A connection that waits with so much is not read any further.


class _Line:
    """While any connection waits, `_next_slice` is scheduled."""

    def __init__(self) -> None:
        self.seconds_left = SLICE_SECONDS
        self._waiting: deque[PacedLayer] = deque()

    def join(self, layer: "PacedLayer") -> None:
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self._next_slice)
        self._waiting.append(layer)

    def _next_slice(self) -> None:
        end = perf_counter() + SLICE_SECONDS
        try:
            while self._waiting:
                self._waiting.popleft().take_turn()
                if perf_counter() > end:
                    break
        finally:
            self.seconds_left = 0 if self._waiting else end - perf_counter()
            if self._waiting:
                asyncio.get_running_loop().call_soon(self._next_slice)


_lines: WeakKeyDictionary[asyncio.AbstractEventLoop, _Line] = WeakKeyDictionary()


@cache
def _keep_freed_buffers() -> None:
    """Large bodies that wait in line grow and shrink the heap all the time, and the page faults double their cost.

    Once a large block has been freed, glibc keeps twice its size for reuse: see M_MMAP_THRESHOLD in mallopt(3).
    """
    bytes(8 << 20)


class PacedLayer(Layer):
    def __init__(self, protocol: asyncio.Protocol, *, reads_to_reset: bool = False) -> None:
        """With `reads_to_reset`, the protocol gets what was waiting when the peer reset the connection."""
        super().__init__(protocol)
        self._reads_to_reset = reads_to_reset
        self._line = _lines.setdefault(asyncio.get_running_loop(), _Line())
        self._held = b""
        self._ended = False  # The peer has sent all that it will.
        self._paused = False  # By the protocol.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)
        self._protocol.connection_made(self)

    def data_received(self, data: bytes) -> None:
        if not self._held:
            if self._line.seconds_left > 0:
                began = perf_counter()
                self._protocol.data_received(data)
                self._line.seconds_left -= perf_counter() - began
                return
            self._line.join(self)
        self._held += data
        if len(self._held) >= FULL_BYTES:
            self._socket.pause_reading()
            _keep_freed_buffers()

    def eof_received(self) -> bool:
        """The protocol hears of it in its turn, and decides then whether to close."""
        if not self._held:
            self._line.join(self)
        self._ended = True
        return True

    def take_turn(self) -> None:
        if self._socket.is_closing():
            return
        held, self._held = self._held, b""
        try:
            if len(held) >= FULL_BYTES:
                self._read_on()
            if held:
                self._protocol.data_received(held)
            if self._ended and not self._socket.is_closing() and not self._protocol.eof_received():
                self._socket.close()
        except Exception:
            self._socket.abort()  # As the event loop does when a protocol fails.
            raise

    def connection_lost(self, exc: Exception | None) -> None:
        try:
            if exc and self._held and self._reads_to_reset:
                self._protocol.data_received(self._held)
        finally:
            self._held = b""
            self._protocol.connection_lost(exc)
            super().connection_lost(exc)

    def is_reading(self) -> bool:
        """Whether the protocol has heard all that has come, and more can."""
        return not (self._held or self._ended or self._paused or self._socket.is_closing())

    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._protocol.resume_writing()

    def pause_reading(self) -> None:
        self._paused = True
        self._socket.pause_reading()

    def resume_reading(self) -> None:
        if self._paused:
            self._paused = False
            self._read_on()

    def _read_on(self) -> None:
        if not self._paused and not self._ended and len(self._held) < FULL_BYTES:
            self._socket.resume_reading()
