"""Reads the spec of an access review, and writes its status."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from minikube.api.errors import BadRequest, Cause, Invalid
from minikube.api.resource import Object, Resource
from minikube.api.resources import LOCAL_SUBJECT_ACCESS_REVIEWS, SELF_SUBJECT_ACCESS_REVIEWS
from minikube.api.validation.field import show
from minikube.apiserver.auth.identity import Attributes, User

if TYPE_CHECKING:
    from minikube.api.types.rbac import PolicyRule


def attributes_of(caller: User, resource: Resource[Any], review: Object) -> Attributes:
    spec = review["spec"]
    about, path = spec.get("resourceAttributes"), spec.get("nonResourceAttributes")

    def invalid(field: str, why: str) -> Invalid:
        cause = Cause("FieldValueInvalid", f"spec.{field}", f"Invalid value: {show(spec.get(field, ''))}: {why}")
        return Invalid.of(resource.kind, resource.group, "", [cause])

    if (about is None) == (path is None):
        raise invalid(
            "resourceAttributes", "exactly one of nonResourceAttributes or resourceAttributes must be specified"
        )
    if resource == SELF_SUBJECT_ACCESS_REVIEWS:
        user = caller
    elif spec.get("user") or spec.get("groups"):
        user = User(spec.get("user", ""), tuple(spec.get("groups", ())), spec.get("uid", ""), spec.get("extra", {}))
    else:
        raise invalid("user", "at least one of user or group must be specified")
    # Whoever may ask about one namespace must not learn about another.
    namespace = review["metadata"].get("namespace")
    if resource == LOCAL_SUBJECT_ACCESS_REVIEWS and (not namespace or (about or {}).get("namespace") != namespace):
        raise BadRequest(f"spec.resourceAttributes.namespace must match namespace: {namespace}")
    if about is None:
        return Attributes(user, path.get("verb", ""), path=path.get("path", ""))
    verb, group, plural, *rest = (about.get(name, "") for name in Attributes._fields[1:7])
    return Attributes(user, verb, group, plural or "*", *rest)


def rules_status(rules: Sequence[PolicyRule]) -> dict[str, Any]:
    return {
        "resourceRules": [rule for rule in rules if rule.get("resources")],
        "nonResourceRules": [rule for rule in rules if rule.get("nonResourceURLs")],
        "incomplete": False,
    }
