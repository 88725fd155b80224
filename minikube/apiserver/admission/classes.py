"""The classes that an object names, or is given when it names none: priority, runtime, storage and ingress."""

from collections.abc import Iterable

from minikube.api import volumes
from minikube.api.kinds.storage import is_default_class
from minikube.api.meta import annotations_of
from minikube.api.resource import Object
from minikube.api.resources import (
    INGRESS_CLASSES,
    INGRESSES,
    PERSISTENT_VOLUME_CLAIMS,
    PODS,
    PRIORITY_CLASSES,
    RUNTIME_CLASSES,
    STORAGE_CLASSES,
)
from minikube.api.well_known import DEFAULT_INGRESS_CLASS, INGRESS_CLASS
from minikube.apiserver.admission.request import Request, find, list_objects
from minikube.store.protocol import Store

NO_PRIORITY: Object = {"value": 0, "preemptionPolicy": "PreemptLowerPriority"}


def resolve_priority(request: Request, store: Store) -> None:
    if not request.writes(PODS):
        return
    spec = request.object["spec"]
    if request.old:
        for name in ("priority", "preemptionPolicy"):
            spec.setdefault(name, request.old["spec"][name])
        return
    priority = _priority_class(request, store)
    if priority is not NO_PRIORITY:
        spec["priorityClassName"] = priority["metadata"]["name"]
    for name, described, value in (
        ("priority", "integer value of priority", priority["value"]),
        ("preemptionPolicy", "string value of PreemptionPolicy", priority["preemptionPolicy"]),
    ):
        if spec.setdefault(name, value) != value:
            raise request.forbidden(
                f"the {described} ({spec[name]}) must not be provided in pod spec; "
                f"priority admission controller computed {value} from the given PriorityClass name"
            )


def _priority_class(request: Request, store: Store) -> Object:
    name = request.object["spec"].get("priorityClassName")
    if not name:
        for record in store.list(PRIORITY_CLASSES.name):
            if record.object.get("globalDefault"):
                return record.object
        return NO_PRIORITY
    named = find(store, PRIORITY_CLASSES, name)
    if named is None:
        raise request.forbidden(f"no PriorityClass with name {name} was found")
    return named


def allow_one_default_priority(request: Request, store: Store) -> None:
    if request.writes(PRIORITY_CLASSES) and request.object.get("globalDefault"):
        for other in list_objects(store, PRIORITY_CLASSES):
            if other.get("globalDefault") and (name := other["metadata"]["name"]) != request.key.name:
                raise request.forbidden(
                    f"PriorityClass {name} is already marked as default. Only one default can exist"
                )


def apply_runtime_class(request: Request, store: Store) -> None:
    if not request.creates(PODS):
        return
    spec = request.object["spec"]
    name = spec.get("runtimeClassName")
    runtime = find(store, RUNTIME_CLASSES, name) if name else {}
    if runtime is None:
        raise request.forbidden(f'pod rejected: RuntimeClass "{name}" not found')
    overhead, scheduling = runtime.get("overhead", {}).get("podFixed"), runtime.get("scheduling", {})
    if overhead and spec.setdefault("overhead", overhead) != overhead:
        raise request.forbidden("pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead")
    if not overhead and "overhead" in spec:
        raise request.forbidden("pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead")
    for key, value in scheduling.get("nodeSelector", {}).items():
        if (own := spec.setdefault("nodeSelector", {}).setdefault(key, value)) != value:
            raise request.forbidden(
                f"conflict: runtimeClass.scheduling.nodeSelector[{key}] = {value}; pod.spec.nodeSelector[{key}] = {own}"
            )
    for toleration in scheduling.get("tolerations", ()):
        if toleration not in spec["tolerations"]:
            spec["tolerations"].append(toleration)


def default_storage_class(request: Request, store: Store) -> None:
    if request.creates(PERSISTENT_VOLUME_CLAIMS) and volumes.OLD_CLASS_ANNOTATION not in annotations_of(request.object):
        _default_to_newest(request, "storageClassName", filter(is_default_class, list_objects(store, STORAGE_CLASSES)))


def default_ingress_class(request: Request, store: Store) -> None:
    if request.creates(INGRESSES) and INGRESS_CLASS not in annotations_of(request.object):
        marked = (
            c for c in list_objects(store, INGRESS_CLASSES) if annotations_of(c).get(DEFAULT_INGRESS_CLASS) == "true"
        )
        _default_to_newest(request, "ingressClassName", marked)


def _default_to_newest(request: Request, field: str, defaults: Iterable[Object]) -> None:
    if newest := max(defaults, key=lambda each: each["metadata"]["creationTimestamp"], default=None):
        request.object["spec"].setdefault(field, newest["metadata"]["name"])
