"""Admission: the steps, in order, that may change or refuse a write."""

from contextlib import AbstractAsyncContextManager, nullcontext

from minikube.apiserver.admission.request import Request
from minikube.store.protocol import Store

__all__ = ["Admission", "Request"]


class Admission:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def mutate(self, request: Request) -> None:
        """After defaulting, before `prepare_create` or `prepare_update`. Also for a deletion."""

    async def validate(self, request: Request) -> None:
        """After the kind's own validation."""

    def within_quota(self, request: Request) -> AbstractAsyncContextManager[None]:
        """Held around the write to the store, so that two requests cannot both take the last of a quota."""
        return nullcontext()
