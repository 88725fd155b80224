"""Admission: the steps, in order, that may change or refuse a write.

A step is a function of the request and the store, and reads the store directly, so it never acts on a stale
cache. Webhooks belong at the end of `mutate` and of `validate`, which is why those are coroutines.
"""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from minikube.apiserver.admission import (
    certificates,
    classes,
    feature_gates,
    limit_ranges,
    namespaces,
    node_support,
    pod_security,
    pods,
    storage,
)
from minikube.apiserver.admission.quota import Ledger
from minikube.apiserver.admission.request import Request
from minikube.store.protocol import Store

__all__ = ["Admission", "Request"]

Step = Callable[[Request, Store], None]

MUTATING: tuple[Step, ...] = (
    namespaces.guard_lifecycle,
    feature_gates.drop_disabled_fields,
    limit_ranges.apply_defaults,
    pods.add_service_account,
    pods.taint_new_node,
    classes.resolve_priority,
    pods.add_default_tolerations,
    classes.default_storage_class,
    storage.protect_while_in_use,
    classes.apply_runtime_class,
    classes.default_ingress_class,
)
VALIDATING: tuple[Step, ...] = (
    limit_ranges.enforce,
    pod_security.enforce,
    node_support.warn,
    classes.allow_one_default_priority,
    storage.allow_resize,
    certificates.refuse_masters,
)


class Admission:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._ledger = Ledger(store)

    async def mutate(self, request: Request) -> None:
        """After defaulting, before `prepare_create` or `prepare_update`. Also for a deletion."""
        if request.subresource != "status":
            for step in MUTATING:
                step(request, self._store)

    async def validate(self, request: Request) -> None:
        """After the kind's own validation."""
        if request.subresource != "status":
            for step in VALIDATING:
                step(request, self._store)

    def within_quota(self, request: Request) -> AbstractAsyncContextManager[None]:
        """Held around the write to the store, so that two requests cannot both take the last of a quota."""
        return self._ledger.charge(request)
