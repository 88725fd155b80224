"""Answers linked clusters: it tells them what is exported, and connects them to that and to the API alone."""

import asyncio
import socket
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from minikube.api.address_plan import API_PORT
from minikube.api.meta import is_deleting, key_of
from minikube.api.multicluster import LINK_SOURCE
from minikube.api.resource import Key, Object
from minikube.client.informer import Informer
from minikube.client.loop import Loop
from minikube.client.tasks import first_of
from minikube.cluster.multicluster import channel, exports
from minikube.cluster.multicluster.exports import Export, Target
from minikube.cluster.multicluster.relays import API
from minikube.network.services.catalog import by_service
from minikube.network.services.exposure import KINDS
from minikube.runtime import namespaces


@dataclass(frozen=True)
class Exporter:
    exports: Informer[Any]
    services: Informer[Any]
    slices: Informer[Any]
    is_local: Callable[[str], bool]
    gateway: str
    api_address: str
    tokens: Mapping[str, str]  # By linked cluster; live.

    def get(self, key: Key) -> Export | None:
        export, service = self.exports.get(key), self.services.get(key)
        if not (export and service and exports.validity(service).holds) or is_deleting(export):
            return None
        return exports.describe(export, service, self.slices.index(by_service)[key], self.is_local)

    def queue_changes(self, loop: Loop[Key]) -> None:
        def if_exported(keys: Iterable[Key]) -> list[Key]:
            return [key for key in keys if self.exports.get(key)]

        loop.follow(self.exports, lambda export: [key_of(export)])
        loop.follow(self.services, lambda service: if_exported([key_of(service)]))
        loop.follow(self.slices, lambda each: if_exported(by_service(each)))

    async def answer(self, request: Object, connection: socket.socket) -> None:
        if self.tokens.get(request["from"]) != request["token"]:
            raise PermissionError
        if "service" in request:
            with await self.connect(Key(*request["service"]), Target(*request["target"])) as connected:
                channel.send_socket(connection, connected)
        else:
            await self._stream(connection)

    async def connect(self, key: Key, target: Target) -> socket.socket:
        if key == API:
            target = Target(self.api_address, "TCP", API_PORT)
        elif not ((export := self.get(key)) and target in exports.targets(export)):
            raise PermissionError
        address, kind = (target.address, target.port), KINDS[target.protocol]
        return await namespaces.connect(address, kind, netns=self.gateway, source=LINK_SOURCE)

    async def _stream(self, connection: socket.socket) -> None:
        """Each line is a list of (key, export or None). The first has them all, and the rest have changes."""

        async def send(key: Key) -> None:
            try:
                await channel.send_line(connection, [(key, self.get(key))])
            except OSError:
                gone.set()

        async def until_closed() -> None:
            with connection.dup() as watched:  # The event loop's own use of `connection` must not be disturbed.
                await channel.readable(watched)

        known, gone = [key_of(each) for each in self.exports.all()], asyncio.Event()
        await channel.send_line(connection, [(key, self.get(key)) for key in known])
        loop = Loop("service-export", send, workers=1)
        self.queue_changes(loop)
        for key in known:  # Some may have been deleted during that write.
            loop.queue.add(key)
        await first_of(loop.run(), until_closed(), gone.wait())
