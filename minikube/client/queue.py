"""A queue of keys in which repeats merge, and no key is worked on twice at once."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Hashable
from typing import Any, Generic, TypeVar
from weakref import WeakSet

from minikube.api import clock
from minikube.client.histogram import Histogram

# Rounding can leave a deadline slightly in the future, which would otherwise be retried without time passing.
SHORTEST_DELAY = 0.001
# Timers stand still while the machine sleeps, but schedules do not. So a long delay checks the wall clock this often.
CLOCK_CHECK_SECONDS = 30
WAIT_BUCKETS = (1e-05, 0.0001, 0.001, 0.01, 0.1, 1, 10)

K = TypeVar("K", bound=Hashable)


class QueueMetrics:
    """Of all this process's queues of one name."""

    def __init__(self) -> None:
        self.adds = 0
        self.queues: WeakSet[WorkQueue[Any]] = WeakSet()
        self.waits = Histogram(WAIT_BUCKETS)


METRICS: defaultdict[str, QueueMetrics] = defaultdict(QueueMetrics)


class WorkQueue(Generic[K]):
    def __init__(self, name: str = "") -> None:
        self._metrics = METRICS[name] if name else QueueMetrics()
        self._metrics.queues.add(self)
        # A key is in `_ready` exactly when it is dirty and not processing.
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._dirty: dict[K, float] = {}  # With the time at which each was added.
        self._processing: set[K] = set()
        self._timers: dict[K, tuple[float, asyncio.TimerHandle]] = {}  # With the loop time at which it is due.

    def add(self, key: K) -> None:
        if key not in self._dirty:
            self._dirty[key] = time.monotonic()
            self._metrics.adds += 1
            if key not in self._processing:
                self._ready.put_nowait(key)

    def add_after(self, key: K, seconds: float) -> None:
        """Of two delays for one key the shorter applies. It is cancelled when the key is next taken."""
        loop, seconds = asyncio.get_running_loop(), max(seconds, SHORTEST_DELAY)
        if timer := self._timers.get(key):
            if timer[0] <= loop.time() + seconds:
                return
            timer[1].cancel()
        self._start_timer(key, seconds, clock.now() + seconds)

    @property
    def depth(self) -> int:
        return len(self._dirty)

    def is_empty(self) -> bool:
        return self._ready.empty()

    async def take(self) -> K:
        key = await self._ready.get()
        self._metrics.waits.observe(time.monotonic() - self._dirty.pop(key))
        self._processing.add(key)
        if timer := self._timers.pop(key, None):
            timer[1].cancel()
        return key

    def done(self, key: K) -> None:
        self._processing.remove(key)
        if key in self._dirty:
            self._ready.put_nowait(key)

    def close(self) -> None:
        while self._timers:
            self._timers.popitem()[1][1].cancel()

    def _start_timer(self, key: K, seconds: float, wall_deadline: float) -> None:
        loop, seconds = asyncio.get_running_loop(), min(seconds, wall_deadline - clock.now())
        if seconds > CLOCK_CHECK_SECONDS:
            rest = seconds - CLOCK_CHECK_SECONDS
            timer = loop.call_later(CLOCK_CHECK_SECONDS, self._start_timer, key, rest, wall_deadline)
        else:
            timer = loop.call_later(max(seconds, SHORTEST_DELAY), self.add, key)
        self._timers[key] = loop.time() + seconds, timer
