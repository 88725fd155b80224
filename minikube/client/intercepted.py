"""The Services that `mkube intercept` serves on this machine. This is not in the API, since it must never be stored."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from minikube.api.resource import Key


class InterceptedServices:
    def __init__(self) -> None:
        self._pidfds: dict[Key, int] = {}
        self._handlers: list[Callable[[Key], None]] = []

    def __contains__(self, service: Key) -> bool:
        return service in self._pidfds

    def add(self, service: Key, pidfd: int) -> None:
        """Until that process ends. The descriptor is closed then."""
        self._remove(service)
        self._pidfds[service] = pidfd
        asyncio.get_running_loop().add_reader(pidfd, self._remove, service)
        self._notify(service)

    @contextmanager
    def subscription(self, handler: Callable[[Key], None]) -> Iterator[None]:
        self._handlers.append(handler)
        try:
            yield
        finally:
            self._handlers.remove(handler)

    def _remove(self, service: Key) -> None:
        if (pidfd := self._pidfds.pop(service, None)) is not None:
            asyncio.get_running_loop().remove_reader(pidfd)
            os.close(pidfd)
            self._notify(service)

    def _notify(self, service: Key) -> None:
        for handler in self._handlers:
            handler(service)
