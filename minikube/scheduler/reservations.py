"""Places held for pods that cannot be bound yet, because their victims are leaving or their volumes being made."""

from collections.abc import Iterator
from contextlib import contextmanager

from minikube.api.meta import key_of
from minikube.api.resource import Key
from minikube.scheduler.cluster import Cluster, Placed


class Reservations:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._held: dict[Key, Placed] = {}  # Each is also placed in the cluster.

    def __contains__(self, key: Key) -> bool:
        return key in self._held

    def hold(self, placed: Placed) -> None:
        self._held[key_of(placed.pod)] = placed
        self._cluster.add(placed)

    def release(self, key: Key) -> str:
        """Give up the pod's place, and name the node that it was on, if any."""
        if placed := self._held.pop(key, None):
            self._cluster.remove(key)
            return placed.node_name
        return ""

    @contextmanager
    def set_aside_below(self, priority: int) -> Iterator[None]:
        """A place is held against equals and inferiors only."""
        lesser = [placed for placed in self._held.values() if placed.demand.priority < priority]
        for placed in lesser:
            self._cluster.remove(key_of(placed.pod))
        try:
            yield
        finally:
            for placed in lesser:
                self._cluster.add(placed)
