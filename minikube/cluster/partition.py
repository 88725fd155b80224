"""A kubelet's API client, for `node partition`: while it is partitioned, every request fails."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any, Literal

from minikube.api.errors import Unreachable
from minikube.api.resource import Key, Object, Resource, T
from minikube.client.protocol import EVERYTHING, Client, Discovered, Listing, PatchType, Propagation, Scope, WatchEvent


class PartitionableClient:
    def __init__(self, client: Client) -> None:
        self.partitioned = False
        self._client = client

    @property
    def _reachable(self) -> Client:
        self._check()
        return self._client

    def _check(self) -> None:
        if self.partitioned:
            raise Unreachable("this node is partitioned from the API server")

    async def resources(self) -> Discovered:
        return await self._reachable.resources()

    async def get(self, resource: Resource[T], key: Key) -> T:
        return await self._reachable.get(resource, key)

    async def get_aggregated(self, api_version: str, path: str = "", query: Mapping[str, str] | None = None) -> Object:
        return await self._reachable.get_aggregated(api_version, path, query)

    async def list(self, resource: Resource[T], scope: Scope = EVERYTHING) -> Listing[T]:
        return await self._reachable.list(resource, scope)

    async def watch(
        self, resource: Resource[T], scope: Scope = EVERYTHING, *, since: str
    ) -> AsyncGenerator[WatchEvent[T], None]:
        async with aclosing(self._reachable.watch(resource, scope, since=since)) as events:
            async for event in events:
                self._check()
                yield event

    async def create(self, resource: Resource[T], obj: T) -> T:
        return await self._reachable.create(resource, obj)

    async def update(self, resource: Resource[T], obj: T, *, subresource: str = "") -> T:
        return await self._reachable.update(resource, obj, subresource=subresource)

    async def patch(
        self, resource: Resource[T], key: Key, patch: Any, *, how: PatchType = "merge", subresource: str = ""
    ) -> T:
        return await self._reachable.patch(resource, key, patch, how=how, subresource=subresource)

    async def delete(
        self,
        resource: Resource[Any],
        key: Key,
        *,
        uid: str | None = None,
        grace_seconds: int | None = None,
        propagation: Propagation | None = None,
    ) -> None:
        await self._reachable.delete(resource, key, uid=uid, grace_seconds=grace_seconds, propagation=propagation)

    async def subresource(
        self,
        method: Literal["GET", "POST", "PUT"],
        resource: Resource[Any],
        key: Key,
        name: str,
        body: Object | None = None,
    ) -> Object:
        return await self._reachable.subresource(method, resource, key, name, body)

    async def logs(self, pod: Key, container: str, *, tail: int | None = None, previous: bool = False) -> bytes:
        return await self._reachable.logs(pod, container, tail=tail, previous=previous)
