"""Keeping a kubelet's timeouts fair when the daemon is suspended, by SIGSTOP or by a laptop's sleep.

On waking, every timer that fell due fires before any answer that arrived meanwhile is read, and peers may have
closed their connections. That says nothing about the pod. A process is not told that it was suspended, so this
module watches for a timer that fires late. It needs both clocks: in a sleep, only the wall clock goes on.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from typing import TypeVar

from minikube.api import clock
from minikube.api.errors import MkubeError

Result = TypeVar("Result")

TICK_SECONDS = 0.25  # A tick that takes over twice as long means a suspension.
MAX_RETRIES = 3


class Countdown:
    """Counts down only while this process runs. It starts at once, and must be closed."""

    def __init__(self, seconds: float = math.inf) -> None:
        self._loop = asyncio.get_running_loop()
        self._left = seconds  # At the start of the present tick.
        self._had_late_tick = False
        self._timeout: asyncio.Timeout | None = None
        self._start_tick()

    @property
    def seconds_left(self) -> float:
        return self._left if self._is_late() else max(self._left - (self._loop.time() - self._tick_began), 0)

    @property
    def was_suspended(self) -> bool:
        return self._had_late_tick or self._is_late()

    @asynccontextmanager
    async def timeout(self) -> AsyncIterator[None]:
        """Like `asyncio.timeout`, for the time that is left."""
        async with asyncio.timeout(None if self._left > 0 else 0) as self._timeout:
            try:
                yield
            finally:
                self._timeout = None

    def close(self) -> None:
        self._timer.cancel()

    def _is_late(self) -> bool:
        return max(self._loop.time() - self._tick_began, clock.now() - self._tick_began_by_wall) > 2 * TICK_SECONDS

    def _start_tick(self) -> None:
        self._tick_began, self._tick_began_by_wall = self._loop.time(), clock.now()
        self._timer = self._loop.call_later(min(self._left, TICK_SECONDS), self._end_tick)

    def _end_tick(self) -> None:
        if self._is_late():
            self._had_late_tick = True
        else:
            self._left = self.seconds_left
        if self._left > 0.001:  # Timers are no more exact than that.
            self._start_tick()
            return
        self._left = 0
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(0)


async def retry_if_suspended(attempt: Callable[[], Awaitable[Result]]) -> Result:
    """A failure counts only if this process ran all through the attempt, or if it has been retried too often.

    The limit is for an overloaded daemon, whose ticks are late again and again.
    """
    for _ in range(MAX_RETRIES):
        with closing(Countdown()) as countdown:
            try:
                return await attempt()
            except MkubeError:
                if not countdown.was_suspended:
                    raise
    return await attempt()
