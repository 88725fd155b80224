"""Listens on UDP and TCP inside the cluster, and follows the coredns ConfigMap."""

from __future__ import annotations

import asyncio
import importlib
import logging
import socket
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any, cast

from minikube.api.resources import CONFIG_MAPS, ENDPOINT_SLICES, NAMESPACES, NODES, PODS, SERVICES
from minikube.client.context import Context
from minikube.client.informer import Informer
from minikube.client.protocol import Scope
from minikube.network import defaults, sockets
from minikube.network.dns import config
from minikube.network.dns.corefile import CorefileError
from minikube.network.dns.records import ClusterRecords
from minikube.runtime import namespaces

if TYPE_CHECKING:
    from minikube.api.types.core import ConfigMap
    from minikube.network.dns.resolver import Resolver

log = logging.getLogger(__name__)

IDLE_SECONDS = 10
MAX_QUERIES, MAX_CONNECTIONS = 2000, 500


class DnsServer(asyncio.DatagramProtocol):
    def __init__(self, context: Context, gateway: str, before_naming_host: Callable[[], Awaitable[None]]) -> None:
        self.serving = asyncio.Event()
        self.queries: Counter[tuple[str, str, str]] = Counter()  # By protocol, type and response code.
        self._context = context
        self._gateway = gateway
        self._before_naming_host = before_naming_host
        self._config = config.read(defaults.COREFILE)
        self._config_map: ConfigMap | None = None
        self._resolver: Resolver | None = None
        self._answering: set[asyncio.Task[None]] = set()
        self._connections: set[asyncio.StreamWriter] = set()

    async def run(self) -> None:
        # By name, since a machine that only joined may read no other ConfigMap.
        only = Scope(defaults.CORE_DNS.namespace, fields=f"metadata.name={defaults.CORE_DNS.name}")
        config_maps = Informer(self._context.client, CONFIG_MAPS, only)
        with config_maps.subscription(self._config_map_changed):
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(config_maps.run())
                await config_maps.synced.wait()
                await self._serve()

    async def _serve(self) -> None:
        address = self._context.addresses.dns_server, 53
        datagrams = await sockets.listen(address, socket.SOCK_DGRAM, netns=self._gateway)
        transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(lambda: self, sock=datagrams)
        with closing(transport):
            streams = await sockets.listen(address, netns=self._gateway)
            with closing(await asyncio.start_server(self._serve_stream, sock=streams)):
                try:
                    self.serving.set()
                    await asyncio.Future()
                finally:
                    self.serving.clear()
                    for task in self._answering:
                        task.cancel()
                    for writer in self._connections:
                        writer.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._datagrams = cast(asyncio.DatagramTransport, transport)

    def datagram_received(self, data: bytes, addr: tuple[Any, ...]) -> None:
        async def answer() -> None:
            if reply := await self._respond(data, "udp"):
                self._datagrams.sendto(reply, addr)

        if len(self._answering) < MAX_QUERIES:
            self._answering.add(task := asyncio.create_task(answer()))
            task.add_done_callback(self._answering.discard)

    async def _serve_stream(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections.add(writer)
        with closing(writer), suppress(OSError, EOFError):
            while len(self._connections) <= MAX_CONNECTIONS:
                async with asyncio.timeout(IDLE_SECONDS):
                    query = await reader.readexactly(int.from_bytes(await reader.readexactly(2)))
                    if not (reply := await self._respond(query, "tcp")) or writer.is_closing():
                        break
                    writer.write(len(reply).to_bytes(2) + reply)
                    await writer.drain()
                await asyncio.sleep(0)  # A client that sends many at once must not hold the event loop.
        self._connections.discard(writer)

    async def _respond(self, query: bytes, protocol: str) -> bytes | None:
        try:
            return await (self._resolver or await self._make_resolver()).respond(query, protocol)
        except Exception:
            log.exception("cannot answer a DNS query")
            return None

    async def _make_resolver(self) -> Resolver:
        """dnspython takes 70 ms to load, so it waits for the first query."""
        await asyncio.to_thread(importlib.import_module, "minikube.network.dns.resolver")
        from minikube.network.dns.forwarder import Forwarder
        from minikube.network.dns.resolver import Resolver

        informer, addresses = self._context.informer, self._context.addresses
        services, slices = await informer(SERVICES), await informer(ENDPOINT_SLICES)
        cluster = ClusterRecords(
            services, slices, await informer(NAMESPACES), await informer(PODS), await informer(NODES), addresses
        )
        forwarder = Forwarder(self._gateway, addresses, self._report_loop)
        self._resolver = self._resolver or Resolver(
            self._config, cluster, forwarder, self.queries, self._before_naming_host
        )
        return self._resolver

    def _config_map_changed(self, old: ConfigMap | None, new: ConfigMap | None) -> None:
        self._config_map = new
        try:
            self._config = config.read(new.get("data", {}).get("Corefile", "") if new else defaults.COREFILE)
        except CorefileError as error:
            self._warn("InvalidCorefile", f"{error}; the last valid configuration stays in force")
            return
        self._resolver = None
        for message in self._config.ignored[:10]:
            self._warn("UnsupportedDirective", message)

    def _report_loop(self, upstream: namespaces.Address) -> None:
        self._warn(
            "ForwardingLoop",
            f"{upstream[0]}:{upstream[1]} sends our queries back to us and is no longer asked; "
            "make the Corefile forward to another server",
        )

    def _warn(self, reason: str, message: str) -> None:
        log.warning("DNS: %s", message)
        if self._config_map:
            self._context.events.warning(self._config_map, reason, message)
