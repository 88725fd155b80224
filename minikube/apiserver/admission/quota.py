"""ResourceQuota: refuse the write that would exceed one.

A quota's `status.used` trails the truth, since a controller writes it, so it cannot be what decides. The ledger
keeps its own sums, straight from the store's changes, and lets one charged write a namespace through at a time.
"""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from minikube.api import quantity, quota
from minikube.api.resources import PODS, RESOURCE_QUOTAS
from minikube.apiserver.admission.request import Request, every
from minikube.store.protocol import Change, Store

if TYPE_CHECKING:
    from minikube.api.types.core import ResourceQuota

# Where a quota limits one of these, a container that leaves it unsaid could take any amount.
MUST_BE_STATED = {
    f"{prefix}{name}": (side, name)
    for prefix, side in (("", "requests"), ("requests.", "requests"), ("limits.", "limits"))
    for name in ("cpu", "memory")
}


@dataclass
class Account:
    """A namespace that has quotas."""

    quotas: list[ResourceQuota]
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    used: dict[str, list[Counter[str]]] = field(default_factory=dict)  # By collection, a sum for each quota.


class Ledger:
    def __init__(self, store: Store, base: Ledger | None = None) -> None:
        """In a rehearsal, `base` has the real store's quotas."""
        self._store = store
        self._base = base
        self._accounts: dict[str, Account] = {}
        self._followed: set[str] = set()
        store.observe(RESOURCE_QUOTAS.name, self._on_quota)

    def charge(self, request: Request) -> AbstractAsyncContextManager[int | None]:
        account = self._account(request.key.namespace)
        if account is None or request.subresource not in ("", "resize"):
            return nullcontext()
        if not any(request.resource.name in quota.collections_of(each) for each in account.quotas):
            return nullcontext()
        return self._charge(account, request)

    def _account(self, namespace: str) -> Account | None:
        if self._base and namespace not in self._accounts and (real := self._base._account(namespace)):
            self._accounts[namespace] = Account(real.quotas)
        return self._accounts.get(namespace)

    @asynccontextmanager
    async def _charge(self, account: Account, request: Request) -> AsyncIterator[int]:
        async with account.turn:
            for each, used in zip(account.quotas, self._sums(account, request), strict=True):
                if quota.in_scope(each, request.resource.name, request.object):
                    _check_stated(each, request)
                    _check_room(each, used, request)
            yield self._store.revision

    def _sums(self, account: Account, request: Request) -> list[Counter[str]]:
        collection = request.resource.name
        if collection not in self._followed:
            self._followed.add(collection)
            self._store.observe(collection, partial(self._on_change, collection))
        if collection not in account.used:
            objects = every(self._store, request.resource, request.key.namespace)
            account.used[collection] = [quota.total(each, collection, objects) for each in account.quotas]
        return account.used[collection]

    def _on_change(self, collection: str, change: Change) -> None:
        account = self._accounts.get(change.after.key.namespace)
        if account is None or collection not in account.used:
            return
        for each, used in zip(account.quotas, account.used[collection], strict=True):
            used.subtract(quota.total(each, collection, [change.before.object] if change.before else []))
            used.update(quota.total(each, collection, [] if change.deleted else [change.after.object]))

    def _on_quota(self, change: Change) -> None:
        if change.before and not change.deleted and change.before.object["spec"] == change.after.object["spec"]:
            return
        namespace, name = change.after.key
        account = self._account(namespace) or self._accounts.setdefault(namespace, Account([]))
        others = [each for each in account.quotas if each["metadata"]["name"] != name]
        changed: list[ResourceQuota] = [] if change.deleted else [change.after.object]  # type: ignore[list-item]
        account.quotas = sorted(others + changed, key=lambda each: each["metadata"]["name"])
        account.used.clear()
        if not account.quotas:
            del self._accounts[namespace]


def _check_stated(limit: ResourceQuota, request: Request) -> None:
    if not request.creates(PODS) or request.object["spec"].get("resources"):
        return
    spec, gaps = request.object["spec"], []
    for limited in sorted(MUST_BE_STATED.keys() & limit["spec"].get("hard", {}).keys()):
        side, name = MUST_BE_STATED[limited]
        containers = (*spec["containers"], *spec.get("initContainers", ()))
        if silent := sorted(c["name"] for c in containers if name not in c["resources"].get(side, ())):
            gaps.append(f"{limited} for: {','.join(silent)}")
    if gaps:
        raise request.refusal(f"failed quota: {limit['metadata']['name']}: must specify {'; '.join(gaps)}")


def _check_room(limit: ResourceQuota, used: Counter[str], request: Request) -> None:
    collection = request.resource.name
    hard = {name: quantity.milli(amount) for name, amount in limit["spec"].get("hard", {}).items()}
    # Subtracting Counters keeps only what grows: a write that takes no more is allowed even over the limit.
    wanted = quota.total(limit, collection, [request.object]) - quota.total(
        limit, collection, filter(None, [request.old])
    )
    if over := sorted(name for name in wanted.keys() & hard.keys() if used[name] + wanted[name] > hard[name]):
        raise request.refusal(
            f"exceeded quota: {limit['metadata']['name']}, requested: {_listed(wanted, over)}, "
            f"used: {_listed(used, over)}, limited: {_listed(hard, over)}"
        )


def _listed(amounts: Mapping[str, int], names: Iterable[str]) -> str:
    return ",".join(f"{name}={quota.to_string(name, amounts[name])}" for name in names)
