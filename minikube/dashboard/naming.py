"""How the page names an object. A custom kind may share a built-in one's name, so it carries its group."""

from collections.abc import Iterable
from typing import Any

from minikube.api.meta import key_of
from minikube.api.resource import Key, Object, Resource
from minikube.api.resources import BUILT_IN

Row = dict[str, Any]

BUILT_IN_GROUPS = {resource.group for resource in BUILT_IN}


def reference(api_version: str, kind: str, key: Key) -> Row:
    group = api_version.rpartition("/")[0]
    return {"kind": kind, "group": "" if group in BUILT_IN_GROUPS else group, **key._asdict()}


def reference_to(obj: Object) -> Row:
    return reference(obj["apiVersion"], obj["kind"], key_of(obj))


def identity(obj: Object) -> str:
    return "/".join(reference_to(obj).values())


def of_kind(resources: Iterable[Resource[Any]], kind: str, group: str = "") -> list[Resource[Any]]:
    """Without a group, the built-in one comes first."""
    matching = (each for each in resources if each.kind == kind and group in ("", each.group))
    return sorted(matching, key=lambda each: each.group not in BUILT_IN_GROUPS)
