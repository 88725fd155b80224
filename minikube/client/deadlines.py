"""Timeouts for blocks that are many, and nearly always end in time.

`asyncio.timeout` starts and cancels a timer for each block, which comes to a twentieth of a create. These share one.
"""

import asyncio
import math
from typing import Any, Self, cast


class Deadlines:
    def __init__(self) -> None:
        self._running: set[Deadline] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._next_check = math.inf  # No running deadline is due before it.

    def within(self, seconds: float) -> "Deadline":
        """`with deadlines.within(5):` does as `async with asyncio.timeout(5):`."""
        deadline = Deadline(self._running, seconds)
        self._check_by(deadline.due)
        return deadline

    def _check_by(self, due: float) -> None:
        if due < self._next_check:
            if self._timer:
                self._timer.cancel()
            self._timer, self._next_check = asyncio.get_running_loop().call_at(due, self._check), due

    def _check(self) -> None:
        now = max(self._next_check, asyncio.get_running_loop().time())  # A timer may fire a little early.
        for deadline in [each for each in self._running if each.due <= now]:
            deadline.expire()
        self._next_check = math.inf
        self._check_by(min((each.due for each in self._running), default=math.inf))


class Deadline:
    __slots__ = ("_cancellations", "_running", "_task", "due", "expired")

    def __init__(self, running: set["Deadline"], seconds: float) -> None:
        self._running = running
        self._task = cast("asyncio.Task[Any]", asyncio.current_task())
        self._cancellations = self._task.cancelling()
        self.due = self._task.get_loop().time() + seconds
        self.expired = False

    def lift(self) -> None:
        """The rest of the block may take any time."""
        self._running.discard(self)

    def expire(self) -> None:
        self.lift()
        self.expired = True
        self._task.cancel()

    def __enter__(self) -> Self:
        self._running.add(self)
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self._running.discard(self)
        # If somebody else has cancelled the task too, it stays cancelled.
        if self.expired and self._task.uncancel() <= self._cancellations and isinstance(error, asyncio.CancelledError):
            raise TimeoutError from error
