"""Kubernetes' kubelet API. Only this file is loaded until somebody calls it."""

from __future__ import annotations

import asyncio
import socket
import ssl
from collections.abc import Awaitable, Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from minikube.client.protocol import Client
from minikube.serving.lazy import first_connection

if TYPE_CHECKING:
    from minikube.kubelet.kubelet import Kubelet


async def serve(
    kubelet: Kubelet, client: Client, listeners: Sequence[socket.socket], tls: Callable[[], Awaitable[ssl.SSLContext]]
) -> None:
    """Answer until cancelled. `client` is asked who each caller is, and what they may do."""
    await first_connection(listeners)
    await kubelet.ready.wait()
    context, _ = await asyncio.gather(tls(), asyncio.to_thread(import_module, "minikube.kubelet.api.app"))
    from minikube.kubelet.api.app import Application
    from minikube.serving import server

    app = await asyncio.to_thread(Application, kubelet, client)
    await server.serve(app, [(listener, context) for listener in listeners])
