"""The permissions that each user has used. It is a set and not a history, so no amount of traffic pushes one out."""

from collections.abc import Iterable
from itertools import islice, product
from typing import NamedTuple

from minikube.api import clock
from minikube.api.resource import Object
from minikube.apiserver.auth.identity import Attributes

MAX_PER_USER, MAX_IN_ALL, MAX_LENGTH = 5000, 50_000, 1024
# With these verbs the name is the point. With the rest it would tie a role to one run's generated names.
NAMED_VERBS = frozenset(("impersonate", "approve", "sign", "attest"))


class Permission(NamedTuple):
    verb: str
    group: str
    target: str  # "pods", "pods/log", or empty for a `path`.
    namespace: str
    name: str
    path: str


class UsedPermissions:
    def __init__(self) -> None:
        self.since = clock.now()
        self._by_user: dict[str, set[tuple[str, ...]]] = {}
        self._incomplete: set[str] = set()
        self._count = 0

    @property
    def users(self) -> list[str]:
        return sorted(self._by_user)

    def of(self, user: str) -> list[Permission]:
        return [Permission(*each) for each in self._by_user.get(user, ())]

    def is_complete(self, user: str) -> bool:
        return user not in self._incomplete if user in self._by_user else self._count < MAX_IN_ALL

    def add(self, request: Attributes) -> None:
        name = request.name if request.verb in NAMED_VERBS else ""
        self._add(
            request.user.name, (request.verb, request.group, request.target, request.namespace, name, request.path)
        )

    def add_granted(self, request: Attributes, rules: Iterable[Object]) -> None:
        """Whoever grants a permission must hold it."""
        for rule in rules:
            lists = [
                rule.get(field) or [""]
                for field in ("verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs")
            ]
            for verb, group, target, name, path in islice(product(*lists), MAX_PER_USER + 1):
                self._add(request.user.name, (verb, group, target, "" if path else request.namespace, name, path))
            if not self.is_complete(request.user.name):
                return

    def _add(self, user: str, permission: tuple[str, ...]) -> None:
        used = self._by_user.get(user)
        if used is None:
            if self._count >= MAX_IN_ALL or len(user) > MAX_LENGTH:
                return
            used = self._by_user[user] = set()
            self._count += 1
        if permission in used:
            return
        if self._count >= MAX_IN_ALL or len(used) >= MAX_PER_USER or sum(map(len, permission)) > MAX_LENGTH:
            self._incomplete.add(user)
        else:
            used.add(permission)
            self._count += 1
