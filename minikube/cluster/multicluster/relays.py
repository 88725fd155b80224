"""Gives each endpoint of a linked cluster an address on this gateway, where only its exported ports answer."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from minikube.api.multicluster import ENDPOINT_RANGE, address_in, api_address
from minikube.api.resource import Key
from minikube.client import relay
from minikube.cluster.multicluster.exports import Target
from minikube.network import sockets
from minikube.network.host import RELAYS
from minikube.network.kernel import links
from minikube.network.services.exposure import KINDS

API = Key("", "")  # In place of an exported Service: the cluster's API server.


class Remote(NamedTuple):
    cluster: str
    target: Target


@dataclass
class _ServiceRelays:
    addresses: dict[tuple[str, str], str] = field(default_factory=dict)  # By cluster, and the address there.
    tasks: dict[Remote, asyncio.Task[None]] = field(default_factory=dict)


class Relays:
    def __init__(
        self, gateway: str, tasks: asyncio.TaskGroup, dial: Callable[[Key, Remote], Awaitable[socket.socket]]
    ) -> None:
        self._gateway = gateway
        self._tasks = tasks
        self._dial = dial
        self._services: dict[Key, _ServiceRelays] = {}
        self._taken: set[str] = set()

    def services(self) -> list[Key]:
        return list(self._services)

    async def update(
        self, key: Key, endpoints: Collection[tuple[str, str]], remotes: Collection[Remote]
    ) -> dict[tuple[str, str], str]:
        """Relay just these for one Service. Returns the address here of each (cluster, address there)."""
        own = self._services.setdefault(key, _ServiceRelays())
        if ending := [own.tasks.pop(remote) for remote in own.tasks.keys() - remotes]:
            for task in ending:
                task.cancel()
            await asyncio.wait(ending)
        for endpoint in own.addresses.keys() - endpoints:
            await links.apply(self._gateway, links.delete_address(links.LOOPBACK, own.addresses[endpoint]))
            self._taken.discard(own.addresses.pop(endpoint))
        for endpoint in sorted(set(endpoints) - own.addresses.keys()):
            candidates = (address_in(ENDPOINT_RANGE, key, endpoint, attempt) for attempt in count())
            address = api_address(endpoint[0]) if key == API else next(a for a in candidates if a not in self._taken)
            self._taken.add(address)
            await links.apply(self._gateway, links.address(links.LOOPBACK, address))
            own.addresses[endpoint] = address
        for remote in remotes:
            if remote not in own.tasks and remote.target.protocol in KINDS:
                own.tasks[remote] = await self._start(key, remote, own.addresses[remote.cluster, remote.target.address])
        if not own.addresses:
            del self._services[key]
        return own.addresses

    async def _start(self, key: Key, remote: Remote, address: str) -> asyncio.Task[None]:
        async def dial(_client: relay.Address) -> socket.socket:
            return await self._dial(key, remote)

        kind = KINDS[remote.target.protocol]
        listener = await sockets.listen((address, remote.target.port), kind, netns=self._gateway)
        return self._tasks.create_task(RELAYS[kind](listener, dial))
