"""A Service's `healthCheckNodePort`, which tells a load balancer whether a node has endpoints of its own."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING

import orjson

from minikube.api.meta import key_of
from minikube.api.resource import Key
from minikube.api.resources import ENDPOINT_SLICES
from minikube.client.context import Context
from minikube.network import sockets
from minikube.network.errors import NetworkError
from minikube.network.services.catalog import by_service

if TYPE_CHECKING:
    from minikube.api.types.core import Service
    from minikube.api.types.discovery import EndpointSlice

REQUEST_SECONDS = 5


class HealthChecks:
    """One node's."""

    def __init__(self, context: Context, node: str, netns: str) -> None:
        self._context, self._node, self._netns = context, node, netns
        self._servers: dict[int, asyncio.Server] = {}  # By port, as is the next.
        self._services: dict[int, Service] = {}
        self._changing = asyncio.Lock()
        self._closed = False

    async def serve(self, services: Iterable[Service]) -> None:
        """These Services' ports, and no others."""
        async with self._changing:
            self._services = {service["spec"]["healthCheckNodePort"]: service for service in services}
            for port in self._servers.keys() - self._services.keys():
                self._servers.pop(port).close()
            for port in self._services.keys() - self._servers.keys():
                await self._listen(port)
        if self._closed:  # Meanwhile. A socket would keep the node's network alive.
            self.close()

    def close(self) -> None:
        self._closed = True
        while self._servers:
            self._servers.popitem()[1].close()

    async def _listen(self, port: int) -> None:
        try:
            listener = await sockets.listen(("0.0.0.0", port), netns=self._netns)
            self._servers[port] = await asyncio.start_server(partial(self._answer, port), sock=listener)
        except NetworkError as error:
            message = f"node {self._node} {error}"
            self._context.events.warning(self._services[port], "FailedToStartServiceHealthcheck", message)

    async def _answer(self, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError):
            await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), REQUEST_SECONDS)
            slices = (await self._context.informer(ENDPOINT_SLICES)).index(by_service)
            if service := self._services.get(port):
                writer.write(_response(key_of(service), _ready_on(self._node, slices[key_of(service)])))


def _ready_on(node: str, slices: Iterable[EndpointSlice]) -> int:
    local = (each for one in slices for each in one.get("endpoints") or () if each.get("nodeName") == node)
    return len({each["addresses"][0] for each in local if each.get("conditions", {}).get("ready", True)})


def _response(service: Key, endpoints: int) -> bytes:
    body = orjson.dumps({"service": service._asdict(), "localEndpoints": endpoints, "serviceProxyHealthy": True})
    head = (
        f"HTTP/1.1 {'200 OK' if endpoints else '503 Service Unavailable'}",
        "Content-Type: application/json",
        "X-Content-Type-Options: nosniff",
        f"X-Load-Balancing-Endpoint-Weight: {endpoints}",
        f"Content-Length: {len(body)}",
        "Connection: close",
    )
    return "\r\n".join([*head, "", ""]).encode() + body
