"""Reading the metadata and conditions that objects of every kind share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast

import orjson

from minikube.api import clock
from minikube.api.resource import Key, Object, Resource
from minikube.api.well_known import CONFIG_MIRROR

if TYPE_CHECKING:
    from minikube.api.types.core import ObjectReference
    from minikube.api.types.meta import OwnerReference

Value = TypeVar("Value")
Condition = TypeVar("Condition", bound=Mapping[str, Any])


def key_of(obj: Object) -> Key:
    metadata = obj["metadata"]
    return Key(metadata.get("namespace", ""), metadata["name"])


def labels_of(obj: Object) -> Mapping[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Object) -> Mapping[str, str]:
    return obj["metadata"].get("annotations") or {}


def uid_on_node(obj: Object) -> str:
    """The uid in events, and on a pod's node. That of a mirror pod is its static pod's."""
    return annotations_of(obj).get(CONFIG_MIRROR) or obj["metadata"].get("uid", "")


def is_deleting(obj: Object) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp"))


def clone(value: Value) -> Value:
    """A deep copy that may be changed; many times faster than copy.deepcopy."""
    return cast(Value, orjson.loads(orjson.dumps(value)))


def controller_of(obj: Object) -> OwnerReference | None:
    owners: Iterable[OwnerReference] = obj["metadata"].get("ownerReferences") or ()
    for owner in owners:
        if owner.get("controller"):
            return owner
    return None


def controlled_by(resource: Resource[Any], owner: Object) -> OwnerReference:
    """The reference that makes `owner` the controller of the object that carries it."""
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": True,
        "blockOwnerDeletion": True,
    }


def reference_to(obj: Object) -> ObjectReference:
    metadata = obj["metadata"]
    fields = {name: metadata[name] for name in ("namespace", "name", "uid") if name in metadata}
    return cast("ObjectReference", {"kind": obj["kind"], **fields, "apiVersion": obj["apiVersion"]})


def condition_of(obj: Object, type_: str) -> Mapping[str, Any] | None:
    conditions: Iterable[Mapping[str, Any]] = (obj.get("status") or {}).get("conditions") or ()
    for condition in conditions:
        if condition.get("type") == type_:
            return condition
    return None


def is_true(obj: Object, type_: str) -> bool:
    condition = condition_of(obj, type_)
    return condition is not None and condition.get("status") == "True"


def with_condition(conditions: Iterable[Condition], new: Condition) -> list[Condition]:
    """`conditions` with `new` in place of its type. The transition time moves only if the status did."""
    result = list(conditions)
    index = next((i for i, old in enumerate(result) if old["type"] == new["type"]), len(result))
    same_status = index < len(result) and result[index]["status"] == new["status"]
    since = (same_status and result[index].get("lastTransitionTime")) or clock.timestamp()
    result[index : index + 1] = [cast(Condition, {**new, "lastTransitionTime": since})]
    return result
