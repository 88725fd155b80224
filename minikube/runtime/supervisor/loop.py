"""An event loop of callbacks, and non-blocking connections on it."""

import os
import select
import sys
import time
from collections.abc import Callable

from minikube.runtime import wire

Callback = Callable[[], object]

_FULL_BYTES = 256 * 1024
# Both answers to a probe that passes. Right after a fork, pickling would fault on dozens of pages.
_OPENED, _SUCCEEDED = wire.encode(wire.Opened(None)), wire.encode(wire.Ended(0))


def nothing(*_: object) -> None:
    pass


class EventLoop:
    def __init__(self) -> None:
        self._epoll = select.epoll()
        self._callbacks: dict[int, dict[int, Callback]] = {}  # By descriptor, then by event.
        self._timers: dict[Callback, float] = {}

    def call_later(self, seconds: float, callback: Callback) -> None:
        """Unless that callback is already waiting."""
        self._timers.setdefault(callback, time.monotonic() + seconds)

    def cancel(self, callback: Callback) -> None:
        self._timers.pop(callback, None)

    def on_readable(self, fd: int, callback: Callback | None) -> None:
        self._set(fd, select.EPOLLIN, callback)

    def on_writable(self, fd: int, callback: Callback | None) -> None:
        self._set(fd, select.EPOLLOUT, callback)

    def on_hangup(self, fd: int, callback: Callback | None) -> None:
        self._set(fd, select.EPOLLRDHUP, callback)

    def close(self, fd: int) -> None:
        if self._callbacks.pop(fd, None):
            self._epoll.unregister(fd)
        os.close(fd)

    def _set(self, fd: int, event: int, callback: Callback | None) -> None:
        known = fd in self._callbacks
        callbacks = self._callbacks.pop(fd, {})
        callbacks.pop(event, None)
        if callback:
            callbacks[event] = callback
        if callbacks:
            self._callbacks[fd] = callbacks
            (self._epoll.modify if known else self._epoll.register)(fd, sum(callbacks))
        elif known:
            self._epoll.unregister(fd)

    def run(self) -> None:
        while True:
            # One at a time: a callback may close a descriptor, and the next event may be for a new one of that number.
            for fd, events in self._epoll.poll(self._run_timers(), maxevents=1):
                broken = events & (select.EPOLLHUP | select.EPOLLERR)
                callbacks = self._callbacks[fd]
                for event in (select.EPOLLOUT, select.EPOLLIN, select.EPOLLRDHUP):
                    if event in callbacks and (broken or events & event):
                        _call(callbacks[event])
                        break

    def _run_timers(self) -> float | None:
        """Returns the seconds until the next one."""
        while self._timers:
            first = min(self._timers, key=self._timers.__getitem__)
            if (left := self._timers[first] - time.monotonic()) > 0:
                return left
            del self._timers[first]
            _call(first)
        return None


def _call(callback: Callback) -> None:
    try:
        callback()
    except Exception:  # One pod's failure must not end the node.
        sys.excepthook(*sys.exc_info())  # The module traceback would add to every supervisor's memory.


class BufferedOutput:
    """Writes to a descriptor that it owns, keeping what does not fit yet. Once the reader has gone it discards."""

    def __init__(self, loop: EventLoop, fd: int) -> None:
        os.set_blocking(fd, False)
        self._loop, self._fd = loop, fd
        self._closing = False
        self.pending = bytearray()
        self.on_drained: Callback = nothing

    @property
    def full(self) -> bool:
        return len(self.pending) > _FULL_BYTES

    def write(self, data: bytes) -> None:
        if not self._closing:
            self.pending += data
            self._flush()

    def close(self) -> None:
        """After what is pending."""
        if not self._closing:
            self._closing = True
            self._flush()

    def abort(self) -> None:
        if self.pending or not self._closing:
            self.pending.clear()
            self._closing = True
            self._flush()

    def _flush(self) -> None:
        try:
            del self.pending[: os.write(self._fd, self.pending) if self.pending else 0]
        except BlockingIOError:
            pass
        except OSError:
            self.pending.clear()
        self._loop.on_writable(self._fd, self._flush if self.pending else None)
        if not self.pending:
            if self._closing:
                self._loop.close(self._fd)
            self.on_drained()


class Peer:
    """One connection from the daemon."""

    def __init__(self, loop: EventLoop, fd: int) -> None:
        self._loop, self._fd = loop, fd
        self._received = bytearray()
        self.output = BufferedOutput(loop, os.dup(self._fd))
        self.closed = False
        self.on_message: Callable[[object], None] = nothing
        self.on_closed: Callback = nothing
        self.listen(True)

    def send(self, message: object) -> None:
        match message:
            case wire.Opened(None):
                self.output.write(_OPENED)
            case wire.Ended(0):
                self.output.write(_SUCCEEDED)
            case _:
                self.output.write(wire.encode(message))

    def listen(self, listening: bool) -> None:
        if not self.closed:
            self._loop.on_readable(self._fd, self._receive if listening else None)
            self._loop.on_hangup(self._fd, None if listening else self.close)

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._loop.close(self._fd)
            self.output.close()
            self.on_closed()
            self.on_message = self.on_closed = self.output.on_drained = nothing  # They refer back to this peer.

    def _receive(self) -> None:
        try:
            data = os.read(self._fd, 65536)
        except ConnectionError:
            data = b""
        if not data:
            self.close()
        self._received += data
        while not self.closed and len(self._received) >= wire.HEADER_BYTES:
            end = wire.HEADER_BYTES + int.from_bytes(self._received[: wire.HEADER_BYTES])
            if len(self._received) < end:
                break
            body = self._received[wire.HEADER_BYTES : end]
            del self._received[:end]
            self.on_message(wire.decode(body))
