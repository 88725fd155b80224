"""The kinds of events.k8s.io/v1."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.core import EventSource, ObjectReference
from minikube.api.types.markers import KEEP_EMPTY, POINTER, REQUIRED, MicroTime, Time
from minikube.api.types.meta import ObjectMeta


class EventSeries(TypedDict, total=False):
    count: Annotated[int, 1, REQUIRED]
    lastObservedTime: Annotated[MicroTime, 2, REQUIRED]


class Event(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1, KEEP_EMPTY]
    eventTime: Annotated[MicroTime, 2, REQUIRED]
    series: Annotated[EventSeries, 3, POINTER]
    reportingController: Annotated[str, 4]
    reportingInstance: Annotated[str, 5]
    action: Annotated[str, 6]
    reason: Annotated[str, 7]
    regarding: Annotated[ObjectReference, 8]
    related: Annotated[ObjectReference, 9, POINTER]
    note: Annotated[str, 10]
    type: Annotated[str, 11]
    deprecatedSource: Annotated[EventSource, 12]
    deprecatedFirstTimestamp: Annotated[Time, 13]
    deprecatedLastTimestamp: Annotated[Time, 14]
    deprecatedCount: Annotated[int, 15]
