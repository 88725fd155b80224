"""What a component is given: a client, the caches that its process shares, and a way to report events."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

from minikube.api.address_plan import DEFAULT_PLAN, AddressPlan
from minikube.api.resource import Resource, T
from minikube.api.resources import BUILT_IN
from minikube.client.events import EventSink, Recorder
from minikube.client.informer import Handler, Informer
from minikube.client.intercepted import InterceptedServices
from minikube.client.protocol import EVERYTHING, Client, Scope
from minikube.client.tasks import keep_running

_BUILT_IN = frozenset(BUILT_IN)


class Informers:
    """One informer for each resource and scope, which runs while it has users. `observer` subscribes to them all."""

    def __init__(
        self, client: Client, tasks: asyncio.TaskGroup, scopes: Mapping[Resource[Any], Scope], observer: Handler[Any]
    ) -> None:
        self._client = client
        self._tasks = tasks
        self._scopes = scopes
        self._observer = observer
        self._running: dict[tuple[Resource[Any], Scope], tuple[Informer[Any], asyncio.Task[None]]] = {}
        self._users: Counter[tuple[Resource[Any], Scope]] = Counter()

    async def __call__(self, resource: Resource[T], *, metadata_only: bool = False) -> Informer[T]:
        """The shared informer, once it has synced. It then runs until the context closes."""
        informer = self._acquire(self._key(resource, metadata_only))
        await informer.synced.wait()
        return informer

    @contextmanager
    def using(
        self, resource: Resource[T], *, metadata_only: bool = False, scope: Scope | None = None
    ) -> Iterator[Informer[T]]:
        """The shared informer, which may not have synced yet. It stops when its last user leaves."""
        key = (resource, scope) if scope else self._key(resource, metadata_only)
        informer = self._acquire(key)
        try:
            yield informer
        finally:
            self._users[key] -= 1
            if not self._users[key]:
                del self._users[key]
                self._running.pop(key)[1].cancel()

    def stop_all(self) -> None:
        for _, task in self._running.values():
            task.cancel()

    def _key(self, resource: Resource[Any], metadata_only: bool) -> tuple[Resource[Any], Scope]:
        """A custom kind's metadata is cached apart, so that it stays readable while a conversion webhook is down."""
        scope = self._scopes.get(resource, EVERYTHING)
        return resource, replace(scope, metadata_only=True) if metadata_only and resource not in _BUILT_IN else scope

    def _acquire(self, key: tuple[Resource[Any], Scope]) -> Informer[Any]:
        if key not in self._running:
            started = Informer(self._client, *key)
            self._running[key] = started, self._tasks.create_task(self._follow(started))
        self._users[key] += 1
        return self._running[key][0]

    async def _follow(self, informer: Informer[Any]) -> None:
        with informer.subscription(self._observer):
            await keep_running(f"the cache of {informer.resource.name}", informer.run)


@dataclass(frozen=True)
class Context:
    client: Client
    informer: Informers
    events: Recorder
    intercepted: InterceptedServices = field(default_factory=InterceptedServices)
    addresses: AddressPlan = DEFAULT_PLAN

    def with_client(self, client: Client) -> Self:
        """The same caches, with writes and events made as another user."""
        return replace(self, client=client, events=replace(self.events, client=client))

    def named(self, component: str, host: str = "") -> Self:
        """The same, with events reported as coming from `component`."""
        return replace(self, events=replace(self.events, component=component, host=host))


@asynccontextmanager
async def open_context(
    client: Client, scopes: Mapping[Resource[Any], Scope] | None = None, *, addresses: AddressPlan = DEFAULT_PLAN
) -> AsyncIterator[Context]:
    """`scopes` narrows some caches, as for a lone kubelet that may see only its own pods."""
    async with asyncio.TaskGroup() as tasks:
        sink = EventSink()
        informers = Informers(client, tasks, scopes or {}, sink.on_change)
        writer = tasks.create_task(keep_running("the writer of events", sink.run))
        cleaner = tasks.create_task(sink.forget_deleted())
        try:
            yield Context(client, informers, Recorder(sink, client, "mkube"), addresses=addresses)
        finally:
            writer.cancel()
            cleaner.cancel()
            informers.stop_all()
