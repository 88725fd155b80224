"""Keeping a visitor up to date on what cannot be watched: usage, logs and diagnoses."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from minikube.api.errors import MkubeError

Emit = Callable[[object], Awaitable[None]]

# However large the cluster, a reading is followed by a rest this many times as long.
REST = 5
LONGEST_REST_SECONDS = 15


async def repeat(read: Callable[[], Awaitable[Mapping[str, Any]]], emit: Emit, seconds: float) -> None:
    """Emit each reading that differs from the one before."""
    told = None
    while True:
        began = time.monotonic()
        try:
            news = await read()
        except MkubeError as error:
            news = {"error": str(error)}
        rest = min(REST * (time.monotonic() - began), LONGEST_REST_SECONDS)
        if news != told:
            await emit(told := news)
        await asyncio.sleep(max(seconds, rest))
