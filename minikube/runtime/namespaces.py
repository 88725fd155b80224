"""Work inside another network namespace, from a process that stays in its own.

A namespace belongs to a thread, and a socket or child process belongs for life to the namespace of the thread
that made it. So one thread is kept for entering them. It never goes back, because without root it could not: the
machine's own namespace is not ours to enter.
"""

import asyncio
import os
import socket
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from minikube.runtime import linux

T = TypeVar("T")
Address = tuple[str, int]

CONNECT_SECONDS = 5

_netns_thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="netns")


async def call_in(netns: str, function: Callable[[], T], threads: ThreadPoolExecutor = _netns_thread) -> T:
    """Call a blocking function in the namespace at this path. /proc/sys/net is that namespace's there.

    For slow work, pass threads that are used for nothing else.
    """

    def enter_and_call() -> T:
        linux.setns(fd, linux.CLONE_NEWNET)
        return function()

    fd = os.open(netns, os.O_RDONLY)
    future = threads.submit(enter_and_call)
    future.add_done_callback(lambda _: os.close(fd))
    return await asyncio.wrap_future(future)


async def socket_in(
    netns: str | None, family: int = socket.AF_INET, kind: int = socket.SOCK_STREAM, protocol: int = 0
) -> socket.socket:
    """A non-blocking socket of that namespace, or with None of the machine's."""
    make = partial(socket.socket, family, kind | socket.SOCK_NONBLOCK, protocol)
    return await call_in(netns, make) if netns else make()


def family_of(address: Address) -> int:
    return socket.AF_INET6 if ":" in address[0] else socket.AF_INET


async def connect(
    address: Address,
    kind: int = socket.SOCK_STREAM,
    *,
    netns: str | None = None,
    source: str = "",
    seconds: float | None = CONNECT_SECONDS,
    ttl: int = 0,
) -> socket.socket:
    """Raises OSError, of which TimeoutError is one."""
    connection = await socket_in(netns, family_of(address), kind)
    try:
        if ttl:
            connection.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, ttl)
        if source:
            connection.setsockopt(socket.IPPROTO_IP, socket.IP_BIND_ADDRESS_NO_PORT, 1)
            connection.bind((source, 0))
        async with asyncio.timeout(seconds):
            await asyncio.get_running_loop().sock_connect(connection, address)
    except BaseException:
        connection.close()
        raise
    return connection


async def spawn_in(netns: str, argv: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """Start a program there. The options are those of `subprocess.Popen`."""
    return await call_in(netns, lambda: subprocess.Popen(argv, **options))


async def run_in(netns: str, argv: Sequence[str], stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    """Run a program there to its end, and capture what it prints. The caller checks `returncode`."""
    process = await spawn_in(netns, argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    stdout, stderr = await asyncio.to_thread(process.communicate, stdin)
    return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)
