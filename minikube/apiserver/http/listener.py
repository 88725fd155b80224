"""Serving on sockets that somebody else has opened, perhaps in another network namespace."""

import asyncio
import socket
import ssl
from collections.abc import Sequence
from typing import Any, cast

from uvicorn import Config
from uvicorn.server import ServerState

from minikube.apiserver.http.app import create_app
from minikube.apiserver.http.connection import Connection
from minikube.apiserver.server import ApiServer

BACKLOG = 2048
IDLE_SECONDS = 300
WEBSOCKET_MESSAGE_BYTES = 32 << 20


async def serve(
    server: ApiServer, listeners: Sequence[tuple[socket.socket, ssl.SSLContext | None]], started: asyncio.Event
) -> None:
    """Answer until cancelled, then drop the connections. The sockets stay their owner's to close.

    Where there is no TLS every caller is an administrator, so that must be a Unix socket that only they can open.
    """
    if any(tls is None and listening.family != socket.AF_UNIX for listening, tls in listeners):
        raise ValueError("the API is never served on a TCP port without TLS")
    loop, config, state = asyncio.get_running_loop(), _config(server), ServerState()
    acceptors = []
    try:
        for listening, tls in listeners:
            accepting = loop.create_server(
                lambda: Connection(config, state, {}), sock=listening.dup(), ssl=tls, backlog=BACKLOG
            )
            acceptors.append(await accepting)
        started.set()
        await loop.create_future()
    finally:
        for acceptor in acceptors:
            acceptor.close()
        for connection in list(state.connections):
            connection.transport.abort()
        await asyncio.sleep(0)  # Requests that see their connection lost end quietly.
        for task in state.tasks:
            task.cancel()
        await asyncio.gather(*state.tasks, return_exceptions=True)


def _config(server: ApiServer) -> Config:
    config = Config(
        create_app(server),
        interface="asgi3",
        http=Connection,
        ws=cast("type[asyncio.Protocol]", _websocket),
        ws_max_size=WEBSOCKET_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        ws_ping_interval=None,  # A client that is slow to read is also slow to answer a ping.
        lifespan="off",
        proxy_headers=False,
        log_config=None,
        access_log=False,
        timeout_keep_alive=IDLE_SECONDS,
    )
    config.load()
    return config


def _websocket(**arguments: Any) -> asyncio.Protocol:
    """uvicorn's default refuses port-forward's subprotocol, which has a slash in its name."""
    from uvicorn.protocols.websockets.wsproto_impl import WSProtocol

    return WSProtocol(**arguments)
