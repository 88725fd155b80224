"""Waiting until the controllers have made a cluster ready for its first pod."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress

from minikube.api.resource import Key
from minikube.api.resources import NODES, SERVICE_ACCOUNTS
from minikube.api.well_known import NOT_READY, UNREACHABLE
from minikube.client.context import Context

log = logging.getLogger(__name__)

WAIT_SECONDS = 20


async def wait_until_schedulable(context: Context, names: Sequence[str]) -> None:
    """Return once these nodes take pods and the default account exists, or it has taken too long."""
    nodes, accounts = await context.informer(NODES), await context.informer(SERVICE_ACCOUNTS)
    changed = asyncio.Event()

    def takes_pods(name: str) -> bool:
        node = nodes.get(Key("", name))
        return node is not None and not any(
            t["key"] in (NOT_READY, UNREACHABLE) for t in node["spec"].get("taints", ())
        )

    with nodes.subscription(lambda *_: changed.set()), accounts.subscription(lambda *_: changed.set()):
        with suppress(TimeoutError):
            async with asyncio.timeout(WAIT_SECONDS):
                while not (all(map(takes_pods, names)) and accounts.get(Key("default", "default"))):
                    changed.clear()
                    await changed.wait()
                return
        log.warning("the controllers have not yet made every node schedulable")
