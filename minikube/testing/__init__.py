"""Clusters for tests: the context manager `Cluster`, on which the pytest plugin is built."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from minikube.testing.cluster import Cluster

__all__ = ["Cluster"]


def __getattr__(name: str) -> "type[Cluster]":
    """Every pytest run imports this package for its plugin, and should not pay for the rest."""
    if name != "Cluster":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from minikube.testing.cluster import Cluster

    return Cluster
