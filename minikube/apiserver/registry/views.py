"""Built-in collections that are served under more than one name or version, and stored under one."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from minikube.api.resource import Json
from minikube.api.resources import EVENTS, EVENTS_V1, HORIZONTAL_POD_AUTOSCALERS, HORIZONTAL_POD_AUTOSCALERS_V1
from minikube.apiserver.registry import autoscalers


class View(NamedTuple):
    show: Callable[[Json], Json]
    store: Callable[[Json], Json]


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


def _store_event(event: Json) -> Json:
    return {"involvedObject": {}} | _renamed(event, CORE_EVENT_FIELDS, EVENTS.api_version)


# Each view, with the resource that is really stored.
BUILT_IN_VIEWS = {
    EVENTS_V1: (EVENTS, View(_show_event, _store_event)),
    HORIZONTAL_POD_AUTOSCALERS_V1: (HORIZONTAL_POD_AUTOSCALERS, View(autoscalers.show, autoscalers.store)),
}
