"""Serving the dashboard from the daemon. It is not even imported until the first connection."""

import asyncio
import os
import socket
from importlib import import_module

from minikube.client.protocol import Client
from minikube.serving.lazy import first_connection


class Dashboard:
    ADDRESS = "127.0.0.1"

    def __init__(self, listener: socket.socket, client: Client, cluster: str) -> None:
        self.url = f"http://{self.ADDRESS}:{listener.getsockname()[1]}/"
        self._listener = listener
        self._client = client
        self._cluster = cluster
        # Never stored: while the cluster is down, anyone could take its port and collect an open page's token.
        self._token = os.urandom(24).hex()

    async def link(self) -> str:
        """With the token, so it is for the control socket alone."""
        return f"{self.url}?token={self._token}"

    async def serve(self) -> None:
        await first_connection([self._listener])
        await asyncio.to_thread(import_module, "minikube.dashboard.server")
        from minikube.dashboard.server import create_app
        from minikube.serving.server import serve

        app = await asyncio.to_thread(create_app, self._client, self._cluster, self._token)
        await serve(app, [(self._listener, None)])
