"""Running coroutines: for as long as the daemon lives, or until the first of several ends."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from minikube.api.errors import MkubeError
from minikube.client.backoff import backoff

log = logging.getLogger(__name__)

HEALTHY_SECONDS = 60


async def keep_running(name: str, run: Callable[[], Awaitable[object]]) -> None:
    """Await `run()` until it returns. When it crashes, log why and start it again."""
    loop, crashes = asyncio.get_running_loop(), 0
    while True:
        started = loop.time()
        try:
            await run()
        except Exception as error:
            crashes = 1 if loop.time() - started > HEALTHY_SECONDS else crashes + 1
            unexpected = None if isinstance(error, MkubeError) else error
            log.error("%s crashed and will be restarted: %s", name, error, exc_info=unexpected)
            await asyncio.sleep(backoff(crashes, first=0.1, longest=10))
        else:
            return


async def first_of(*coroutines: Coroutine[Any, Any, object]) -> None:
    """Run them until one ends, then stop the others. Its failure is raised as it is, not in a group."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()
