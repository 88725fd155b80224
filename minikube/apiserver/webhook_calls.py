"""The webhooks whose latest call failed or was slow, for `mkube why`.

No object shows that such a webhook has been cured, and nobody may call it again for long. So the call is kept, in a
form that changes nothing, and is made again when somebody asks.
"""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import orjson

from minikube.api import clock
from minikube.api.errors import MkubeError
from minikube.api.resource import Object
from minikube.client.inspection import SLOW_CALL

SLOW_SECONDS = 2
KEPT_SECONDS = 600
# Nothing is kept of these, since a handshake shows whether they last.
UNREACHED = re.compile(r'Post "[^"]*": (dial tcp|tls: |no endpoints|no service port|service "|cannot route)')

Repeat = Callable[[], Awaitable[object]]


class BadCall(NamedTuple):
    problem: str
    time: float
    repeat: Repeat


class WebhookCalls:
    def __init__(self) -> None:
        self._bad: dict[bytes, BadCall] = {}  # By the webhook's whole configuration, so that any change starts afresh.

    @contextmanager
    def observing(self, webhook: Object, repeat: Repeat) -> Iterator[None]:
        """Around a call and the reading of its answer. `repeat` does both again, as a dry run."""
        started = time.monotonic()
        try:
            yield
        except MkubeError as error:
            if not UNREACHED.search(str(error)):
                self._keep(webhook, f"its latest call failed: {error}", repeat)
            raise
        if (seconds := time.monotonic() - started) >= SLOW_SECONDS:
            self._keep(webhook, f"{SLOW_CALL}: it took {seconds:.1f} s", repeat)
        elif self._bad:
            self._bad.pop(_key(webhook), None)

    async def problem(self, webhook: Object) -> str:
        """What was wrong with its latest call, if that still is."""
        self._forget_old()
        if (call := self._bad.get(key := _key(webhook))) is None:
            return ""
        try:
            async with asyncio.timeout(SLOW_SECONDS):
                await call.repeat()
        except TimeoutError:
            return call.problem
        except MkubeError as error:
            return f"its latest call failed: {error}"
        if self._bad.get(key) is call:
            del self._bad[key]
        return ""

    def _keep(self, webhook: Object, problem: str, repeat: Repeat) -> None:
        self._forget_old()
        self._bad[_key(webhook)] = BadCall(problem, clock.now(), repeat)

    def _forget_old(self) -> None:
        self._bad = {key: call for key, call in self._bad.items() if clock.now() - call.time < KEPT_SECONDS}


def _key(webhook: Object) -> bytes:
    return orjson.dumps(webhook, option=orjson.OPT_SORT_KEYS)
