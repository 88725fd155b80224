"""The default store: objects in memory, made durable by a journal before anybody sees them."""

import asyncio
import logging
import time
from queue import SimpleQueue
from threading import Thread
from typing import Any

from minikube.api.errors import ApiError, Timeout
from minikube.api.resource import Key
from minikube.store.journal import LARGEST_BATCH, Journal, Write
from minikube.store.protocol import Record, Stale
from minikube.store.records import record_at
from minikube.store.watch_cache import WatchCache

log = logging.getLogger(__name__)

Waiter = asyncio.Future[None]

# While the journal finishes nothing, the store is first reported as unready, and then its writers are answered.
UNREADY_SECONDS, GIVE_UP_SECONDS = 5, 30
FAILURE_SHOWN_SECONDS = 10


class MemoryStore(WatchCache):
    is_shared = False

    def __init__(self, journal: Journal | None = None, *, seed_only: bool = False) -> None:
        """A `seed_only` journal gives the first contents, and is told of no change: the store is ephemeral."""
        super().__init__()
        self._journal = None if seed_only else journal
        if journal:
            self._load(*journal.load())
        if seed_only:  # Start past every earlier run, so that a watcher from one of those lists again.
            self._revision = self._loaded_at = max(self._revision, time.time_ns() // 1000)
        self._assigned = self._revision  # Ahead of the revision while writes wait, and after some have failed.
        # At most one write of a key is under way, so that none builds on a write that then fails.
        # Each has the future of its writer, then those of whoever waits for a turn.
        self._waiting: dict[tuple[str, Key], list[Waiter]] = {}
        self._unwritten: SimpleQueue[Write | None] = SimpleQueue()  # None ends the thread.
        self._thread: Thread | None = None
        self._watchdog: asyncio.TimerHandle | None = None
        self._stalled_seconds = 0  # Counted in ticks, so that a suspended process does not look like a hung disk.
        self._last_failure = "", 0.0  # And when it stops being shown.
        self._broken = ""  # Set for good if memory and the journal may disagree.

    async def sync(self) -> None:
        """Reads are never behind: this process makes every write."""

    def write_problem(self) -> str | None:
        if self._stalled_seconds >= UNREADY_SECONDS:
            return f"the disk has finished no write for {self._stalled_seconds} seconds"
        message, until = self._last_failure
        return self._broken or (message if time.monotonic() < until else None)

    async def put(
        self,
        collection: str,
        key: Key,
        obj: dict[str, Any],
        managed_fields: bytes = b"",
        *,
        expected: int,
        counted_at: int | None = None,
    ) -> Record:
        await self._check(collection, key, expected)
        record = self._next_record(key, obj, managed_fields)
        return await self._commit(Write(collection, record, deleted=False, before=self.get(collection, key)))

    async def delete(self, collection: str, key: Key, *, expected: int, marked: dict[str, Any] | None = None) -> Record:
        current = await self._check(collection, key, expected)
        if current is None:
            raise Stale
        update = self._next_record(key, marked, current.managed_fields) if marked else None
        record = self._next_record(key, marked or current.object, current.managed_fields)
        return await self._commit(Write(collection, record, deleted=True, before=current, marked=update))

    async def close(self) -> None:
        while self._waiting:
            await _join(next(reversed(self._waiting.values())))  # Raises Timeout if the disk hangs.
        if self._watchdog:
            self._watchdog.cancel()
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

    def _next_record(self, key: Key, obj: dict[str, Any], managed: bytes) -> Record:
        self._assigned += 1
        return record_at(self._assigned, key, obj, managed)

    async def _commit(self, write: Write) -> Record:
        if self._broken:
            raise ApiError(self._broken)
        record = write.record
        if self._journal is None:
            self._publish_write(write)
            await asyncio.sleep(0)  # Give watchers their turn, as waiting for the disk would.
            return record
        loop = asyncio.get_running_loop()
        if self._thread is None:
            self._thread = Thread(target=self._write_batches, args=(self._journal, loop), name="journal", daemon=True)
            self._thread.start()
        waiter = loop.create_future()
        self._waiting[write.collection, record.key] = [waiter]
        loop.call_soon(self._unwritten.put, write)  # So that the writes of one turn of the loop share an fsync.
        self._watchdog = self._watchdog or loop.call_later(1, self._check_progress)
        await waiter
        return record

    def _write_batches(self, journal: Journal, loop: asyncio.AbstractEventLoop) -> None:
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
        self._stalled_seconds = 0
        if failure:
            self._last_failure = str(failure), time.monotonic() + FAILURE_SHOWN_SECONDS
        for write in batch:
            waiters = self._waiting.pop((write.collection, write.record.key))
            if (error := failure or self._try_to_publish(write)) and not waiters[0].done():
                waiters[0].set_exception(error)
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_result(None)

    def _publish_write(self, write: Write) -> None:
        if write.marked:
            self._publish(write.collection, write.marked, deleted=False)
        self._publish(write.collection, write.record, deleted=write.deleted)

    def _try_to_publish(self, write: Write) -> ApiError | None:
        try:
            self._publish_write(write)
        except Exception as error:
            log.exception("cannot publish %s %s", write.collection, write.record.key)
            self._broken = (
                f"a write reached the disk but not the server's memory ({error!r}); "
                "nothing is lost: restart with `mkube down` and `mkube up`"
            )
            return ApiError(self._broken)
        return None

    def _check_progress(self) -> None:
        """Once a second, while any write is under way."""
        self._watchdog = asyncio.get_running_loop().call_later(1, self._check_progress) if self._waiting else None
        self._stalled_seconds += bool(self._waiting)
        if self._stalled_seconds >= GIVE_UP_SECONDS:
            for waiters in self._waiting.values():
                for waiter in waiters:
                    if not waiter.done():
                        waiter.set_exception(Timeout(f"the write may or may not be made: {self.write_problem()}"))
                del waiters[1:]


def _join(waiters: list[Waiter]) -> Waiter:
    waiters.append(asyncio.get_running_loop().create_future())
    return waiters[-1]
