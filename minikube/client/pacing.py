"""Sharing one event loop between requests, which should never wait long, and any amount of other work.

The loop runs everything that is ready before it next looks at its sockets. A thousand tasks that wake together,
each for a millisecond, are therefore a stall of a second, and so is one task that walks a very large collection.
"""

import asyncio
import time
import types
from collections import deque
from collections.abc import AsyncIterator, Callable, Generator, Iterable
from typing import Literal, TypeVar
from weakref import WeakKeyDictionary

Item = TypeVar("Item")
Result = TypeVar("Result")
Lane = Literal["reconciles", "writes", "watches", "lists", "queries"]  # Each is throttled separately.

TURNS_PER_ROUND: dict[Lane, int] = {"reconciles": 32, "writes": 32, "watches": 64, "lists": 1, "queries": 8}
BATCH_SIZE = 1000
MANY_OBJECTS = 2000
IDLE_SECONDS, IDLE_CHECKS = 0.005, 20
PAUSE_SECONDS_PER_OBJECT = 50e-6
SHORTEST_PAUSE_SECONDS = 0.001


class _Throttle:
    """Admits `per_round` tasks in each iteration of the event loop, first come first served."""

    def __init__(self, per_round: int) -> None:
        self.per_round = per_round
        self.admitted = 0  # In this round. While there are any, `next_round` is scheduled.
        self.waiting: deque[asyncio.Future[None]] = deque()

    def next_round(self) -> None:
        self.admitted = 0
        while self.waiting and self.admitted < self.per_round:
            if not (waiter := self.waiting.popleft()).done():
                waiter.set_result(None)
                self.admitted += 1
        if self.admitted:
            asyncio.get_running_loop().call_soon(self.next_round)


_throttles: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[Lane, _Throttle]] = WeakKeyDictionary()


async def turn(lane: Lane) -> None:
    """Return at once, unless this iteration of the event loop has reached the lane's limit."""
    loop = asyncio.get_running_loop()
    if (throttles := _throttles.get(loop)) is None:
        throttles = _throttles[loop] = {name: _Throttle(turns) for name, turns in TURNS_PER_ROUND.items()}
    throttle = throttles[lane]
    if throttle.admitted >= throttle.per_round:
        throttle.waiting.append(waiter := loop.create_future())
        await waiter
        return
    if not throttle.admitted:
        loop.call_soon(throttle.next_round)
    throttle.admitted += 1


class Lockstep:
    """Takes tasks that are on the same long path through it together, a stage at a time.

    A create is more code than the processor keeps at hand, so one after another they all run cold. A stage fits.
    """

    def __init__(self) -> None:
        self._tasks = 0

    def __enter__(self) -> None:
        self._tasks += 1

    def __exit__(self, *_: object) -> None:
        self._tasks -= 1

    @types.coroutine
    def next_stage(self) -> Generator[None, None, None]:
        """Let the others catch up. A task that is alone goes straight on."""
        if self._tasks > 1:
            yield  # As `asyncio.sleep(0)` does, two calls further down.


async def until_idle() -> None:
    """For work that can wait: return once the event loop has time to spare, or soon enough in any case."""
    for _ in range(IDLE_CHECKS):
        before = time.thread_time()
        await asyncio.sleep(IDLE_SECONDS)
        if time.thread_time() - before < IDLE_SECONDS / 4:
            return


async def batches(items: Iterable[Item]) -> AsyncIterator[list[Item]]:
    """A copy of `items`, in batches. Other tasks run between the batches."""
    present = list(items)
    for start in range(0, len(present), BATCH_SIZE):
        if start:
            await asyncio.sleep(0)
        yield present[start : start + BATCH_SIZE]


async def filtered(items: Iterable[Item], keep: Callable[[Item], object]) -> list[Item]:
    if len(present := list(items)) <= BATCH_SIZE:
        return list(filter(keep, present))
    return [item async for batch in batches(present) for item in batch if keep(item)]


async def compute(objects: int, pure: Callable[[], Result]) -> Result:
    """Call `pure`, on a thread if it reads very many objects. Pass it copies of an informer's live views."""
    return await asyncio.to_thread(pure) if objects > MANY_OBJECTS else pure()


async def pause_after(objects: int, took: float = 0) -> None:
    """Pause after a reconcile that read this many objects, any of which can trigger it again.

    One reconcile for each change would be quadratic. The changes that come during the pause merge into one.
    So did those that came during the seconds that the reconcile `took`, which count towards the pause.
    """
    if (seconds := objects * PAUSE_SECONDS_PER_OBJECT - took) >= SHORTEST_PAUSE_SECONDS:
        await asyncio.sleep(seconds)
