"""Sleeping until something happens."""

import asyncio
import math
from contextlib import suppress


async def wait(event: asyncio.Event, seconds: float = math.inf) -> None:
    """Return once `event` is set or the time is up, leaving it clear for the next round."""
    with suppress(TimeoutError):
        async with asyncio.timeout(None if seconds == math.inf else max(seconds, 0.001)):
            await event.wait()
    event.clear()
