"""Serving the dashboard from the daemon. It is not even imported until the first connection."""

from __future__ import annotations

import asyncio
import os
import socket
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from minikube.client.protocol import Client
from minikube.serving.lazy import first_connection

if TYPE_CHECKING:
    from minikube.apiserver.audit.record import AuditRecord
    from minikube.network.machine import MachineNetwork


class Dashboard:
    ADDRESS = "127.0.0.1"

    def __init__(
        self,
        listener: socket.socket,
        client: Client,
        cluster: str,
        record: AuditRecord,
        network: MachineNetwork | None,
    ) -> None:
        self.url = f"http://{self.ADDRESS}:{listener.getsockname()[1]}/"
        self._listener = listener
        self._client = client
        self._cluster = cluster
        self._record = record
        self._network = network
        # Never stored: while the cluster is down, anyone could take its port and collect an open page's token.
        self._token = os.urandom(24).hex()

    async def link(self) -> str:
        """With the token, so it is for the control socket alone."""
        return f"{self.url}?token={self._token}"

    async def serve(self) -> None:
        await first_connection([self._listener])
        await asyncio.to_thread(import_module, "minikube.dashboard.server")
        from minikube.dashboard.server import create_app
        from minikube.dashboard.source import Source
        from minikube.serving.server import serve

        source = Source(self._cluster, self._client, partial(self._record.read, denied=True), self._ingress_urls)
        app = await asyncio.to_thread(create_app, source, self._token)
        await serve(app, [(self._listener, None)])

    def _ingress_urls(self) -> tuple[str, str] | None:
        if (network := self._network) and network.ingress_url and network.ingress_tls_url:
            return network.ingress_url, network.ingress_tls_url
        return None
