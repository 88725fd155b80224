"""The default store: objects in memory, made durable by a journal before anybody sees them."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

from minikube.api.resource import Key
from minikube.store.journal import LARGEST_BATCH, Journal, Write
from minikube.store.mirror import Mirror
from minikube.store.protocol import Record, Stale
from minikube.store.records import record_at


class MemoryStore(Mirror):
    def __init__(self, journal: Journal | None = None, *, seed_only: bool = False) -> None:
        """A `seed_only` journal gives the first contents, and is told of no change."""
        super().__init__()
        self._journal = None if seed_only else journal
        if journal:
            self._load(*journal.load())
        self._assigned = self._revision  # Ahead of the revision while writes wait, and after some have failed.
        # In revision order, and at most one for a key, so that the failure of one cannot undermine another.
        self._waiting: dict[tuple[str, Key], tuple[Write, asyncio.Future[Exception | None]]] = {}
        self._committer: asyncio.Task[None] | None = None
        self._disk = ThreadPoolExecutor(1, "journal")

    async def sync(self) -> None:
        """Reads are never behind: this process makes every write."""

    async def put(
        self, collection: str, key: Key, obj: dict[str, Any], managed_fields: bytes = b"", *, expected: int
    ) -> Record:
        await self._check(collection, key, expected)
        return await self._commit(collection, key, obj, managed_fields, deleted=False)

    async def delete(self, collection: str, key: Key, *, expected: int, final: dict[str, Any] | None = None) -> Record:
        current = await self._check(collection, key, expected)
        if current is None:
            raise Stale
        return await self._commit(collection, key, final or current.object, current.managed_fields, deleted=True)

    async def close(self) -> None:
        if self._committer:
            await self._committer
        if self._journal:
            self._journal.close()
        self._disk.shutdown()

    async def _check(self, collection: str, key: Key, expected: int) -> Record | None:
        while earlier := self._waiting.get((collection, key)):
            await asyncio.shield(earlier[1])
        current = self.get(collection, key)
        if (current.revision if current else 0) != expected:
            raise Stale
        return current

    async def _commit(self, collection: str, key: Key, obj: dict[str, Any], managed: bytes, *, deleted: bool) -> Record:
        self._assigned += 1
        record = record_at(self._assigned, key, obj, managed)
        if self._journal is None:
            self._publish(collection, record, deleted=deleted)
            await asyncio.sleep(0)  # Give watchers their turn, as waiting for the disk would.
            return record
        outcome: asyncio.Future[Exception | None] = asyncio.get_running_loop().create_future()
        self._waiting[collection, key] = Write(collection, record, deleted), outcome
        self._committer = self._committer or asyncio.create_task(self._commit_waiting(self._journal))
        if error := await asyncio.shield(outcome):
            raise error
        return record

    async def _commit_waiting(self, journal: Journal) -> None:
        """Group commit: what arrives during one fsync shares the next."""
        while batch := list(islice(self._waiting.values(), LARGEST_BATCH)):
            failure = None
            try:
                await asyncio.get_running_loop().run_in_executor(self._disk, journal.append, [w for w, _ in batch])
            except Exception as error:
                failure = error
            for (collection, record, deleted), outcome in batch:
                del self._waiting[collection, record.key]
                if failure is None:
                    self._publish(collection, record, deleted=deleted)
                outcome.set_result(failure)
        self._committer = None
