"""Ports of the machine's loopback that lead to a Service, a pod, an Ingress or a Gateway, for `Cluster.url`."""

from __future__ import annotations

import asyncio
import errno
import os
import random
import socket
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from minikube.api import ingresses
from minikube.api.errors import MkubeError
from minikube.api.resource import Key
from minikube.api.resources import ENDPOINT_SLICES, INGRESS_CLASSES, INGRESSES, PODS, SERVICES
from minikube.client import relay
from minikube.client.context import Context
from minikube.cluster.folder import Folder
from minikube.cluster.pod_namespaces import netns_of
from minikube.cluster.sockets import listen_tcp
from minikube.network.ingress import routes
from minikube.network.ingress.messages import HostAlias
from minikube.network.ingress.model import BackendRef
from minikube.network.machine import MachineNetwork
from minikube.network.services.catalog import backends, by_service, cluster_ip, usable
from minikube.runtime.namespaces import Address, connect

LOOPBACK = "127.0.0.1"
CHECK_SECONDS = 2
# A connection that is refused is tried again for this long: a pod without a probe is Ready before it listens.
PATIENCE_SECONDS, RETRY_SECONDS = 3, 0.02

Serve = Callable[[socket.socket], Awaitable[None]]


class ForwardTarget(NamedTuple):
    kind: str
    key: Key
    port: int  # For all but an Ingress. A Gateway's or a route's may be 0.
    host: str  # For an Ingress, a Gateway or a route.


class _Forward(NamedTuple):
    port: int
    task: asyncio.Task[None]


class Forwards:
    def __init__(self, folder: Folder, context: Context, network: MachineNetwork) -> None:
        self._folder = folder
        self._context = context
        self._network = network
        self._open: dict[str, dict[ForwardTarget, _Forward]] = {}  # By owner.

    async def open(self, owner: str, kind: str, key: list[str], port: int, host: str) -> dict[str, Any]:
        """Answers with the `port`, or with what it is `waiting` for. Asking again gives the same port."""
        target = ForwardTarget(kind, Key(*key), port, host)
        by_kind = {"Ingress": self._to_ingress, "Gateway": self._to_gateway, "HTTPRoute": self._to_gateway}
        try:
            serve = await by_kind.get(kind, self._to_port)(target)
        except OSError as error:
            return {"waiting": _describe(error)}
        owned = self._open.setdefault(owner, {})
        if target not in owned:
            listener = listen_tcp(LOOPBACK, 0)
            owned[target] = _Forward(listener.getsockname()[1], asyncio.ensure_future(serve(listener)))
            owned[target].task.add_done_callback(lambda _: listener.close())
        return {"port": owned[target].port}

    async def close(self, owner: str) -> None:
        """Its connections end too."""
        tasks = [forward.task for forward in self._open.pop(owner, {}).values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def close_all(self) -> None:
        await asyncio.gather(*map(self.close, list(self._open)))

    async def _to_port(self, target: ForwardTarget) -> Serve:
        dial = partial(self._dial_pod if target.kind == PODS.kind else self._dial_service, target.key, target.port)

        async def dial_patiently(_client: Address) -> socket.socket:
            deadline = asyncio.get_running_loop().time() + PATIENCE_SECONDS
            while asyncio.get_running_loop().time() < deadline:
                with suppress(OSError):
                    return await dial()
                await asyncio.sleep(RETRY_SECONDS)
            return await dial()

        (await dial()).close()
        return partial(relay.relay_streams, dial=dial_patiently)

    async def _to_ingress(self, target: ForwardTarget) -> Serve:
        if (ingress := (await self._context.informer(INGRESSES)).get(target.key)) is None:
            raise ConnectionError("it does not exist")
        if not ingresses.is_ours(ingress, (await self._context.informer(INGRESS_CLASSES)).all()):
            raise MkubeError(
                f"ingress/{target.key.name} is of another class; ask for the URL of its controller's Service"
            )
        patterns = routes.host_patterns(target.host)
        rule = next((each for each in patterns if each in ingresses.by_host(ingress)), None)
        if rule is None:
            hosts = ", ".join(sorted(ingresses.by_host(ingress)))
            raise MkubeError(f'ingress/{target.key.name} has no rule for the host "{target.host}"; it has {hosts}')
        await self._check(
            {each.ref for route in routes.routes_for(rule, [ingress]) for each in route.backends if each.ref}
        )
        has_tls = any(not tls.get("hosts") or {*patterns} & {*tls["hosts"]} for tls in ingress["spec"].get("tls", ()))
        is_secure = has_tls or ingresses.is_https_only(ingress, has_tls=True)

        return lambda listener: self._network.serve_ingress_alias(listener, _alias(listener, target.host, is_secure))

    async def _to_gateway(self, target: ForwardTarget) -> Serve:
        from minikube.network.gateway_api import entry

        found = await entry.find(self._context, *target)
        await self._check(found.backends)
        serve = partial(self._network.gateway_ports.serve, found.service, found.port)
        return lambda listener: serve(listener, _alias(listener, found.host, found.is_https))

    async def _check(self, named: Collection[BackendRef]) -> None:
        """Raises ConnectionError unless the proxy can connect to each backend that exists."""
        services = await self._context.informer(SERVICES)
        for backend in [each for each in named if services.get(each.service)] or named:
            if (service := services.get(backend.service)) and service["spec"].get("type") == "ExternalName":
                continue  # It has no endpoints to wait for.
            try:
                endpoint = random.choice(await self._endpoints(*backend))
                (await self._connect(endpoint, source=self._context.addresses.ingress)).close()
            except OSError as error:
                raise ConnectionError(f"service/{backend.service.name}: {_describe(error)}") from None

    async def _dial_service(self, key: Key, port: int) -> socket.socket:
        """By its cluster IP if it has one, so that session affinity holds."""
        endpoints = await self._endpoints(key, port)
        service = (await self._context.informer(SERVICES)).get(key)
        address = cluster_ip(service) if service else None
        return await self._connect((address, port) if address else random.choice(endpoints))

    async def _dial_pod(self, key: Key, port: int) -> socket.socket:
        """From inside the pod, as port-forward does."""
        pod = (await self._context.informer(PODS)).get(key)
        if pod is None or not (address := pod["status"].get("podIP")) or not (netns := netns_of(self._folder, pod)):
            raise ConnectionError("it is not running on a real node")
        for loopback in (LOOPBACK, "::1"):
            with suppress(OSError):
                return await connect((loopback, port), netns=netns)
        return await connect((address, port), netns=netns)

    async def _endpoints(self, key: Key, wanted: int | str) -> list[Address]:
        if (service := (await self._context.informer(SERVICES)).get(key)) is None:
            raise ConnectionError("it does not exist")
        slices = (await self._context.informer(ENDPOINT_SLICES)).index(by_service)[key]
        names = [
            port.get("name", "")
            for port in service["spec"].get("ports", ())
            if wanted in (port["port"], port.get("name"))
        ]
        if not (found := usable([backend for name in names for backend in backends(slices, name, "TCP")])):
            raise ConnectionError("it has no ready endpoint")
        return [backend.address for backend in found]

    async def _connect(self, address: Address, source: str = "") -> socket.socket:
        if (gateway := self._network.netns_to_pods()) is None:
            raise ConnectionError("the cluster has no real node")
        return await connect(address, netns=gateway, source=source, seconds=CHECK_SECONDS)


def _alias(listener: socket.socket, host: str, is_secure: bool) -> HostAlias:
    authority = b"%b:%d" % (LOOPBACK.encode(), listener.getsockname()[1])
    return HostAlias(authority, host.encode() or authority, b"https" if is_secure else b"http")


def _describe(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return "a connection gets no answer, as when a NetworkPolicy drops it"
    if error.errno == errno.ECONNREFUSED:
        return "nothing listens on its port"
    return os.strerror(error.errno).lower() if error.errno else str(error)
