"""Watching objects until a condition holds."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from minikube.api.errors import MkubeError
from minikube.cli.kube.session import ApiSession
from minikube.cli.kube.targets import ObjectRef, with_kinds
from minikube.cli.output import waiting
from minikube.client.watcher import WatchState

LONGEST_SECONDS = 10**8  # A timer takes no more on some systems.


def changes(session: ApiSession, target: ObjectRef) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """("LISTED", all of them), then each change with its one object, for ever. An expired watch means a new list."""
    watcher = WatchState()
    while True:
        with watcher.attempt():
            if watcher.revision is None:
                listing = session.rest.call("GET", target.collection, query=target.selectors)
                watcher.listed(listing["metadata"]["resourceVersion"])
                yield "LISTED", with_kinds(target, listing)
            query = {**target.selectors, "resourceVersion": watcher.revision, "allowWatchBookmarks": True}
            for change, obj in session.rest.watch(target.collection, query):
                watcher.received(obj)
                if change != "BOOKMARK":
                    yield change, [obj]
        time.sleep(watcher.delay)


def states(session: ApiSession, target: ObjectRef) -> Iterator[dict[str, Any] | None]:
    """The object as it is and then after each change, for ever. None while it does not exist."""
    for change, objects in changes(session, target):
        yield objects[0] if objects and change != "DELETED" else None


def wait_until_gone(session: ApiSession, target: ObjectRef, uid: str) -> None:
    with waiting(f"{target} to be deleted"):
        wait_for_deletion(session, target, uid)


def wait_for_deletion(session: ApiSession, target: ObjectRef, uid: str) -> None:
    next(state for state in states(session, target) if state is None or state["metadata"]["uid"] != uid)


@contextmanager
def deadline(seconds: float, message: str) -> Iterator[None]:
    """Fail with `message` if the block takes longer. With no positive `seconds` it may take for ever."""

    def expire(*_: object) -> NoReturn:
        raise MkubeError(message)

    outer_handler = signal.signal(signal.SIGALRM, expire)
    outer_seconds, _ = signal.setitimer(signal.ITIMER_REAL, min(max(seconds, 0), LONGEST_SECONDS))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, outer_seconds)
        signal.signal(signal.SIGALRM, outer_handler)
