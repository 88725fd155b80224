"""Places held for pods that cannot be bound yet, because their victims are leaving or their volumes being made."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from minikube.api.meta import key_of
from minikube.api.resource import Key
from minikube.scheduler.cluster import ClusterState, PlacedPod


class Reservations:
    def __init__(self, cluster: ClusterState) -> None:
        self._cluster = cluster
        self._held: dict[Key, PlacedPod] = {}  # Each is also placed in the cluster.

    def __contains__(self, key: Key) -> bool:
        return key in self._held

    def hold(self, placed: PlacedPod) -> None:
        self._held[key_of(placed.pod)] = placed
        self._cluster.add(placed)

    def release(self, key: Key) -> str:
        """Give up the pod's place, and name the node that it was on, if any."""
        if placed := self._held.pop(key, None):
            self._cluster.remove(key)
            return placed.node_name
        return ""

    def set_aside_below(self, priority: int) -> AbstractContextManager[None]:
        """A reservation holds only against pods of the same or lower priority."""
        lower = [placed for placed in self._held.values() if placed.pod_info.priority < priority]
        return self._set_aside(lower) if lower else nullcontext()

    @contextmanager
    def _set_aside(self, lower: list[PlacedPod]) -> Iterator[None]:
        for placed in lower:
            self._cluster.remove(key_of(placed.pod))
        try:
            yield
        finally:
            for placed in lower:
                self._cluster.add(placed)
