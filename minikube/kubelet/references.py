"""The Secrets, ConfigMaps and claims that pods use, each watched by name: a node may read only its own pods'."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Any

from minikube.api import pods
from minikube.api.errors import MkubeError
from minikube.api.resource import Key, Resource, T
from minikube.api.resources import CONFIG_MAPS, SECRETS
from minikube.client.context import Informers
from minikube.client.informer import Informer
from minikube.client.protocol import Scope
from minikube.kubelet.suspension import Countdown

if TYPE_CHECKING:
    from minikube.api.types.core import PodSpec

SYNC_SECONDS = 10


class PodReferences(ExitStack):
    """The objects that one pod refers to, which are watched until this is closed."""

    def __init__(self, shared: Informers, namespace: str) -> None:
        super().__init__()
        self._shared = shared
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
            escaped = re.sub(r"[\\,=]", r"\\\g<0>", name)  # A pod may refer to a name that nothing could have.
            scope = Scope(self._key(resource, name).namespace, fields=f"metadata.name={escaped}")
            informer = self.enter_context(self._shared.using(resource, scope=scope))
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
