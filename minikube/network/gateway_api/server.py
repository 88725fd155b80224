"""The ports of every Gateway, on this machine.

Pods come by the Gateway's Service, whose endpoint is the proxy's address in the cluster's namespace. All Gateways
share that address, so each port listens there on its node port: a number that the API has already made unique.
The machine's own sockets are opened as for any LoadBalancer, and handed over through `GatewayPorts`.
"""

import asyncio
import socket
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

from minikube.api.gateways import Installed, by_backend, by_parent, service_key
from minikube.api.meta import key_of
from minikube.api.resource import Key, Object
from minikube.api.resources import ENDPOINT_SLICES
from minikube.client.context import Context
from minikube.client.loop import Loop
from minikube.network import sockets
from minikube.network.gateway_api.listeners import by_secret, open_ports
from minikube.network.gateway_api.objects import GatewayObjects, spec_changed, watching
from minikube.network.gateway_api.router import GatewayRouter
from minikube.network.gateway_api.service import gateway_of
from minikube.network.gateway_ports import GatewayPorts
from minikube.network.ingress.certificates import choosing_by_name
from minikube.network.ingress.connection import ClientConnection, ClientConnections
from minikube.network.ingress.endpoints import EndpointPicker
from minikube.network.ingress.messages import HostAlias
from minikube.network.ingress.tls import accepting
from minikube.network.ingress.upstream import UpstreamPool

HTTPS_PORT = 443


class PortSettings(NamedTuple):
    """If one of these changes, the port is opened anew."""

    number: int
    node_port: int
    is_https: bool


class PortServer:
    def __init__(self, router: GatewayRouter, connection: Callable[..., ClientConnection], *, is_https: bool) -> None:
        self.router = router
        self.closed = asyncio.Event()
        self._connection = connection
        self._tls = choosing_by_name(router.tls_context) if is_https else None

    async def serve(self, listener: socket.socket, alias: HostAlias | None = None) -> None:
        """Until closed or cancelled, which also ends the connections."""
        connections = ClientConnections()
        # Started apart, since a cancellation inside create_server would leave it listening for good.
        server = await asyncio.get_running_loop().create_server(
            lambda: accepting(self._connection(connections, alias), None if alias else self._tls),
            sock=listener,
            backlog=socket.SOMAXCONN,
            start_serving=False,
        )
        try:
            await server.start_serving()
            await self.closed.wait()
        finally:
            server.close()
            connections.abort()


class GatewayServer:
    def __init__(
        self, objects: GatewayObjects, endpoints: EndpointPicker, pool: UpstreamPool, netns: str, ports: GatewayPorts
    ) -> None:
        self._objects = objects
        self._endpoints = endpoints
        self._pool = pool
        self._netns = netns
        self._ports = ports
        self._open: dict[Key, dict[PortSettings, PortServer]] = {}

    async def run(self) -> None:
        objects, loop = self._objects, Loop("gateway-ports", self._reconcile, workers=1)

        def every_gateway(_: Object) -> Iterable[Key]:
            return map(key_of, objects.gateways.all())

        def route_changed(old: Object | None, new: Object | None) -> None:
            self._forget_routes(key for route in spec_changed(old, new) for key in by_parent(route))

        def service_changed(old: Object | None, new: Object | None) -> None:
            for service in spec_changed(old, new):
                for route in objects.routes.index(by_backend)[key_of(service)]:
                    self._forget_routes(by_parent(route))

        def forget_all(old: Object | None, new: Object | None) -> None:
            self._forget_routes(self._open)

        loop.follow_changes(objects.gateways, lambda old, new: map(key_of, spec_changed(old, new)))
        loop.follow(objects.services, gateway_of)
        loop.follow(objects.secrets, lambda secret: map(key_of, objects.gateways.index(by_secret)[key_of(secret)]))
        for informer in filter(None, (objects.classes, objects.grants)):
            loop.follow(informer, every_gateway)
        with ExitStack() as stack:
            stack.callback(self._close_all)
            stack.enter_context(objects.routes.subscription(route_changed))
            stack.enter_context(objects.services.subscription(service_changed))
            stack.enter_context(objects.namespaces.subscription(forget_all))
            if objects.tls_policies:
                stack.enter_context(objects.tls_policies.subscription(forget_all))
            async with asyncio.TaskGroup() as self._tasks:
                await loop.run()

    async def _reconcile(self, key: Key) -> None:
        gateway = self._objects.our_gateway(key)
        service = self._objects.service_of(gateway) if gateway else None
        listeners = open_ports(gateway, self._objects) if gateway else {}
        wanted = [
            PortSettings(number, port["nodePort"], any(each.is_https for each in listeners[number] if not each.refused))
            for port in (service["spec"].get("ports", ()) if service else ())
            if (number := port["port"]) in listeners and "nodePort" in port and port.get("protocol") == "TCP"
        ]
        for settings in self._open.get(key, {}).keys() - wanted:
            self._close(key, settings)
        for settings in wanted:
            assert gateway
            server = self._open.get(key, {}).get(settings) or await self._start(key, settings)
            server.router.update(gateway, listeners[settings.number])

    async def _start(self, key: Key, settings: PortSettings) -> PortServer:
        listener = await sockets.listen((self._pool.source, settings.node_port), netns=self._netns)
        router = GatewayRouter(self._endpoints, HTTPS_PORT, self._objects)
        server = PortServer(router, partial(ClientConnection, router, self._pool), is_https=settings.is_https)
        self._open.setdefault(key, {})[settings] = server
        self._tasks.create_task(server.serve(listener))
        self._ports.add(service_key(key), settings.number, server.serve)
        return server

    def _close(self, key: Key, settings: PortSettings) -> None:
        self._ports.remove(service_key(key), settings.number)
        server = self._open[key].pop(settings)
        server.router.update({}, [])  # For a connection that is still in its handshake.
        server.closed.set()
        if not self._open[key]:
            del self._open[key]

    def _close_all(self) -> None:
        for key, servers in list(self._open.items()):
            for settings in list(servers):
                self._close(key, settings)

    def _forget_routes(self, gateways: Iterable[Key]) -> None:
        for key in gateways:
            for server in self._open.get(key, {}).values():
                server.router.forget_routes()


async def run(context: Context, installed: Installed, netns: str, ports: GatewayPorts) -> None:
    async with watching(context, installed) as objects:
        endpoints = EndpointPicker(objects.services, await context.informer(ENDPOINT_SLICES))
        with closing(UpstreamPool(netns, context.addresses.ingress)) as pool, endpoints.following():
            await GatewayServer(objects, endpoints, pool, netns, ports).run()
