"""Waiting for a feature's first object, so that it need not be imported or started before."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from minikube.api.resource import Object, Resource
from minikube.client.context import Context

Matches = Callable[[Object], bool]
Triggers = Mapping[Resource[Any], Matches]


async def until_any_exists(context: Context, *resources: Resource[Any], matching: Triggers | None = None) -> None:
    """Return once there is any object of `resources`, or one that is `matching`."""
    triggers: Triggers = {**dict.fromkeys(resources, lambda _: True), **(matching or {})}
    found = asyncio.Event()

    def check(matches: Matches, _old: Object | None, new: Object | None) -> None:
        if new and matches(new):
            found.set()

    with ExitStack() as stack:
        for resource, matches in triggers.items():
            stack.enter_context((await context.informer(resource)).subscription(partial(check, matches)))
        await found.wait()
