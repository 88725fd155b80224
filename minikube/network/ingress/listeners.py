"""The Ingress's two ports on the machine. The proxy behind them is loaded for the first Ingress or connection."""

from __future__ import annotations

import asyncio
import logging
import socket
from functools import cached_property
from typing import TYPE_CHECKING

from minikube.api.resources import INGRESSES
from minikube.client.context import Context
from minikube.client.demand import until_any_exists
from minikube.client.tasks import first_of
from minikube.network import sockets
from minikube.network.errors import NetworkError
from minikube.serving.lazy import first_connection

if TYPE_CHECKING:
    from minikube.network.ingress.messages import HostAlias
    from minikube.network.ingress.server import IngressServer

log = logging.getLogger(__name__)


class IngressListeners:
    def __init__(self, context: Context, gateway: str, address: str, ports: tuple[int, int]) -> None:
        self.serving = asyncio.Event()
        self.ports = ports  # For HTTP and HTTPS: those asked for, and once it is serving those in use.
        self._context = context
        self._gateway = gateway
        self._address = address
        self._has_alias = asyncio.Event()

    async def run(self) -> None:
        with await self._listen(self.ports[0]) as plain, await self._listen(self.ports[1]) as secure:
            self.ports = plain.getsockname()[1], secure.getsockname()[1]
            self.serving.set()
            try:
                await first_of(
                    until_any_exists(self._context, INGRESSES),
                    first_connection([plain, secure]),
                    self._has_alias.wait(),
                )
                await self._server.run(plain, secure)
            finally:
                self.serving.clear()

    async def serve_alias(self, listener: socket.socket, alias: HostAlias) -> None:
        """Until cancelled, which also ends the connections."""
        self._has_alias.set()
        with listener:
            await self._server.serve_alias(listener, alias)

    @cached_property
    def _server(self) -> IngressServer:
        from minikube.network.ingress.server import IngressServer

        return IngressServer(self._context, self._gateway)

    async def _listen(self, port: int) -> socket.socket:
        try:
            return await sockets.listen((self._address, port))
        except NetworkError as error:
            if port == 0:
                raise
            log.warning("the Ingress moves to a free port: %s", error)
            return await self._listen(0)
