"""A HorizontalPodAutoscaler as autoscaling/v1, which holds in annotations what only v2 has fields for."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import orjson

from minikube.api.errors import BadRequest
from minikube.api.resource import Json
from minikube.api.resources import HORIZONTAL_POD_AUTOSCALERS as V2
from minikube.api.resources import HORIZONTAL_POD_AUTOSCALERS_V1 as V1
from minikube.api.schema import decode, schema_for
from minikube.api.yaml import load_json

PREFIX = "autoscaling.alpha.kubernetes.io/"
MEASURES = {"value": "Value", "averageValue": "AverageValue", "averageUtilization": "Utilization"}


def _places(source: str, side: str) -> dict[str, tuple[str, str]]:
    """The fields of a metric's source in v1, and where v2 has them. `side` is "target" or "current"."""
    return {
        "metricName": ("metric", "name"),
        "metricSelector" if source == "external" else "selector": ("metric", "selector"),
        f"{side}Value": (side, "value"),
        "averageValue" if source == "object" else f"{side}AverageValue": (side, "averageValue"),
        f"{side}AverageUtilization": (side, "averageUtilization"),
    }


def _show_metrics(side: str, metrics: list[Json]) -> list[Json]:
    def flat(source: str, given: Json) -> Json:
        result: Json = {name: given[name] for name in ("name", "container") if name in given}
        if source == "object":
            result["target"] = given["describedObject"]
        if source == "object" or side == "current":  # v1 cannot leave this one unset.
            result[f"{side}Value" if source in ("object", "external") else "currentAverageValue"] = "0"
        places = _places(source, side).items()
        return result | {name: given[part][field] for name, (part, field) in places if field in given.get(part, ())}

    shown = (metric for metric in metrics if side == "current" or _cpu_utilization(metric, side) is None)
    return [{name: given if name == "type" else flat(name, given) for name, given in each.items()} for each in shown]


def _store_metrics(side: str, metrics: Any) -> list[Json]:
    def nested(source: str, given: Json) -> Json:
        result: Json = {name: given[name] for name in ("name", "container") if name in given} | {side: {}}
        if source == "object":
            result["describedObject"] = given.get("target")
        for name, (part, field) in _places(source, side).items():
            if given.get(name) is not None:
                result.setdefault(part, {})[field] = given[name]
        amounts = result[side]
        if amounts.get("value") == "0" and "averageValue" in amounts:
            del amounts["value"]
        if side == "target":
            amounts["type"] = next((MEASURES[name] for name in reversed(MEASURES) if name in amounts), "AverageValue")
        return result

    return [{name: each if name == "type" else nested(name, each) for name, each in m.items()} for m in metrics]


def _with_initials(change: Callable[[str], str], value: Any) -> Any:
    """The annotation for `behavior` has Go's field names."""
    if isinstance(value, dict):
        return {change(name[:1]) + name[1:]: _with_initials(change, each) for name, each in value.items()}
    return [_with_initials(change, each) for each in value] if isinstance(value, list) else value


class Annotated(NamedTuple):
    part: str
    field: str
    show: Callable[[Any], Any]
    store: Callable[[Any], Any]


ANNOTATIONS = {
    PREFIX + "metrics": Annotated(
        "spec", "metrics", partial(_show_metrics, "target"), partial(_store_metrics, "target")
    ),
    PREFIX + "behavior": Annotated(
        "spec", "behavior", partial(_with_initials, str.upper), partial(_with_initials, str.lower)
    ),
    PREFIX + "current-metrics": Annotated(
        "status", "currentMetrics", partial(_show_metrics, "current"), partial(_store_metrics, "current")
    ),
    PREFIX + "conditions": Annotated("status", "conditions", list, list),
}
# Where v2 lists metrics. v1 has a field for only one of them, the CPU's utilization.
CPU_FIELDS = {"target": ("spec", "metrics"), "current": ("status", "currentMetrics")}


def show(autoscaler: Json) -> Json:
    status = {"currentReplicas": 0, "desiredReplicas": 0, **autoscaler.get("status", {})}
    shown = {**autoscaler, "apiVersion": V1.api_version, "spec": dict(autoscaler.get("spec", {})), "status": status}
    for side, (part, metrics) in CPU_FIELDS.items():
        for metric in shown[part].get(metrics) or ():
            if (percent := _cpu_utilization(metric, side)) is not None:
                shown[part].setdefault(f"{side}CPUUtilizationPercentage", percent)
    annotations = {}
    for key, each in ANNOTATIONS.items():
        if (value := shown[each.part].pop(each.field, None)) and (value := each.show(value)):
            annotations[key] = orjson.dumps(value).decode()
    return _with_annotations(shown, annotations)


def store(autoscaler: Json) -> Json:
    parts = {part: dict(autoscaler.get(part, {})) for part in ("spec", "status")}
    for key, each in ANNOTATIONS.items():
        # As on Kubernetes, an annotation that cannot be read is dropped.
        with suppress(BadRequest, AttributeError, KeyError, TypeError):
            value = each.store(load_json(autoscaler["metadata"]["annotations"][key].encode()).documents[0])
            decoded, _ = decode(schema_for(V2), {each.part: {each.field: value}})
            parts[each.part][each.field] = decoded[each.part][each.field]
    for side, (part, metrics) in CPU_FIELDS.items():
        percent = parts[part].pop(f"{side}CPUUtilizationPercentage", None)
        if percent is not None and (side == "target" or metrics not in parts[part]):
            cpu = {"type": "Resource", "resource": {"name": "cpu", f"{side}AverageUtilization": percent}}
            parts[part][metrics] = [*parts[part].get(metrics, ()), *_store_metrics(side, [cpu])]
    return _with_annotations({**autoscaler, "apiVersion": V2.api_version, **parts}, {})


def _cpu_utilization(metric: Json, side: str) -> int | None:
    resource = metric.get("resource") or {}
    percent: int | None = resource.get(side, {}).get("averageUtilization")
    return percent if resource.get("name") == "cpu" else None


def _with_annotations(autoscaler: Json, annotations: dict[str, str]) -> Json:
    metadata = dict(autoscaler["metadata"])
    others = {key: value for key, value in metadata.pop("annotations", {}).items() if key not in ANNOTATIONS}
    if others or annotations:
        metadata["annotations"] = others | annotations
    return {**autoscaler, "metadata": metadata}
