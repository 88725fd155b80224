"""Putting the API on sockets."""

import asyncio
import socket
from collections.abc import Sequence

from minikube.apiserver.http.app import Application
from minikube.apiserver.server import ApiServer
from minikube.serving import server as serving


async def serve(server: ApiServer, listeners: Sequence[serving.Listener], started: asyncio.Event) -> None:
    """Answer until cancelled.

    Where there is no TLS every caller is an administrator, so that must be a Unix socket that only they can open.
    """
    if any(tls is None and listening.family != socket.AF_UNIX for listening, tls in listeners):
        raise ValueError("the API is never served on a TCP port without TLS")
    await serving.serve(Application(server), listeners, started)
