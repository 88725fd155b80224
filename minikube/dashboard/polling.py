"""Polling what cannot be watched, or is made of several objects: usage, logs, diagnoses and some tables."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from minikube.api.errors import MkubeError
from minikube.dashboard.naming import Row

Emit = Callable[[object], Awaitable[None]]

# However large the cluster, a reading is followed by a pause this many times as long.
PAUSE_FACTOR = 5
LONGEST_PAUSE_SECONDS = 15
LONGEST_READING_SECONDS = 40


async def readings(read: Callable[[], Awaitable[Row]], seconds: float) -> AsyncIterator[Row]:
    """One that fails is `{"error": why}`, so that the page drops the one before."""
    while True:
        began = time.monotonic()
        try:
            async with asyncio.timeout(LONGEST_READING_SECONDS):
                reading = await read()
        except MkubeError as error:
            reading = {"error": str(error)}
        except TimeoutError:
            reading = {"error": f"there was no answer in {LONGEST_READING_SECONDS} s"}
        pause = min(PAUSE_FACTOR * (time.monotonic() - began), LONGEST_PAUSE_SECONDS)
        yield reading
        await asyncio.sleep(max(seconds, pause))


async def poll(name: str, read: Callable[[], Awaitable[Row]], emit: Emit, seconds: float) -> None:
    """Emit, under that name, each reading that differs from the one before."""
    last = None
    async for reading in readings(read, seconds):
        if reading != last:
            await emit({name: (last := reading)})
