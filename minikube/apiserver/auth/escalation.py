"""Nobody may grant what they do not hold, unless they have the verb `escalate` (roles) or `bind` (bindings)."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import islice, product
from operator import and_
from typing import TYPE_CHECKING, Any

from minikube.api.errors import NotFound
from minikube.api.resource import Object
from minikube.api.resources import CLUSTER_ROLES, ROLES
from minikube.apiserver.auth.identity import Attributes
from minikube.apiserver.auth.rbac import Rbac, has_group, has_name, has_path, has_resource, has_verb

if TYPE_CHECKING:
    from minikube.api.types.rbac import PolicyRule

MAX_LISTED = 100
EVERYTHING: list[PolicyRule] = [
    {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]},
    {"verbs": ["*"], "nonResourceURLs": ["*"]},
]


def check_escalation(rbac: Rbac, request: Attributes, new: Object, old: Object | None) -> None:
    may_escalate = rbac.decide(request._replace(verb="escalate")).allowed
    request = request._replace(name=new["metadata"].get("name", ""))
    if old is not None and _without_gc_fields(new) == _without_gc_fields(old):
        return
    held = rbac.rules_for(request.user, request.namespace)
    granted: Sequence[PolicyRule] | None
    if request.resource in (ROLES.plural, CLUSTER_ROLES.plural):
        if may_escalate:
            return
        granted = new.get("rules", ())
        aggregates = any(role and role.get("aggregationRule") for role in (new, old))
        if aggregates and any(_not_held(held, EVERYTHING)):
            raise request.forbidden("must have cluster-admin privileges to use the aggregationRule")
    else:
        role, name = ROLES if new["roleRef"]["kind"] == "Role" else CLUSTER_ROLES, new["roleRef"]["name"]
        if rbac.decide(request._replace(verb="bind", resource=role.plural, name=name)).allowed:
            return
        granted = rbac.rules_of(new)
        if granted is None:
            raise NotFound.of(role, name)
    if lacking := sorted(set(islice(_not_held(held, granted or ()), MAX_LISTED))):
        raise request.forbidden(
            f'user "{request.user.name}" (groups={_listed(request.user.groups)}) '
            "is attempting to grant RBAC permissions not currently held:\n" + "\n".join(lacking)
        )


def covers(held: Sequence[PolicyRule], rule: PolicyRule) -> bool:
    return rule in held or not any(_not_held(held, [rule]))


def _without_gc_fields(obj: Object) -> Object:
    """Without what the garbage collector changes, which grants nothing."""
    metadata = obj["metadata"]
    return {**obj, "metadata": (metadata.get("labels"), metadata.get("annotations"))}


def _not_held(held: Sequence[PolicyRule], granted: Iterable[PolicyRule]) -> Iterator[str]:
    """Each grant that no single held rule covers.

    A rule is a product of lists, and may be vast. Values that the same held rules cover are alike, so only one
    combination of each is judged: a set of held rules is a bit mask, and a grant is covered if its masks meet.
    """

    def alike(values: Iterable[Any], has: Callable[[PolicyRule, Any], bool]) -> list[tuple[int, list[Any]]]:
        classes: dict[int, list[Any]] = {}
        for value in values:
            classes.setdefault(sum(has(rule, value) << bit for bit, rule in enumerate(held)), []).append(value)
        return list(classes.items())

    for rule in granted:
        verbs = alike(rule.get("verbs", ()), has_verb)
        resources = {
            "APIGroups": alike(rule.get("apiGroups", ()), has_group),
            "Resources": alike(rule.get("resources", ()), has_resource),
            "ResourceNames": alike(rule.get("resourceNames") or [None], has_name),
        }
        for axes in (resources, {"NonResourceURLs": alike(rule.get("nonResourceURLs", ()), has_path)}):
            for classes in product(*axes.values()):
                covering = reduce(and_, (mask for mask, _ in classes))
                if lacking := [verb for mask, some in verbs if not mask & covering for verb in some]:
                    for values in product(*(some for _, some in classes)):
                        parts = [
                            f'{axis}:["{value}"]' for axis, value in zip(axes, values, strict=True) if value is not None
                        ]
                        yield "{" + ", ".join([*parts, f"Verbs:{_listed(lacking)}"]) + "}"


def _listed(values: Iterable[str]) -> str:
    return "[" + " ".join(f'"{value}"' for value in values) + "]"
