"""For a server that is loaded only once somebody calls it."""

import asyncio
import socket
from collections.abc import Sequence


async def first_connection(listeners: Sequence[socket.socket]) -> None:
    """Return when a client is waiting on one of them. It stays in the backlog, for the server to accept."""
    loop, called = asyncio.get_running_loop(), asyncio.Event()
    for listener in listeners:
        loop.add_reader(listener, called.set)
    try:
        await called.wait()
    finally:
        for listener in listeners:
            loop.remove_reader(listener)
