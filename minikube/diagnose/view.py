"""The cluster as one diagnosis sees it. Each list is fetched and indexed once, when it is first needed."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from minikube.api import clock, events
from minikube.api.meta import key_of, labels_of, uid_on_node
from minikube.api.resource import Key, Object, Resource, T
from minikube.api.resources import EVENTS, PODS
from minikube.client.informer import IndexBy, by_controller_uid, by_label, by_namespace
from minikube.client.protocol import Client, Scope

if TYPE_CHECKING:
    from minikube.api.types.core import Event, Pod

# For this long, an object with no errors is assumed to be starting.
GRACE_SECONDS = 10


# The TCP ports on which a pod listens, each with whether other pods can reach it; or None if that is not known.
Listeners = Callable[[Object], Mapping[int, bool] | None]


def unknown(_pod: Object) -> None:
    """The `Listeners` for callers that only read the API."""


class ClusterView:
    def __init__(self, client: Client, namespace: str, listeners: Listeners = unknown) -> None:
        self.listeners = listeners
        self.client = client
        self.namespace = namespace  # Empty for all.
        self._lists: dict[Resource[Any], Sequence[Any]] = {}
        self._indexes: dict[tuple[Resource[Any], IndexBy[Any]], dict[Hashable, list[Any]]] = {}

    async def all(self, resource: Resource[T]) -> Sequence[T]:
        if resource not in self._lists:
            scope = Scope(self.namespace if resource.namespaced else "")
            self._lists[resource] = (await self.client.list(resource, scope)).items
        return self._lists[resource]

    async def where(self, resource: Resource[T], by: IndexBy[T], value: Hashable) -> Sequence[T]:
        if (resource, by) not in self._indexes:
            index: dict[Hashable, list[T]] = {}
            for obj in await self.all(resource):
                for each in by(obj):
                    index.setdefault(each, []).append(obj)
            self._indexes[resource, by] = index
        return self._indexes[resource, by].get(value, ())

    async def in_namespace_of(self, obj: Object, resource: Resource[T]) -> Sequence[T]:
        """Those in the same namespace."""
        return await self.where(resource, by_namespace, key_of(obj).namespace)

    async def named(self, resource: Resource[T], name: str, referrer: Object) -> T | None:
        key = Key(key_of(referrer).namespace if resource.namespaced else "", name)
        return next(iter(await self.where(resource, _by_key, key)), None)

    async def children(self, owner: Object, resource: Resource[T]) -> Sequence[T]:
        return await self.where(resource, by_controller_uid, owner["metadata"].get("uid"))

    async def selected(self, by: Object, labels: Mapping[str, str]) -> list[Pod]:
        """The pods in the namespace of `by` that have all of `labels`, of which there is at least one."""
        groups = [await self.where(PODS, by_label, (key_of(by).namespace, *label)) for label in labels.items()]
        return [pod for pod in min(groups, key=len) if labels.items() <= labels_of(pod).items()]

    async def event(self, obj: Object, *reasons: str, container: str = "", saying: str = "") -> Event | None:
        """The latest about `obj` with one of those reasons, or else the latest warning of any."""
        matching = [
            event
            for event in await self.where(EVENTS, _by_subject, uid_on_node(obj))
            if (event.get("reason") in reasons if reasons else event.get("type") == "Warning")
            and (not container or event["involvedObject"].get("fieldPath", "").endswith(f"{{{container}}}"))
            and saying in event.get("message", "")
        ]
        return max(reversed(matching), key=last_seen, default=None)

    async def message(self, obj: Object, *reasons: str) -> str:
        event = await self.event(obj, *reasons)
        return event.get("message", "") if event else ""


def last_seen(event: Event) -> float:
    return parse_time(events.last_seen(event))


def parse_time(timestamp: str | None) -> float:
    return clock.parse(timestamp) if timestamp else 0


def is_recent(timestamp: str | None) -> bool:
    return clock.now() - parse_time(timestamp) < GRACE_SECONDS


def is_new(obj: Object) -> bool:
    return is_recent(obj["metadata"].get("creationTimestamp"))


def _by_key(obj: Object) -> tuple[Key]:
    return (key_of(obj),)


def _by_subject(event: Object) -> tuple[str | None]:
    return (event["involvedObject"].get("uid"),)
