"""A namespace's LimitRanges give containers their default resources, and bound pods, containers and claims."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from minikube.api import pods, quantity, quota
from minikube.api.resource import Object
from minikube.api.resources import LIMIT_RANGES, PERSISTENT_VOLUME_CLAIMS, PODS
from minikube.apiserver.admission.request import Request, list_objects
from minikube.store.protocol import Store

if TYPE_CHECKING:
    from minikube.api.types.core import LimitRangeItem

Amounts = Mapping[str, str]


def apply_defaults(request: Request, store: Store) -> None:
    if not request.creates(PODS) or not (items := _items(request, store)):
        return
    spec, changes = request.object["spec"], []
    for item in items:
        for role, name in (("container", "containers"), ("init container", "initContainers")):
            for container in spec.get(name, ()) if item["type"] == "Container" else ():
                for side, defaults in (("request", item.get("defaultRequest", {})), ("limit", item.get("default", {}))):
                    given = container["resources"].get(f"{side}s", {})
                    if added := sorted(defaults.keys() - given.keys()):
                        container["resources"][f"{side}s"] = defaults | given
                        changes.append(f"{', '.join(added)} {side} for {role} {container['name']}")
    if changes:
        annotations = request.object["metadata"].setdefault("annotations", {})
        annotations["kubernetes.io/limit-ranger"] = f"LimitRanger plugin set: {'; '.join(changes)}"


def enforce(request: Request, store: Store) -> None:
    claim = request.writes(PERSISTENT_VOLUME_CLAIMS) and (
        not request.old or request.old["spec"] != request.object["spec"]
    )
    if not (claim or request.creates(PODS) or request.subresource == "resize") or not (items := _items(request, store)):
        return
    problems = [
        problem
        for item in items
        for resources in _bounded(item["type"], request)
        for problem in _violations(item, resources.get("requests", {}), resources.get("limits", {}))
    ]
    if problems:
        raise request.forbidden(*dict.fromkeys(problems))


def _items(request: Request, store: Store) -> list[LimitRangeItem]:
    limit_ranges = list_objects(store, LIMIT_RANGES, request.key.namespace)
    return [item for limit_range in limit_ranges for item in limit_range["spec"].get("limits") or ()]


def _bounded(type_: str, request: Request) -> list[Object]:
    """The resource requirements, within the object, that an item of this type limits."""
    spec, kind = request.object["spec"], request.resource.kind
    if type_ == "Container" and kind == "Pod":
        return [container["resources"] for container in (*spec["containers"], *spec.get("initContainers", ()))]
    if type_ != kind:
        return []
    if kind == "PersistentVolumeClaim":
        return [{"requests": spec["resources"]["requests"]}]
    totals = {"requests": pods.requests(spec), "limits": pods.limits(spec)}
    return [{side: {name: quota.to_string(name, n) for name, n in total.items()} for side, total in totals.items()}]


def _violations(item: LimitRangeItem, requests: Amounts, limits: Amounts) -> Iterator[str]:
    per, milli = f"per {item['type']} is", quantity.milli
    for name, least in item.get("min", {}).items():
        rule = f"minimum {name} usage {per} {least}"
        if name not in requests:
            yield f"{rule}.  No request is specified"
        elif milli(requests[name]) < milli(least):
            yield f"{rule}, but request is {requests[name]}"
        elif milli(limits.get(name, least)) < milli(least):
            yield f"{rule}, but limit is {limits[name]}"
    for name, most in item.get("max", {}).items():
        rule = f"maximum {name} usage {per} {most}"
        if name not in limits and item["type"] != "PersistentVolumeClaim":
            yield f"{rule}.  No limit is specified"
        elif milli(limits.get(name, most)) > milli(most):
            yield f"{rule}, but limit is {limits[name]}"
        elif milli(requests.get(name, most)) > milli(most):
            yield f"{rule}, but request is {requests[name]}"
    for name, ratio in item.get("maxLimitRequestRatio", {}).items() if item["type"] != "PersistentVolumeClaim" else ():
        rule = f"{name} max limit to request ratio {per} {ratio}, but"
        request, limit = milli(requests.get(name, "0")), milli(limits.get(name, "0"))
        if not (request and limit):
            side = "limit" if request else "request"
            yield f"{rule} no {side} is specified or {side} is 0"
        elif limit > request * quantity.parse(ratio):
            yield f"{rule} provided ratio is {limit / request:f}"
