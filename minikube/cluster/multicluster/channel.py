"""How linked daemons talk: a JSON line to the other's Unix socket, which only their user can open.

The answer is a stream of exports, or the descriptor of a socket that is connected inside the other cluster. No packet
is routed between the two, so their ranges may be the same, and neither needs any privilege over the other.
"""

import asyncio
import json
import socket
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from minikube.api.resource import Object
from minikube.cluster.sockets import listen_unix

LONGEST_LINE = 256 << 20


async def serve(path: Path, answer: Callable[[Object, socket.socket], Awaitable[None]]) -> None:
    async def handle(connection: socket.socket) -> None:
        with connection, suppress(OSError):  # The caller has gone, or is refused. It sees the socket close.
            await readable(connection)
            if request := connection.recv(4096):  # It is short and was sent in one call, so it arrives whole.
                await answer(json.loads(request), connection)

    with listen_unix(path) as listener:
        listener.setblocking(False)
        async with asyncio.TaskGroup() as tasks:
            while True:
                await readable(listener)
                with suppress(BlockingIOError):
                    connection, _ = listener.accept()
                    connection.setblocking(False)
                    tasks.create_task(handle(connection))


async def send_line(connection: socket.socket, message: object) -> None:
    await asyncio.get_running_loop().sock_sendall(connection, json.dumps(message).encode() + b"\n")


def send_socket(connection: socket.socket, passed: socket.socket) -> None:
    socket.send_fds(connection, [b"\n"], [passed.fileno()])


async def ask_for_lines(path: Path, request: Object) -> AsyncGenerator[Any, None]:
    reader, writer = await asyncio.open_unix_connection(path, limit=LONGEST_LINE)
    with closing(writer):
        writer.write(json.dumps(request).encode())
        while (line := await reader.readline()).endswith(b"\n"):
            yield json.loads(line)


async def ask_for_socket(path: Path, request: Object) -> socket.socket:
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as connection:
        connection.connect(str(path))
        connection.sendall(json.dumps(request).encode())
        await readable(connection)
        _, descriptors, _, _ = socket.recv_fds(connection, 1, 1)
    if not descriptors:
        raise ConnectionRefusedError
    passed = socket.socket(fileno=descriptors[0])
    passed.set_inheritable(False)
    passed.setblocking(False)
    return passed


async def readable(connection: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor := connection.fileno(), ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)
