"""Writes that wait until the informer has them, so that a controller reads its own writes.

A cache lags. A controller that creates three pods and then counts again from the cache finds none, and
creates three more. So every write here returns only once the cache shows it. The next reconcile of the same
object cannot start before this one ends, so it sees them all.
"""

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from minikube.api.errors import AlreadyExists, NotFound, ServiceUnavailable, Timeout, Unreachable
from minikube.api.meta import key_of
from minikube.api.resource import Resource, T
from minikube.client.backoff import backoff
from minikube.client.context import Context
from minikube.client.informer import Informer
from minikube.client.protocol import Client, Propagation

log = logging.getLogger(__name__)

Item = TypeVar("Item")

UNANSWERED = (Unreachable, Timeout, ServiceUnavailable)
ATTEMPTS_BEFORE_LOGGING = 3
LARGEST_BATCH = 128


@dataclass(frozen=True)
class CachedWriter(Generic[T]):
    client: Client
    informer: Informer[T]

    @property
    def resource(self) -> Resource[T]:
        return self.informer.resource

    async def create(self, obj: T) -> T:
        """`obj` must be named: that is what makes it safe to ask again when an answer is lost."""
        for attempt in itertools.count(1):
            try:
                try:
                    created = await self.client.create(self.resource, obj)
                except AlreadyExists:
                    if attempt == 1:
                        raise
                    created = await self.client.get(self.resource, key_of(obj))
                break
            except UNANSWERED as error:
                await self._before_retry("create", obj, attempt, error)
        return await self.seen(created)

    async def update(self, obj: T, *, subresource: str = "") -> T:
        return await self.seen(await self.client.update(self.resource, obj, subresource=subresource))

    async def set_status(self, obj: T, status: Mapping[str, Any]) -> T:
        if status == obj.get("status"):
            return obj
        return await self.update(cast(T, {**obj, "status": status}), subresource="status")

    async def set_metadata(self, obj: T, **fields: Any) -> T:
        """A Conflict if `obj` is no longer current."""
        patch = {"metadata": {"resourceVersion": obj["metadata"]["resourceVersion"], **fields}}
        return await self.seen(await self.client.patch(self.resource, key_of(obj), patch))

    async def delete(self, obj: T, propagation: Propagation | None = None) -> None:
        for attempt in itertools.count(1):
            try:
                with suppress(NotFound):
                    await self.client.delete(
                        self.resource, key_of(obj), uid=obj["metadata"]["uid"], propagation=propagation
                    )
                break
            except UNANSWERED as error:
                await self._before_retry("delete", obj, attempt, error)
        await self.informer.catch_up_on_delete(obj)

    async def seen(self, written: T) -> T:
        """Wait for a stalled watch for as long as the object exists."""
        while True:
            with suppress(TimeoutError):
                await self.informer.catch_up(written)
                return written
            with suppress(*UNANSWERED):
                await self.client.get(self.resource, key_of(written))

    async def _before_retry(self, verb: str, obj: T, attempt: int, error: Exception) -> None:
        if attempt == ATTEMPTS_BEFORE_LOGGING:
            log.warning("cannot %s %s %s, still trying: %s", verb, self.resource.kind, key_of(obj), error)
        await asyncio.sleep(backoff(attempt, first=0.05, longest=5))


async def cached_writer(context: Context, resource: Resource[T]) -> CachedWriter[T]:
    return CachedWriter(context.client, await context.informer(resource))


async def slow_start_batches(act: Callable[[Item], Awaitable[object]], items: Sequence[Item]) -> None:
    """One, then two at once, then four, so that a write that is bound to be refused is tried only once.

    A failure is raised when the rest of its batch is through.
    """
    done, size = 0, 1
    while done < len(items):
        outcomes = await asyncio.gather(*map(act, items[done : done + size]), return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
        done, size = done + size, min(size * 2, LARGEST_BATCH)
