"""Clusters for tests: the context manager `Cluster`, on which the pytest plugin is built, and its errors."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["ApiError", "Cluster", "MkubeError"]

if TYPE_CHECKING:
    from minikube.api.errors import ApiError, MkubeError
    from minikube.testing.cluster import Cluster
else:

    def __getattr__(name: str) -> type:
        """Every pytest run imports this package for its plugin, and should not pay for the rest."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("minikube.testing.cluster" if name == "Cluster" else "minikube.api.errors"), name)
