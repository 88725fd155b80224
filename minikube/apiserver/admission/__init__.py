"""Admission: the one chain that every write and every CONNECT passes, in Kubernetes' order.

    mutate:    built-in plugins, then `mutating` steps; all of them once more if a step changed the object
               (the registry then prepares the object and validates it)
    validate:  built-in plugins, then `validating` steps
    quota:     last, around the write to the store

A built-in plugin is a plain function, and reads the store directly, so it never acts on a stale cache. A step is a
coroutine and may take seconds. No lock is held meanwhile: if the object changes, the write starts again.
"""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Self

from minikube.api.resources import CERTIFICATE_SIGNING_REQUESTS, ROLES
from minikube.apiserver.admission import (
    certificates,
    classes,
    feature_gates,
    limit_ranges,
    mountable_secrets,
    namespaces,
    node_support,
    nodes,
    pod_security,
    pods,
    storage,
)
from minikube.apiserver.admission.quota import Ledger
from minikube.apiserver.admission.request import Request
from minikube.apiserver.auth import Auth
from minikube.store.protocol import Store

__all__ = ["Admission", "Request"]

Plugin = Callable[[Request, Store], None]
Step = Callable[[Request, Store], Awaitable[None]]

MUTATING: tuple[Plugin, ...] = (
    namespaces.guard_lifecycle,
    feature_gates.drop_disabled_fields,
    limit_ranges.apply_defaults,
    pods.add_service_account,
    nodes.restrict,
    pods.taint_new_node,
    classes.resolve_priority,
    pods.add_default_tolerations,
    classes.default_storage_class,
    storage.protect_while_in_use,
    classes.apply_runtime_class,
    classes.default_ingress_class,
)
VALIDATING: tuple[Plugin, ...] = (
    certificates.record_requester,
    limit_ranges.enforce,
    mountable_secrets.enforce,
    pod_security.enforce,
    node_support.warn,
    classes.allow_one_default_priority,
    storage.allow_resize,
    certificates.refuse_masters,
)
# These write a status or have a kind of their own, which the other plugins do not expect.
SPECIAL_SUBRESOURCES = {"status", "scale", "binding", "eviction", "token", "exec", "attach", "portforward", "proxy"}
FOR_SPECIAL_SUBRESOURCES: tuple[Plugin, ...] = (namespaces.guard_lifecycle, nodes.restrict)
AUTHORIZED_BY_CONTENT = (ROLES.group, CERTIFICATE_SIGNING_REQUESTS.group)


class Admission:
    def __init__(self, store: Store, auth: Auth, ledger: Ledger | None = None) -> None:
        self._store = store
        self._auth = auth
        self._ledger = ledger or Ledger(store)
        self.mutating: list[Step] = []
        self.validating: list[Step] = []

    def over(self, rehearsal: Store, auth: Auth) -> Self:
        """The same chain, reading a rehearsal."""
        layered = type(self)(rehearsal, auth, Ledger(rehearsal, self._ledger))
        layered.mutating, layered.validating = self.mutating, self.validating
        return layered

    async def admit(self, request: Request) -> None:
        """Both phases, for a request that has nothing to prepare between them."""
        await self.mutate(request)
        await self.validate(request)

    async def mutate(self, request: Request) -> None:
        """Afterwards `request.object` may be another object."""
        for plugin in FOR_SPECIAL_SUBRESOURCES if request.subresource in SPECIAL_SUBRESOURCES else MUTATING:
            plugin(request, self._store)
        before = request.object
        for step in self.mutating:
            await step(request, self._store)
        if request.object is not before and not request.is_reinvocation:
            request.is_reinvocation = True
            await self.mutate(request)

    async def validate(self, request: Request) -> None:
        if request.resource.group in AUTHORIZED_BY_CONTENT and request.object and not request.options.trusted:
            self._auth.admit(request.attributes(), request.object, request.old)
        for plugin in () if request.subresource in SPECIAL_SUBRESOURCES else VALIDATING:
            plugin(request, self._store)
        for step in self.validating:
            await step(request, self._store)
        if self.mutating or self.validating:  # The namespace may have been deleted meanwhile.
            namespaces.guard_lifecycle(request, self._store)

    def within_quota(self, request: Request) -> AbstractAsyncContextManager[int | None]:
        """Held around the write to the store, so that two requests cannot both take the last of a quota.

        It gives the `counted_at` of `Store.put`.
        """
        return self._ledger.charge(request)
