"""ResourceQuota: refuse the write that would exceed one.

A quota's `status.used` lags, since a controller writes it, so it cannot be what decides. The tracker keeps its
own sums from the store's changes. A write reserves what it takes until it ends, so that many can share an fsync.
It may yet fail, so nothing is refused for the sake of a reservation: the next write waits, and is checked again.
"""

from __future__ import annotations

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from minikube.api import quantity, quota
from minikube.api.errors import Forbidden
from minikube.api.resources import PODS, RESOURCE_QUOTAS
from minikube.apiserver.admission.request import Request, list_objects
from minikube.store.protocol import Change, Store

if TYPE_CHECKING:
    from minikube.api.types.core import ResourceQuota

# Where a quota limits one of these, a container that does not set it could take any amount.
MUST_SPECIFY = {
    f"{prefix}{name}": (side, name)
    for prefix, side in (("", "requests"), ("requests.", "requests"), ("limits.", "limits"))
    for name in ("cpu", "memory")
}


@dataclass
class NamespaceUsage:
    """A namespace that has quotas."""

    quotas: list[ResourceQuota]
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    used: dict[str, list[Counter[str]]] = field(default_factory=dict)  # By collection, a sum for each quota.
    writes: set[asyncio.Future[None]] = field(default_factory=set)  # Those under way.
    reserved: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # By quota.


class QuotaTracker:
    def __init__(self, store: Store, base: QuotaTracker | None = None) -> None:
        """In a trial, `base` has the real store's quotas."""
        self._store = store
        self._base = base
        self._by_namespace: dict[str, NamespaceUsage] = {}
        self._followed: set[str] = set()
        store.observe(RESOURCE_QUOTAS.name, self._on_quota)

    def charge(self, request: Request) -> AbstractAsyncContextManager[int | None]:
        usage = self._usage_in(request.key.namespace)
        if usage is None or request.subresource not in ("", "resize"):
            return nullcontext()
        if not any(request.resource.name in quota.collections_of(each) for each in usage.quotas):
            return nullcontext()
        return self._charge(usage, request)

    def _usage_in(self, namespace: str) -> NamespaceUsage | None:
        if self._base and namespace not in self._by_namespace and (real := self._base._usage_in(namespace)):
            self._by_namespace[namespace] = NamespaceUsage(real.quotas)
        return self._by_namespace.get(namespace)

    @asynccontextmanager
    async def _charge(self, usage: NamespaceUsage, request: Request) -> AsyncIterator[int]:
        async with usage.lock:
            if usage.writes and self._store.is_shared:  # There, each counted write would make the others stale.
                await asyncio.wait(usage.writes)
            try:
                wanted = self._check(usage, request)
            except Forbidden:
                if not usage.writes:
                    raise
                await asyncio.wait(usage.writes)
                wanted = self._check(usage, request)
        usage.writes.add(ended := asyncio.get_running_loop().create_future())
        for name, amounts in wanted.items():
            usage.reserved[name].update(amounts)
        try:
            yield self._store.revision
        finally:
            for name, amounts in wanted.items():
                usage.reserved[name].subtract(amounts)
            usage.writes.remove(ended)
            ended.set_result(None)

    def _check(self, usage: NamespaceUsage, request: Request) -> dict[str, Counter[str]]:
        """What the write takes of each quota."""
        wanted, collection = {}, request.resource.name
        for each, used in zip(usage.quotas, self._sums(usage, request), strict=True):
            if quota.in_scope(each, collection, request.object):
                _check_specified(each, request)
                name, before = each["metadata"]["name"], quota.total(each, collection, filter(None, [request.old]))
                # Subtracting Counters keeps only what grows: a write that takes no more is allowed even over the limit.
                wanted[name] = quota.total(each, collection, [request.object]) - before
                _check_limits(each, used + usage.reserved[name], wanted[name], request)
        return wanted

    def _sums(self, usage: NamespaceUsage, request: Request) -> list[Counter[str]]:
        collection = request.resource.name
        if collection not in self._followed:
            self._followed.add(collection)
            self._store.observe(collection, partial(self._on_change, collection))
        if collection not in usage.used:
            objects = list_objects(self._store, request.resource, request.key.namespace)
            usage.used[collection] = [quota.total(each, collection, objects) for each in usage.quotas]
        return usage.used[collection]

    def _on_change(self, collection: str, change: Change) -> None:
        usage = self._by_namespace.get(change.after.key.namespace)
        if usage is None or collection not in usage.used:
            return
        for each, used in zip(usage.quotas, usage.used[collection], strict=True):
            used.subtract(quota.total(each, collection, [change.before.object] if change.before else []))
            used.update(quota.total(each, collection, [] if change.deleted else [change.after.object]))

    def _on_quota(self, change: Change) -> None:
        if change.before and not change.deleted and change.before.object["spec"] == change.after.object["spec"]:
            return
        namespace, name = change.after.key
        usage = self._usage_in(namespace) or self._by_namespace.setdefault(namespace, NamespaceUsage([]))
        others = [each for each in usage.quotas if each["metadata"]["name"] != name]
        changed: list[ResourceQuota] = [] if change.deleted else [change.after.object]  # type: ignore[list-item]
        usage.quotas = sorted(others + changed, key=lambda each: each["metadata"]["name"])
        usage.used.clear()
        if change.deleted and not usage.writes:
            usage.reserved.pop(name, None)
        if not usage.quotas:
            del self._by_namespace[namespace]


def _check_specified(limit: ResourceQuota, request: Request) -> None:
    if not request.creates(PODS) or request.object["spec"].get("resources"):
        return
    spec, gaps = request.object["spec"], []
    for limited in sorted(MUST_SPECIFY.keys() & limit["spec"].get("hard", {}).keys()):
        side, name = MUST_SPECIFY[limited]
        containers = (*spec["containers"], *spec.get("initContainers", ()))
        if lacking := sorted(c["name"] for c in containers if name not in c["resources"].get(side, ())):
            gaps.append(f"{limited} for: {','.join(lacking)}")
    if gaps:
        raise request.forbidden(f"failed quota: {limit['metadata']['name']}: must specify {'; '.join(gaps)}")


def _check_limits(limit: ResourceQuota, used: Counter[str], wanted: Counter[str], request: Request) -> None:
    hard = {name: quantity.milli(amount) for name, amount in limit["spec"].get("hard", {}).items()}
    if over := sorted(name for name in wanted.keys() & hard.keys() if used[name] + wanted[name] > hard[name]):
        raise request.forbidden(
            f"exceeded quota: {limit['metadata']['name']}, requested: {_listed(wanted, over)}, "
            f"used: {_listed(used, over)}, limited: {_listed(hard, over)}"
        )


def _listed(amounts: Mapping[str, int], names: Iterable[str]) -> str:
    return ",".join(f"{name}={quota.to_string(name, amounts[name])}" for name in names)
