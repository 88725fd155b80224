"""Lets a Gateway's proxy accept on the machine's own sockets, which saves a relay and keeps the client's address."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from minikube.api.resource import Key

if TYPE_CHECKING:
    from minikube.network.ingress.messages import HostAlias

Serve = Callable[[socket.socket, "HostAlias | None"], Awaitable[None]]


class GatewayPorts:
    def __init__(self) -> None:
        self._servers: dict[tuple[Key, int], Serve] = {}
        self._added = asyncio.Event()

    def add(self, service: Key, port: int, serve: Serve) -> None:
        """`serve` must return when its port is removed."""
        self._servers[service, port] = serve
        self._added.set()
        self._added.clear()

    def remove(self, service: Key, port: int) -> None:
        del self._servers[service, port]

    async def serve(self, service: Key, port: int, listener: socket.socket, alias: "HostAlias | None" = None) -> None:
        """Until cancelled, which closes the listener. While the port is not served, clients wait in the backlog."""
        with listener:
            while True:
                if serve := self._servers.get((service, port)):
                    await serve(listener.dup(), alias)
                else:
                    await self._added.wait()
