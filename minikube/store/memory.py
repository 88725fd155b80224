"""The default store: objects in memory, made durable by a journal before anybody sees them."""

import asyncio
from queue import SimpleQueue
from threading import Thread
from typing import Any

from minikube.api.resource import Key
from minikube.store.journal import LARGEST_BATCH, Journal, Write
from minikube.store.mirror import Mirror
from minikube.store.protocol import Record, Stale
from minikube.store.records import record_at

Outcome = asyncio.Future[None]


class MemoryStore(Mirror):
    def __init__(self, journal: Journal | None = None, *, seed_only: bool = False) -> None:
        """A `seed_only` journal gives the first contents, and is told of no change."""
        super().__init__()
        self._journal = None if seed_only else journal
        if journal:
            self._load(*journal.load())
        self._assigned = self._revision  # Ahead of the revision while writes wait, and after some have failed.
        # At most one write of a key is under way, so that the failure of one cannot undermine another.
        # Each has its writer's outcome, then those of whoever waits for a turn.
        self._waiting: dict[tuple[str, Key], list[Outcome]] = {}
        self._unwritten: SimpleQueue[Write | None] = SimpleQueue()  # None ends the thread.
        self._thread: Thread | None = None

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
        while self._waiting:
            await _join(next(reversed(self._waiting.values())))
        if thread := self._thread:
            self._thread = None
            self._unwritten.put(None)
            thread.join()
        if self._journal:
            self._journal.close()

    async def _check(self, collection: str, key: Key, expected: int) -> Record | None:
        while earlier := self._waiting.get((collection, key)):
            await _join(earlier)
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
        loop = asyncio.get_running_loop()
        if self._thread is None:
            self._thread = Thread(target=self._keep_writing, args=(self._journal, loop), name="journal", daemon=True)
            self._thread.start()
        outcome = loop.create_future()
        self._waiting[collection, key] = [outcome]
        self._unwritten.put(Write(collection, record, deleted, self.get(collection, key)))
        await outcome
        return record

    def _keep_writing(self, journal: Journal, loop: asyncio.AbstractEventLoop) -> None:
        """Group commit, on its own thread: what arrives during one fsync shares the next, however busy the loop is."""
        while first := self._unwritten.get():
            others = (self._unwritten.get() for _ in range(min(self._unwritten.qsize(), LARGEST_BATCH - 1)))
            batch = [first, *filter(None, others)]
            try:
                batch, refused = journal.admit(batch)
                if refused:
                    loop.call_soon_threadsafe(self._finish, refused, journal.disk_full())
                if not batch:
                    continue
                journal.append(batch)
            except Exception as failure:
                loop.call_soon_threadsafe(self._finish, batch, failure)
            else:
                loop.call_soon_threadsafe(self._finish, batch, None)
                journal.write_receipt(batch[-1].record.revision)

    def _finish(self, batch: list[Write], failure: Exception | None) -> None:
        for collection, record, deleted, _ in batch:
            outcomes = self._waiting.pop((collection, record.key))
            if failure is None:
                self._publish(collection, record, deleted=deleted)
            elif not outcomes[0].done():
                outcomes[0].set_exception(failure)
            for outcome in outcomes:
                if not outcome.done():
                    outcome.set_result(None)


def _join(outcomes: list[Outcome]) -> Outcome:
    outcomes.append(asyncio.get_running_loop().create_future())
    return outcomes[-1]
