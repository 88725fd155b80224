"""A kubelet's API client, for `node partition`: while it is partitioned, every request fails."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from minikube.api.errors import Unreachable
from minikube.api.resource import Resource, T
from minikube.client.protocol import EVERYTHING, Client, Scope, WatchEvent


class PartitionableClient:
    def __init__(self, client: Client) -> None:
        self.partitioned = False
        self._client = client

    def __getattr__(self, name: str) -> Any:
        """Every method of `Client` but `watch`: each is one request."""
        method = getattr(self._client, name)

        async def request(*arguments: Any, **options: Any) -> Any:
            self._check()
            return await method(*arguments, **options)

        return request

    def _check(self) -> None:
        if self.partitioned:
            raise Unreachable("this node is partitioned from the API server")

    async def watch(
        self, resource: Resource[T], scope: Scope = EVERYTHING, *, since: str
    ) -> AsyncGenerator[WatchEvent[T], None]:
        self._check()
        async with aclosing(self._client.watch(resource, scope, since=since)) as events:
            async for event in events:
                self._check()
                yield event
