"""Waiting for a cluster to catch up. A check passes when it raises nothing and returns None or something true."""

import asyncio
import inspect
import time

from minikube.api.errors import NotFound

NOT_YET = (AssertionError, LookupError, NotFound)


def _passed(check, result):
    assert result is None or result, f"{inspect.getsource(check).strip()} gave {result!r}"
    return result


async def eventually(check, *, within=30):
    """For async tests, on real or virtual time. `check` may be plain or async; its result is returned."""
    loop = asyncio.get_running_loop()
    started = loop.time()
    while True:
        try:
            result = check()
            return _passed(check, await result if inspect.isawaitable(result) else result)
        except NOT_YET:
            if loop.time() - started > within:
                raise
        await asyncio.sleep(max(0.01, (loop.time() - started) / 10))


def until(check, *, within=60):
    """The same for plain tests."""
    started = time.monotonic()
    while True:
        try:
            return _passed(check, check())
        except NOT_YET:
            if time.monotonic() - started > within:
                raise
        time.sleep(min(1, max(0.05, (time.monotonic() - started) / 8)))
