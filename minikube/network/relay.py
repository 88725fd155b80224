"""Passing bytes between a client and a server that are in different namespaces."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import Any

from minikube.runtime.namespaces import Address

# Given the client's address, a socket connected to its server. OSError turns the client away.
Dial = Callable[[Address], Awaitable[socket.socket]]

IDLE_UDP_SECONDS = 60
MOST_UDP_CLIENTS, MOST_UNSENT = 256, 64


async def relay_streams(listener: socket.socket, dial: Dial) -> None:
    """Until cancelled, which also ends the connections and closes the listener."""

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError):
            client = writer.get_extra_info("peername") or ("", 0)
            server_reader, server_writer = await asyncio.open_connection(sock=await dial(client))
            with closing(server_writer):
                await asyncio.gather(_pump(reader, server_writer), _pump(server_reader, writer))

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.create_task(serve(reader, writer))

    async with asyncio.TaskGroup() as connections:
        with closing(await asyncio.start_server(accept, sock=listener, backlog=socket.SOMAXCONN)):
            await asyncio.Future()


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """One direction. Its end is passed on, and the other direction may go on without it."""
    with suppress(OSError):
        while (data := await reader.read(1 << 18)) and not writer.is_closing():
            writer.write(data)
            await writer.drain()
        if not writer.is_closing():
            writer.write_eof()
            return
    writer.close()


class _Datagrams(asyncio.DatagramProtocol):
    def __init__(self, received: Callable[[bytes, Any], None]) -> None:
        self._received = received

    def datagram_received(self, data: bytes, addr: Any) -> None:
        self._received(data, addr)


async def relay_datagrams(listener: socket.socket, dial: Dial) -> None:
    """Each client gets a socket of its own towards the server, for as long as it is heard from."""
    loop = asyncio.get_running_loop()
    unsent: dict[Address, asyncio.Queue[bytes]] = {}

    async def serve(client: Address) -> None:
        with suppress(OSError):  # Such as the timeout.
            answers = _Datagrams(lambda data, _: outside.sendto(data, client))
            inside, _ = await loop.create_datagram_endpoint(lambda: answers, sock=await dial(client))
            with closing(inside):
                while not inside.is_closing():
                    async with asyncio.timeout(IDLE_UDP_SECONDS):
                        inside.sendto(await unsent[client].get())
        del unsent[client]

    def received(data: bytes, client: Address) -> None:
        if client not in unsent and len(unsent) < MOST_UDP_CLIENTS:
            unsent[client] = asyncio.Queue(MOST_UNSENT)
            clients.create_task(serve(client))
        with suppress(KeyError, asyncio.QueueFull):
            unsent[client].put_nowait(data)

    async with asyncio.TaskGroup() as clients:
        outside, _ = await loop.create_datagram_endpoint(lambda: _Datagrams(received), sock=listener)
        with closing(outside):
            await asyncio.Future()
