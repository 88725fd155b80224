"""The Secrets, ConfigMaps and claims that pods use, each watched by name: a node may read only its own pods'."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from minikube.api import pods
from minikube.api.errors import MkubeError
from minikube.api.resource import Key, Resource, T
from minikube.api.resources import CONFIG_MAPS, SECRETS
from minikube.client.informer import Informer
from minikube.client.protocol import Client, Scope
from minikube.kubelet.suspension import Countdown

if TYPE_CHECKING:
    from minikube.api.types.core import PodSpec

SYNC_SECONDS = 10


@dataclass(slots=True)
class _Watch:
    informer: Informer[Any]
    task: asyncio.Task[None]
    users: int = 0


class ObjectWatches:
    """A node's watches. Each lasts as long as some pod uses it."""

    def __init__(self, client: Client, tasks: asyncio.TaskGroup) -> None:
        self._client = client
        self._tasks = tasks
        self._open: dict[tuple[Resource[Any], Key], _Watch] = {}

    @contextmanager
    def using(self, resource: Resource[T], key: Key) -> Iterator[Informer[T]]:
        if (resource, key) not in self._open:
            name = re.sub(r"[\\,=]", r"\\\g<0>", key.name)  # A pod may refer to a name that nothing could have.
            informer = Informer(self._client, resource, Scope(key.namespace, fields=f"metadata.name={name}"))
            self._open[resource, key] = _Watch(informer, self._tasks.create_task(informer.run()))
        watch = self._open[resource, key]
        watch.users += 1
        try:
            yield watch.informer
        finally:
            watch.users -= 1
            if not watch.users:
                self._open.pop((resource, key)).task.cancel()


class PodReferences(ExitStack):
    """The objects that one pod refers to, which are watched until this is closed."""

    def __init__(self, watches: ObjectWatches, namespace: str) -> None:
        super().__init__()
        self._watches = watches
        self._namespace = namespace
        self._changed: Callable[[], None] | None = None
        self._informers: dict[tuple[Resource[Any], str], Informer[Any]] = {}

    @contextmanager
    def notifying(self, changed: Callable[[], None]) -> Iterator[None]:
        """Call `changed` when any of the objects does, and close after the block."""
        self._changed = changed
        try:
            yield
        finally:
            self._changed = None
            self.close()

    def get(self, resource: Resource[T], name: str) -> T | None:
        """An object that is followed already."""
        informer: Informer[T] | None = self._informers.get((resource, name))
        return informer.get(self._key(resource, name)) if informer else None

    async def follow(self, resource: Resource[T], name: str) -> T | None:
        if (resource, name) not in self._informers:
            informer = self.enter_context(self._watches.using(resource, self._key(resource, name)))
            self.enter_context(informer.subscription(lambda old, new: self._changed() if self._changed else None))
            self._informers[resource, name] = informer
        if not (synced := self._informers[resource, name].synced).is_set():
            try:
                with closing(Countdown(SYNC_SECONDS)) as countdown:
                    async with countdown.timeout():
                        await synced.wait()
            except TimeoutError:
                raise MkubeError(f'cannot read the {resource.kind} "{name}" from the API server') from None
        return self.get(resource, name)

    async def follow_all(self, spec: PodSpec) -> None:
        for name in pods.config_map_names(spec):
            await self.follow(CONFIG_MAPS, name)
        for name in pods.secret_names(spec):
            await self.follow(SECRETS, name)

    def _key(self, resource: Resource[Any], name: str) -> Key:
        return Key(self._namespace if resource.namespaced else "", name)
