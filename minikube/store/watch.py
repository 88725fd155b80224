"""One reader's queue of changes. A commit only appends to it, so a slow or faulty reader holds up no writer."""

import asyncio
import logging
from collections.abc import Callable, Sequence

from minikube.api.errors import Expired
from minikube.store.protocol import Change

log = logging.getLogger(__name__)

BUFFER_BYTES = 32 << 20
MISSED_AT_ONCE = 200  # They may need decoding, and other requests must get a turn.


class BufferedWatch:
    def __init__(
        self,
        since: int,
        missed: list[Change],
        wanted: Callable[[Change], bool] | None,
        store_revision: Callable[[], int],
        detach: Callable[["BufferedWatch"], None],
    ) -> None:
        self._since = since
        self._missed = missed
        self._wanted = wanted
        self._store_revision = store_revision
        self._detach = detach
        self._unfiltered: list[Change] = []  # Newer than those in the buffer.
        self._buffer: list[Change] = []
        self._buffered_bytes = 0
        self._arrived = asyncio.Event()
        self._expired = ""
        self._handed_out = since

    @property
    def revision(self) -> int:
        if self._expired:
            return self._handed_out
        waiting = self._missed or self._buffer or self._unfiltered
        return waiting[0].after.revision - 1 if waiting else max(self._since, self._store_revision())

    async def changes(self) -> Sequence[Change]:
        while self._missed:
            await asyncio.sleep(0)
            some, self._missed = self._missed[:MISSED_AT_ONCE], self._missed[MISSED_AT_ONCE:]
            if wanted := self._select(some):
                self._handed_out = wanted[-1].after.revision
                return wanted
        await self._arrived.wait()
        if self._expired:
            raise Expired(self._expired)
        self._arrived.clear()
        changes, self._buffer, self._buffered_bytes = self._buffer, [], 0
        self._handed_out = changes[-1].after.revision
        return changes

    def close(self) -> None:
        self._detach(self)

    def offer(self, change: Change) -> None:
        """Called inside a commit. The reader's filter runs afterwards, in a callback that need not wake its task."""
        if change.after.revision <= self._since:
            return
        if self._wanted is None:
            self._append(change)
            return
        if not self._unfiltered:
            asyncio.get_running_loop().call_soon(self._filter)
        self._unfiltered.append(change)

    def expire(self, why: str) -> None:
        self._expired = why
        self._missed.clear()
        self._buffer.clear()
        self._unfiltered.clear()
        self._arrived.set()
        self.close()

    def _filter(self) -> None:
        changes, self._unfiltered = self._unfiltered, []
        for change in self._select(changes):
            self._append(change)

    def _select(self, changes: list[Change]) -> list[Change]:
        try:
            return list(filter(self._wanted, changes))
        except Exception as error:
            log.exception("a watch's selector failed")
            self.expire(f"this watch's selector failed ({error!r}); the daemon's log has the details")
            return []

    def _append(self, change: Change) -> None:
        self._buffer.append(change)
        self._buffered_bytes += len(change.after.json)
        self._arrived.set()
        if self._buffered_bytes > BUFFER_BYTES:
            self.expire(f"this watch fell more than {BUFFER_BYTES >> 20} MiB behind; list again and read faster")
