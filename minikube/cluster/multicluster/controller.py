"""Keeps a cluster's imports in step with its own exports and those of the clusters that it is linked with."""

import asyncio
import socket
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any

from minikube.api.address_plan import API_PORT, LINK_RANGE
from minikube.api.errors import MkubeError, first_cause
from minikube.api.meta import is_deleting, key_of
from minikube.api.multicluster import GROUP, LINK_SOURCE, SERVICE_EXPORTS, SERVICE_IMPORTS
from minikube.api.resource import Key
from minikube.api.resources import CUSTOM_RESOURCE_DEFINITIONS, ENDPOINT_SLICES, NAMESPACES, SERVICES
from minikube.client.context import Context
from minikube.client.informer import Informer
from minikube.client.loop import RACES, Loop
from minikube.client.tasks import first_of
from minikube.cluster import links
from minikube.cluster.folder import Folder
from minikube.cluster.multicluster import channel, definitions, exports
from minikube.cluster.multicluster.exporter import Exporter
from minikube.cluster.multicluster.exports import Target, Verdict
from minikube.cluster.multicluster.imports import ImportWriter, import_of
from minikube.cluster.multicluster.peer import Peer
from minikube.cluster.multicluster.relays import API, Relays, Remote
from minikube.network.kernel import links as kernel

RELOAD_SECONDS = 60
DEFINITIONS = Key("", GROUP)  # In the queue, beside the Services' keys and API.


class LinkController:
    # Each is set while the cluster has links.
    _exporter: Exporter
    _writer: ImportWriter
    _relays: Relays
    _loop: Loop[Key]
    _namespaces: Informer[Any]

    def __init__(self, folder: Folder, context: Context, gateway: str, is_local: Callable[[str], bool]) -> None:
        self._folder = folder
        self._context = context
        self._gateway = gateway
        self._is_local = is_local
        self._tokens: dict[str, str] = {}
        self._peers: dict[str, Peer] = {}
        self._changed, self._loaded = asyncio.Event(), asyncio.Event()
        self._problem = f"no answer in {RELOAD_SECONDS} s; see {folder.log}"
        self._has_imports = True  # From an earlier run, perhaps.

    async def reload(self) -> None:
        """Returns once the links on disk are in force."""
        self._loaded.clear()
        self._changed.set()
        try:
            async with asyncio.timeout(RELOAD_SECONDS):
                await self._loaded.wait()
        except TimeoutError:
            raise MkubeError(f'the cluster "{self._folder.name}" cannot serve its links yet: {self._problem}') from None

    async def run(self) -> None:
        """With no link left it removes the imports, and then watches nothing until there is another."""
        while True:
            self._changed.clear()
            installed = (await self._context.informer(CUSTOM_RESOURCE_DEFINITIONS)).get(Key("", SERVICE_IMPORTS.name))
            try:
                if links.peers(self._folder) or (installed and self._has_imports):
                    await self._serve()
            except Exception as error:
                self._problem = str(first_cause(error))
                raise
            if not self._changed.is_set():
                self._loaded.set()
                await self._changed.wait()

    async def _serve(self) -> None:
        context, self._has_imports = self._context, True
        await definitions.install(context)
        await kernel.apply(
            self._gateway,
            kernel.drop_route(LINK_RANGE, kernel.UNREACHABLE),
            kernel.address(kernel.LOOPBACK, LINK_SOURCE),
        )
        services, slices = await context.informer(SERVICES), await context.informer(ENDPOINT_SLICES)
        self._namespaces = await context.informer(NAMESPACES)
        with ExitStack() as stack:
            own, imports = (stack.enter_context(context.informer.using(r)) for r in (SERVICE_EXPORTS, SERVICE_IMPORTS))
            await own.synced.wait()
            await imports.synced.wait()
            self._exporter = Exporter(
                own, services, slices, self._is_local, self._gateway, context.addresses.gateway, self._tokens
            )
            self._writer = ImportWriter(context.client, imports, services, slices)
            async with asyncio.TaskGroup() as tasks:
                self._relays = Relays(self._gateway, tasks, self._connect)
                loop = await self._new_loop()
                self._peers.clear()
                server = channel.serve(self._folder.link_socket, self._exporter.answer)
                await first_of(self._follow_links(), loop.run(), server)
                for key in {API, *self._relays.services(), *self._known_keys()}:
                    await self._reconcile(key)
        self._has_imports = False

    async def _new_loop(self) -> Loop[Key]:
        def of_namespace(namespace: Any) -> Iterable[Key]:
            name = key_of(namespace).name
            return [key for peer in self._peers.values() for key in peer.exports if key.namespace == name]

        crds = await self._context.informer(CUSTOM_RESOURCE_DEFINITIONS)
        loop = self._loop = Loop("service-import", self._reconcile, workers=4)
        self._exporter.queue_changes(loop)
        loop.follow(self._writer.imports, lambda each: [key_of(each)])
        loop.follow(self._writer.services, import_of)
        loop.follow(self._writer.slices, import_of)
        loop.follow(self._namespaces, of_namespace)
        loop.follow(crds, lambda each: [DEFINITIONS] if key_of(each).name.endswith(f".{GROUP}") else [])
        return loop

    def _known_keys(self) -> set[Key]:
        objects = *self._exporter.exports.all(), *self._writer.imports.all()
        return {*map(key_of, objects), *(key for each in self._writer.services.all() for key in import_of(each))}

    async def _follow_links(self) -> None:
        """Returns when none is left."""

        async def follow(peer: Peer) -> None:
            await peer.follow(self._loop.queue.add)
            self._changed.set()

        following: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._changed.clear()
                tokens, affected = links.peers(self._folder), {API}
                self._tokens.clear()
                self._tokens.update(tokens)
                for name, peer in list(self._peers.items()):
                    if tokens.get(name) != peer.token:
                        following.pop(name).cancel()
                        self._peers.pop(name).forget()
                        affected.update(peer.exports)
                for name in tokens.keys() - self._peers.keys():
                    peer = self._peers[name] = Peer(self._folder, name, tokens[name])
                    following[name] = tasks.create_task(follow(peer))
                    affected.update(peer.exports)
                if not tokens:
                    return
                for key in affected:
                    self._loop.queue.add(key)
                self._loaded.set()
                await self._changed.wait()

    async def _connect(self, key: Key, remote: Remote) -> socket.socket:
        if remote.cluster == self._folder.name:
            return await self._exporter.connect(key, remote.target)
        if (peer := self._peers.get(remote.cluster)) is None:
            raise ConnectionRefusedError
        return await peer.connect(key, remote.target)

    async def _reconcile(self, key: Key) -> None:
        if key == DEFINITIONS:
            await definitions.install(self._context)
        elif key == API:  # Its own too, so that an operator can use one kind of kubeconfig for every cluster.
            names = [*self._peers, self._folder.name] if self._peers else []
            remotes = [Remote(name, Target("", "TCP", API_PORT)) for name in names]
            await self._relays.update(API, [(name, "") for name in names], remotes)
        else:
            await self._reconcile_service(key)

    async def _reconcile_service(self, key: Key) -> None:
        namespace = self._namespaces.get(Key("", key.namespace))
        peers = self._peers if namespace and not is_deleting(namespace) else {}
        found = {name: peer.exports[key].copy() for name, peer in peers.items() if key in peer.exports}
        endpoints = {
            (name, endpoint["addresses"][0])
            for name, export in found.items()
            for each in export["slices"].values()
            for endpoint in each["endpoints"]
        }
        remotes = {Remote(name, target) for name, export in found.items() for target in exports.targets(export)}
        addresses = await self._relays.update(key, endpoints, remotes)
        valid = exports.validity(self._writer.services.get(key))
        ready = Verdict(False, "Pending", "this cluster is linked with no other" if valid.holds else valid.message)
        conflict = Verdict(False, "NoConflicts", "the Service is not exported")
        own = self._exporter.get(key) if peers else None
        if own:
            found[self._folder.name] = own
        try:
            if found:
                merged = exports.merge(found)
                await self._writer.write(key, merged, found, addresses)
                if own:
                    ready, conflict = Verdict(True, "Exported", "the Service is exported"), merged.conflict
            else:
                await self._writer.remove(key)
        except RACES:
            raise
        except MkubeError as error:
            await self._report(key, Valid=valid, Ready=Verdict(False, "Failed", str(error)))
            raise
        await self._report(key, Valid=valid, Ready=ready, Conflict=conflict)

    async def _report(self, key: Key, **verdicts: Verdict) -> None:
        if export := self._exporter.exports.get(key):
            await self._writer.write_conditions(export, verdicts)
