"""Following one object until something is true of it."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from minikube.api.errors import Expired, MkubeError
from minikube.cli.kube.session import Session
from minikube.cli.kube.targets import Target, with_kinds


def states(session: Session, target: Target) -> Iterator[dict[str, Any] | None]:
    """The object as it is and then after each change, for ever. None while it does not exist."""
    while True:
        listing = session.rest.call("GET", target.collection, query=target.selectors)
        yield next(iter(with_kinds(target, listing)), None)
        query = {**target.selectors, "resourceVersion": listing["metadata"]["resourceVersion"]}
        with suppress(Expired):
            for change, obj in session.rest.watch(target.collection, query):
                yield None if change == "DELETED" else obj


def wait_until_gone(session: Session, target: Target, uid: str) -> None:
    next(state for state in states(session, target) if state is None or state["metadata"]["uid"] != uid)


@contextmanager
def deadline(seconds: float, message: str | Callable[[], str]) -> Iterator[None]:
    """Fail with `message` if the block takes longer. With no positive `seconds` it may take for ever."""

    def expire(*_: object) -> NoReturn:
        raise MkubeError(message if isinstance(message, str) else message())

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, max(seconds, 0))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
