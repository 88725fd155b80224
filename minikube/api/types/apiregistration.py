"""The kinds of apiregistration.k8s.io/v1."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.markers import POINTER, REQUIRED, Base64, MergeBy, Time
from minikube.api.types.meta import ObjectMeta


class ServiceReference(TypedDict, total=False):
    namespace: Annotated[str, 1]
    name: Annotated[str, 2]
    port: Annotated[int, 3, POINTER]


class APIServiceSpec(TypedDict, total=False):
    service: Annotated[ServiceReference, 1, POINTER]
    group: Annotated[str, 2]
    version: Annotated[str, 3]
    insecureSkipTLSVerify: Annotated[bool, 4]
    caBundle: Annotated[Base64, 5]
    groupPriorityMinimum: Annotated[int, 7, REQUIRED]
    versionPriority: Annotated[int, 8, REQUIRED]


class APIServiceCondition(TypedDict, total=False):
    type: Annotated[str, 1, REQUIRED]
    status: Annotated[str, 2, REQUIRED]
    lastTransitionTime: Annotated[Time, 3]
    reason: Annotated[str, 4]
    message: Annotated[str, 5]


class APIServiceStatus(TypedDict, total=False):
    conditions: Annotated[list[APIServiceCondition], 1, MergeBy("type")]


class APIService(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[APIServiceSpec, 2]
    status: Annotated[APIServiceStatus, 3]
