"""How much of a ResourceQuota each object uses, for admission and the quota controller.

A collection is a `Resource.name`, such as "pods" or "deployments.apps". Amounts are in thousandths.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from minikube.api import pods, quantity, volumes
from minikube.api.resource import Object
from minikube.api.selectors import Requirement

if TYPE_CHECKING:
    from minikube.api.types.core import ResourceQuota

ONE = 1000
CLAIMS = "persistentvolumeclaims"
BY_CLASS = ".storageclass.storage.k8s.io/"
COUNTED_BY_PLAIN_NAME = ("configmaps", "replicationcontrollers", "resourcequotas", "secrets", "services", CLAIMS)


def collection_of(name: str) -> str:
    """The collection whose objects count towards this name in a quota's `hard`."""
    if name.startswith("count/"):
        return name.removeprefix("count/")
    if name == "requests.storage" or BY_CLASS in name:
        return CLAIMS
    plain = name.partition(".")[0]
    return plain if plain in COUNTED_BY_PLAIN_NAME else "pods"


def collections_of(quota: ResourceQuota) -> set[str]:
    return set(map(collection_of, quota["spec"].get("hard", ())))


def usage(collection: str, obj: Any) -> dict[str, int]:
    """Under every name by which a quota might limit it."""
    used = {f"count/{collection}": ONE}
    if collection in COUNTED_BY_PLAIN_NAME:
        used[collection] = ONE
    if collection == "pods" and not pods.is_finished(obj):
        spec = pods.accounted_spec(obj)
        requests = pods.requests(spec)
        used |= {"pods": ONE} | {name: amount for name, amount in requests.items() if "/" not in name}
        used |= {f"requests.{name}": amount for name, amount in requests.items()}
        used |= {f"limits.{name}": amount for name, amount in pods.limits(spec).items()}
    elif collection == "services":
        used |= _service_usage(obj["spec"])
    elif collection == CLAIMS:
        used["requests.storage"] = quantity.value(obj["spec"]["resources"]["requests"]["storage"]) * ONE
        if storage_class := volumes.class_name(obj):
            used |= {f"{storage_class}{BY_CLASS}{name}": used[name] for name in (CLAIMS, "requests.storage")}
    return used


def in_scope(quota: ResourceQuota, collection: str, obj: Object) -> bool:
    requirements = [Requirement(scope, "Exists") for scope in quota["spec"].get("scopes", ())] + [
        Requirement(expression["scopeName"], expression["operator"], frozenset(expression.get("values", ())))
        for expression in quota["spec"].get("scopeSelector", {}).get("matchExpressions", ())
    ]
    if not requirements:
        return True
    scope_labels = _scope_labels(collection, obj["spec"]) if collection in ("pods", CLAIMS) else None
    return scope_labels is not None and all(requirement.matches(scope_labels) for requirement in requirements)


def total(quota: ResourceQuota, collection: str, objects: Iterable[Object]) -> Counter[str]:
    """What those of `objects` that are in the quota's scope use together."""
    summed: Counter[str] = Counter()
    for obj in objects:
        if in_scope(quota, collection, obj):
            summed.update(usage(collection, obj))
    return summed


def to_string(name: str, amount: int) -> str:
    """As `status.used` shows it."""
    decimal, binary = (quantity.to_string(Fraction(amount, ONE), binary=binary) for binary in (False, True))
    in_bytes = name.endswith(("memory", "storage")) or "hugepages-" in name
    return binary if in_bytes and binary.endswith("i") and len(binary) <= len(decimal) + 1 else decimal


def _service_usage(spec: Object) -> dict[str, int]:
    ports, load_balanced = spec.get("ports", ()), spec["type"] == "LoadBalancer"
    automatic = spec["type"] == "NodePort" or (load_balanced and spec.get("allocateLoadBalancerNodePorts", True))
    node_ports = len(ports) if automatic else sum("nodePort" in port for port in ports)
    return {"services.loadbalancers": load_balanced * ONE, "services.nodeports": node_ports * ONE}


def _scope_labels(collection: str, spec: Any) -> Mapping[str, str]:
    """The scopes that an object is in, as labels for a quota's scopes to select."""
    if collection == CLAIMS:
        named = spec.get("volumeAttributesClassName")
        return {"VolumeAttributesClass": named} if named else {}
    scope_labels = {
        "Terminating" if "activeDeadlineSeconds" in spec else "NotTerminating": "",
        "BestEffort" if pods.qos_class(spec) == "BestEffort" else "NotBestEffort": "",
    }
    if spec.get("priorityClassName"):
        scope_labels["PriorityClass"] = spec["priorityClassName"]
    if any(term.get("namespaces") or "namespaceSelector" in term for term in pods.affinity_terms(spec)):
        scope_labels["CrossNamespacePodAffinity"] = ""
    return scope_labels
