"""NodePorts and LoadBalancers on the machine's own address, relayed to the Service from the gateway.

Only one LoadBalancer can have a port of that address. All of 127.0.0.0/8 is the machine's, though, so on loopback
each also answers at an address of its own: its cluster IP with 127 for the first number.
"""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from minikube.api.errors import Forbidden
from minikube.api.meta import key_of
from minikube.api.resource import Key
from minikube.api.resources import SERVICES
from minikube.api.well_known import WITH_NODE_PORTS
from minikube.client import relay
from minikube.client.context import Context
from minikube.client.loop import Loop
from minikube.network import sockets
from minikube.network.addresses import Network, is_among, reachable
from minikube.network.errors import NetworkError
from minikube.network.services.catalog import cluster_ip, source_ranges
from minikube.runtime import namespaces

if TYPE_CHECKING:
    from minikube.api.types.core import Service

KINDS = {"TCP": socket.SOCK_STREAM, "UDP": socket.SOCK_DGRAM}
RETRY_SECONDS = 5  # Nothing announces that another program has let go of a port.


class Door(NamedTuple):
    address: str
    protocol: str
    port: int
    target: namespaces.Address
    balancer: bool = False
    sources: tuple[Network, ...] | None = None


def is_our_balancer(service: Service) -> bool:
    return service["spec"].get("type") == "LoadBalancer" and not service["spec"].get("loadBalancerClass")


def is_exposed(service: Service) -> bool:
    return service["spec"].get("type") in WITH_NODE_PORTS


def balancer_addresses(service: Service, published: str) -> list[str]:
    """The one to prefer comes first."""
    inside = cluster_ip(service)
    if inside is None or not is_our_balancer(service):
        return []
    return [published, f"127.{inside.partition('.')[2]}"] if published.startswith("127.") else [published]


def doors_of(service: Service, published: str) -> set[Door]:
    spec, inside, doors = service["spec"], cluster_ip(service), set[Door]()
    sources = source_ranges(service)
    for port in spec.get("ports") or ():
        if inside is None or (protocol := port.get("protocol", "TCP")) not in KINDS:
            continue
        target = inside, port["port"]
        for address in balancer_addresses(service, published):
            doors.add(Door(address, protocol, port["port"], target, True, sources))
        if port.get("nodePort") and not (is_our_balancer(service) and port["nodePort"] == port["port"]):
            doors.add(Door(published, protocol, port["nodePort"], target))
    return doors


class Exposure:
    def __init__(self, context: Context, gateway: str, address: str) -> None:
        self._context = context
        self._gateway = gateway
        self._address = address
        self._open: dict[Key, dict[Door, asyncio.Task[None]]] = {}
        self._shut_out: dict[Key, dict[Door, str]] = {}  # With the reason.
        self._reported: dict[Key, str | None] = {}

    async def run(self) -> None:
        self._services = await self._context.informer(SERVICES)
        self._loop = Loop("service-exposure", self._reconcile, workers=1)
        self._loop.follow(self._services, lambda service: [key_of(service)] if is_exposed(service) else [])
        try:
            async with asyncio.TaskGroup() as self._relays:
                await self._loop.run()
        finally:
            self._open.clear()

    async def _reconcile(self, key: Key) -> float | None:
        service, open_doors = self._services.get(key), self._open.setdefault(key, {})
        wanted = doors_of(service, self._address) if service else set()
        if closing := [open_doors.pop(door) for door in open_doors.keys() - wanted]:
            for task in closing:
                task.cancel()
            await asyncio.wait(closing)
            for waiting in self._shut_out.keys() - {key}:
                self._loop.queue.add(waiting)
        known, refusals = self._shut_out.pop(key, {}), {}
        for door in wanted - open_doors.keys():
            try:
                open_doors[door] = await self._open_door(door)
            except NetworkError as error:
                refusals[door] = str(error)
        if not open_doors:
            del self._open[key]
        if refusals:
            self._shut_out[key] = refusals
        if service and is_exposed(service):
            self._complain(service, {door: why for door, why in refusals.items() if known.get(door) != why}, open_doors)
        if service and is_our_balancer(service):
            spoilt = {door.address for door in refusals if door.balancer}
            whole = [address for address in balancer_addresses(service, self._address) if address not in spoilt]
            await self._report(service, reachable(whole[0]) if whole and open_doors else None)
        else:
            self._reported.pop(key, None)
        return RETRY_SECONDS if refusals else None

    def _complain(self, service: Service, refusals: Mapping[Door, str], open_doors: Collection[Door]) -> None:
        for port in service["spec"].get("ports") or ():
            if (protocol := port.get("protocol", "TCP")) not in KINDS:
                message = f"{protocol} port {port['port']} answers only inside the cluster, not on the machine"
                self._context.events.warning(service, "PortUnavailable", message)
        for door, why in refusals.items():
            if door.address == self._address:
                others = (each for each in open_doors if (each.protocol, each.target) == (door.protocol, door.target))
                instead = " and ".join(sorted(f"{reachable(each.address)}:{each.port}" for each in others))
                message = f"{door.protocol} port {door.port}: {why}" + (f". It answers at {instead}" if instead else "")
                self._context.events.warning(service, "PortUnavailable", message)

    async def _open_door(self, door: Door) -> asyncio.Task[None]:
        async def dial(client: namespaces.Address) -> socket.socket:
            if door.sources is not None and not is_among(client[0], door.sources):
                raise PermissionError
            return await namespaces.connect(door.target, KINDS[door.protocol], netns=self._gateway)

        listener = await sockets.listen((door.address, door.port), KINDS[door.protocol])
        serve = relay.relay_streams if door.protocol == "TCP" else relay.relay_datagrams
        return self._relays.create_task(serve(listener, dial))

    async def _report(self, service: Service, address: str | None) -> None:
        """Several machines may serve it, so each overrules another only when its own state has just changed."""
        key, shown = key_of(service), service.get("status", {}).get("loadBalancer", {}).get("ingress")
        ours = [{"ip": address, "ipMode": "Proxy"}] if address else None
        if any(point.get("ipMode") != "Proxy" or "hostname" in point for point in shown or ()):
            return  # Another controller wrote this.
        if (shown or None) != ours and (not shown or self._reported.get(key) != address):
            with suppress(Forbidden):  # A machine that only joined leaves this to those that may.
                patch = {"status": {"loadBalancer": {"ingress": ours}}}
                await self._context.client.patch(SERVICES, key, patch, subresource="status")
        self._reported[key] = address
