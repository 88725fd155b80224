"""Sharing one event loop between requests, which should never wait long, and any amount of other work.

The loop runs everything that is ready before it next looks at its sockets. A thousand tasks that wake together,
each for a millisecond, are therefore a stall of a second, and so is one task that walks a very large collection.
"""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Literal, TypeVar
from weakref import WeakKeyDictionary

Item = TypeVar("Item")
Result = TypeVar("Result")
Lane = Literal["passes", "writes", "watches"]  # A crowd in one does not hold up the others.

TURNS_PER_ROUND: dict[Lane, int] = {"passes": 16, "writes": 8, "watches": 64}
STRIDE = 1000
MANY_OBJECTS = 2000
IDLE_SECONDS, IDLE_CHECKS = 0.005, 20
REST_SECONDS_PER_OBJECT = 50e-6
SHORTEST_REST_SECONDS = 0.001


class _Line:
    """Lets so many through in each round of the event loop, in their order of arrival."""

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


_lines: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[Lane, _Line]] = WeakKeyDictionary()


async def turn(lane: Lane) -> None:
    """Return at once, unless this round of the event loop has had its fill of such work."""
    loop = asyncio.get_running_loop()
    if (lines := _lines.get(loop)) is None:
        lines = _lines[loop] = {name: _Line(turns) for name, turns in TURNS_PER_ROUND.items()}
    line = lines[lane]
    if line.admitted >= line.per_round:
        line.waiting.append(waiter := loop.create_future())
        await waiter
        return
    if not line.admitted:
        loop.call_soon(line.next_round)
    line.admitted += 1


async def until_idle() -> None:
    """For work that can wait: return once the event loop has time to spare, or soon enough in any case."""
    for _ in range(IDLE_CHECKS):
        before = time.thread_time()
        await asyncio.sleep(IDLE_SECONDS)
        if time.thread_time() - before < IDLE_SECONDS / 4:
            return


async def strides(items: Iterable[Item]) -> AsyncIterator[list[Item]]:
    """What `items` holds now, a part at a time. Others run between the parts."""
    present = list(items)
    for start in range(0, len(present), STRIDE):
        if start:
            await asyncio.sleep(0)
        yield present[start : start + STRIDE]


async def filtered(items: Iterable[Item], keep: Callable[[Item], object]) -> list[Item]:
    if len(present := list(items)) <= STRIDE:
        return list(filter(keep, present))
    return [item async for stride in strides(present) for item in stride if keep(item)]


async def compute(objects: int, pure: Callable[[], Result]) -> Result:
    """Weigh so many objects, on a thread if they are very many. Cached objects never change, but views of them do."""
    return await asyncio.to_thread(pure) if objects > MANY_OBJECTS else pure()


async def rest_after(objects: int) -> None:
    """For the end of a pass that read so many objects, each of which can ask for another.

    One pass for each change would be quadratic. The changes that come during the rest merge into one.
    """
    if (seconds := objects * REST_SECONDS_PER_OBJECT) >= SHORTEST_REST_SECONDS:
        await asyncio.sleep(seconds)
