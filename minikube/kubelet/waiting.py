"""Sleeping until something happens."""

import asyncio
import math
from contextlib import suppress

from minikube.api import clock

# Timers stand still while the machine sleeps, but tokens expire. So a long wait looks at the wall clock this often.
CLOCK_CHECK_SECONDS = 30


async def wait(event: asyncio.Event, seconds: float = math.inf) -> None:
    """Return once `event` is set or the time is up by either clock, leaving the event clear for the next call."""
    if seconds == math.inf:
        await event.wait()
        event.clear()
        return
    deadline, seconds = clock.now() + seconds, max(seconds, 0.001)
    while seconds > 0 and not event.is_set():
        with suppress(TimeoutError):
            async with asyncio.timeout(min(seconds, CLOCK_CHECK_SECONDS)):
                await event.wait()
        seconds = min(seconds - CLOCK_CHECK_SECONDS, deadline - clock.now())
    event.clear()
