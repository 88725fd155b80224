"""Built-in collections that are served under more than one name or version, and stored under one."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from minikube.api.resource import Json
from minikube.api.resources import EVENTS, EVENTS_V1, HORIZONTAL_POD_AUTOSCALERS, HORIZONTAL_POD_AUTOSCALERS_V1


class View(NamedTuple):
    show: Callable[[Json], Json]
    # Given what a client wrote and what is stored now, if anything. It keeps what the view cannot express.
    store: Callable[[Json, Json | None], Json]


EVENT_FIELDS = {
    "involvedObject": "regarding",
    "message": "note",
    "reportingComponent": "reportingController",
    "source": "deprecatedSource",
    "firstTimestamp": "deprecatedFirstTimestamp",
    "lastTimestamp": "deprecatedLastTimestamp",
    "count": "deprecatedCount",
}
CORE_EVENT_FIELDS = {new: old for old, new in EVENT_FIELDS.items()}


def _renamed(obj: Json, names: Mapping[str, str], api_version: str) -> Json:
    return {names.get(name, name): value for name, value in obj.items() if value != ""} | {"apiVersion": api_version}


def _show_event(event: Json) -> Json:
    return _renamed(event, EVENT_FIELDS, EVENTS_V1.api_version)


def _store_event(event: Json, _: Json | None) -> Json:
    return {"involvedObject": {}} | _renamed(event, CORE_EVENT_FIELDS, EVENTS.api_version)


def _cpu_utilization(metric: Json, measure: str) -> int | None:
    resource = metric.get("resource") or {}
    percent: int | None = resource.get(measure, {}).get("averageUtilization")
    return percent if resource.get("name") == "cpu" else None


def _show_autoscaler(autoscaler: Json) -> Json:
    def flatten(part: Json, metrics: str, measure: str, field: str) -> Json:
        flat = {name: value for name, value in part.items() if name not in (metrics, "behavior", "conditions")}
        for metric in part.get(metrics) or ():
            if (percent := _cpu_utilization(metric, measure)) is not None:
                flat.setdefault(field, percent)
        return flat

    status = {"currentReplicas": 0, "desiredReplicas": 0, **autoscaler.get("status", {})}
    return {
        **autoscaler,
        "apiVersion": HORIZONTAL_POD_AUTOSCALERS_V1.api_version,
        "spec": flatten(autoscaler.get("spec", {}), "metrics", "target", "targetCPUUtilizationPercentage"),
        "status": flatten(status, "currentMetrics", "current", "currentCPUUtilizationPercentage"),
    }


def _store_autoscaler(autoscaler: Json, stored: Json | None) -> Json:
    shown = _show_autoscaler(stored) if stored else {}

    def expand(name: str, metrics: str, measure: str, field: str, extra: Json) -> Json:
        part, before = dict(autoscaler.get(name, {})), (stored or {}).get(name, {})
        if part == shown.get(name):
            return dict(before)
        listed = [metric for metric in before.get(metrics) or () if _cpu_utilization(metric, measure) is None]
        if (percent := part.pop(field, None)) is not None:
            amount = {**extra, "averageUtilization": percent}
            listed.append({"type": "Resource", "resource": {"name": "cpu", measure: amount}})
        kept = {hidden: before[hidden] for hidden in ("behavior", "conditions") if hidden in before}
        return part | kept | ({metrics: listed} if listed else {})

    return {
        **autoscaler,
        "apiVersion": HORIZONTAL_POD_AUTOSCALERS.api_version,
        "spec": expand("spec", "metrics", "target", "targetCPUUtilizationPercentage", {"type": "Utilization"}),
        "status": expand("status", "currentMetrics", "current", "currentCPUUtilizationPercentage", {}),
    }


# Each view, with the resource that is really stored.
BUILT_IN_VIEWS = {
    EVENTS_V1: (EVENTS, View(_show_event, _store_event)),
    HORIZONTAL_POD_AUTOSCALERS_V1: (HORIZONTAL_POD_AUTOSCALERS, View(_show_autoscaler, _store_autoscaler)),
}
