"""Just enough of netlink(7), the kernel's protocol for configuring networks.

pyroute2 speaks all of it, but importing it takes 0.18 s and 13 MB, and running `ip` takes a process for each pod.
The kernel carries out a request inside send(), so its errors are already waiting when that returns, and
no reply means success. It may hold the caller for tens of milliseconds, hence the threads.
"""

import os
import socket
import struct
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from minikube.runtime.namespaces import call_in

T = TypeVar("T")

ROUTE, NETFILTER = 0, 12
REQUEST, REPLACE, EXCLUSIVE, CREATE, DUMP = 0x1, 0x100, 0x200, 0x400, 0x300
ERROR, DONE = 2, 3
NESTED, TYPE_BITS = 0x8000, 0x3FFF
HEADER, ATTRIBUTE = struct.Struct("IHHII"), struct.Struct("HH")

_threads = ThreadPoolExecutor(max_workers=16, thread_name_prefix="netlink")


def message(kind: int, flags: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return HEADER.pack(HEADER.size + len(body), kind, REQUEST | flags, 0, 0) + body


def attribute(kind: int, value: bytes | str | int) -> bytes:
    if isinstance(value, str):
        value = value.encode() + b"\0"
    elif isinstance(value, int):
        value = struct.pack("I", value)
    return ATTRIBUTE.pack(ATTRIBUTE.size + len(value), kind) + value + bytes(-len(value) % 4)


def nested(kind: int, *children: bytes) -> bytes:
    return attribute(kind | NESTED, b"".join(children))


def attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    offset = 0
    while offset < len(data):
        length, kind = ATTRIBUTE.unpack_from(data, offset)
        yield kind & TYPE_BITS, data[offset + ATTRIBUTE.size : offset + length]
        offset += length + -length % 4


def fields(data: bytes) -> dict[int, bytes]:
    return dict(attributes(data))


async def send(netns: str, protocol: int, messages: Iterable[bytes], *, tolerate: Iterable[int] = ()) -> None:
    """Have the kernel carry out each message. Raises OSError for the first errno that is not tolerated."""

    def exchange(channel: socket.socket) -> None:
        channel.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, len(data))
        channel.send(data)
        with suppress(BlockingIOError):
            while True:
                for _, body in _receive(channel):
                    _check(body, tolerate)

    if data := b"".join(messages):
        await _on_thread(netns, protocol, exchange)


async def dump(netns: str, protocol: int, request: bytes, parse: Callable[[bytes], Iterable[T]]) -> list[T]:
    """Ask for a list, and gather what `parse` finds in each message of the answer."""
    return await _on_thread(netns, protocol, lambda channel: _dump(channel, request, parse))


def dump_here(protocol: int, request: bytes, parse: Callable[[bytes], Iterable[T]]) -> list[T]:
    """As `dump`, in this thread's own namespace, which takes no privilege."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol) as channel:
        return _dump(channel, request, parse)


def _dump(channel: socket.socket, request: bytes, parse: Callable[[bytes], Iterable[T]]) -> list[T]:
    channel.setblocking(True)
    channel.send(request)
    found: list[T] = []
    while True:
        for kind, body in _receive(channel):
            if kind in (ERROR, DONE):
                _check(body)
                return found
            found += parse(body)


async def _on_thread(netns: str, protocol: int, exchange: Callable[[socket.socket], T]) -> T:
    def run() -> T:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, protocol) as channel:
            return exchange(channel)

    return await call_in(netns, run, _threads)


def _receive(channel: socket.socket) -> Iterator[tuple[int, bytes]]:
    data, offset = channel.recv(1 << 17), 0
    while offset < len(data):
        length, kind, *_ = HEADER.unpack_from(data, offset)
        yield kind, data[offset + HEADER.size : offset + length]
        offset += length + -length % 4


def _check(body: bytes, tolerate: Iterable[int] = ()) -> None:
    code = -struct.unpack_from("i", body)[0]
    if code and code not in tolerate:
        raise OSError(code, os.strerror(code))
