"""The pods that await a decision, by priority; and those that fit nowhere, until something relevant changes."""

import asyncio
import heapq
from itertools import count

from minikube.api.resource import Key
from minikube.scheduler.refusal import ClusterEvent

# After requeuing pods, wait this long for each before requeuing any again. Unschedulable pods
# then take a bounded share of the processor, however busy the cluster is.
PAUSE_SECONDS_PER_POD = 0.002
LONGEST_PARKED_SECONDS = 300  # Also keeps a waiting pod's events from expiring.
NO_CHANGE = ClusterEvent(0)


class PodQueue:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._heap: list[tuple[int, int, Key]] = []  # May hold keys that have since left `_active`.
        self._active: set[Key] = set()
        self._arrivals = count()
        self._arrived = asyncio.Event()
        self._parked: dict[ClusterEvent, dict[Key, int]] = {}  # Priorities, by the changes that they wait for.
        self._since_take = self._pending = NO_CHANGE
        self._paused_until = 0.0
        self._waking: asyncio.TimerHandle | None = None
        self._flushing: asyncio.TimerHandle | None = None

    def add(self, key: Key, priority: int) -> None:
        if key not in self._active:
            self.discard(key)
            self._active.add(key)
            heapq.heappush(self._heap, (-priority, next(self._arrivals), key))
            self._arrived.set()

    def discard(self, key: Key) -> None:
        self._active.discard(key)
        for parked in self._parked.values():
            parked.pop(key, None)

    async def take(self) -> Key:
        while True:
            while not self._heap:
                self._arrived.clear()
                await self._arrived.wait()
            key = heapq.heappop(self._heap)[-1]
            if key in self._active:
                self._active.remove(key)
                self._since_take = NO_CHANGE
                return key

    def park(self, key: Key, priority: int, until: ClusterEvent) -> None:
        """For the pod last taken. What changed while it was being decided on counts too."""
        if key not in self._active:
            self._parked.setdefault(until | ClusterEvent.NODES, {})[key] = priority
            self._flushing = self._flushing or self._loop.call_later(LONGEST_PARKED_SECONDS, self._flush)
            self.notify(self._since_take)

    def notify(self, change: ClusterEvent) -> None:
        self._since_take = change if self._since_take is NO_CHANGE else self._since_take | change  # `|` is slow.
        if self._parked and any(parked and awaited & change for awaited, parked in self._parked.items()):
            self._pending |= change
            self._waking = self._waking or self._loop.call_at(self._paused_until, self._wake)

    def close(self) -> None:
        for timer in filter(None, (self._waking, self._flushing)):
            timer.cancel()

    def _wake(self) -> None:
        woken = [self._parked.pop(awaited) for awaited in list(self._parked) if awaited & self._pending]
        for parked in woken:
            for key, priority in parked.items():
                self.add(key, priority)
        self._paused_until = self._loop.time() + PAUSE_SECONDS_PER_POD * sum(map(len, woken))
        self._waking, self._pending = None, NO_CHANGE

    def _flush(self) -> None:
        self._flushing = None
        self.notify(ClusterEvent.NODES)
