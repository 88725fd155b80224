"""A queue of keys in which repeats merge, and no key is worked on twice at once."""

import asyncio
from collections.abc import Hashable
from typing import Generic, TypeVar

# Rounding can leave a deadline slightly in the future, which would otherwise be retried without time passing.
SHORTEST_DELAY = 0.001

K = TypeVar("K", bound=Hashable)


class WorkQueue(Generic[K]):
    def __init__(self) -> None:
        # A key is in `_ready` exactly when it is dirty and not processing.
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._dirty: set[K] = set()
        self._processing: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}

    def add(self, key: K) -> None:
        if key not in self._dirty:
            self._dirty.add(key)
            if key not in self._processing:
                self._ready.put_nowait(key)

    def add_after(self, key: K, seconds: float) -> None:
        """Of two delays for one key the shorter applies. It is cancelled when the key is next taken."""
        loop, seconds = asyncio.get_running_loop(), max(seconds, SHORTEST_DELAY)
        if timer := self._timers.get(key):
            if timer.when() <= loop.time() + seconds:
                return
            timer.cancel()
        self._timers[key] = loop.call_later(seconds, self.add, key)

    async def take(self) -> K:
        key = await self._ready.get()
        self._dirty.remove(key)
        self._processing.add(key)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        return key

    def done(self, key: K) -> None:
        self._processing.remove(key)
        if key in self._dirty:
            self._ready.put_nowait(key)

    def close(self) -> None:
        while self._timers:
            self._timers.popitem()[1].cancel()
