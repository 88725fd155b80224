"""Polling what cannot be watched: usage, logs and diagnoses."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from minikube.api.errors import MkubeError

Emit = Callable[[object], Awaitable[None]]

# However large the cluster, a reading is followed by a pause this many times as long.
PAUSE_FACTOR = 5
LONGEST_PAUSE_SECONDS = 15


async def poll(read: Callable[[], Awaitable[Mapping[str, Any]]], emit: Emit, seconds: float) -> None:
    """Emit each reading that differs from the one before."""
    last = None
    while True:
        began = time.monotonic()
        try:
            reading = await read()
        except MkubeError as error:
            reading = {"error": str(error)}
        pause = min(PAUSE_FACTOR * (time.monotonic() - began), LONGEST_PAUSE_SECONDS)
        if reading != last:
            await emit(last := reading)
        await asyncio.sleep(max(seconds, pause))
