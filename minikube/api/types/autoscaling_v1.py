"""The kinds of autoscaling/v1."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.markers import POINTER, REQUIRED, Int64, Time, atomic
from minikube.api.types.meta import ObjectMeta


@atomic
class CrossVersionObjectReference(TypedDict, total=False):
    kind: Annotated[str, 1, REQUIRED]
    name: Annotated[str, 2, REQUIRED]
    apiVersion: Annotated[str, 3]


class HorizontalPodAutoscalerSpec(TypedDict, total=False):
    scaleTargetRef: Annotated[CrossVersionObjectReference, 1, REQUIRED]
    minReplicas: Annotated[int, 2, POINTER]
    maxReplicas: Annotated[int, 3, REQUIRED]
    targetCPUUtilizationPercentage: Annotated[int, 4, POINTER]


class HorizontalPodAutoscalerStatus(TypedDict, total=False):
    observedGeneration: Annotated[Int64, 1, POINTER]
    lastScaleTime: Annotated[Time, 2, POINTER]
    currentReplicas: Annotated[int, 3, REQUIRED]
    desiredReplicas: Annotated[int, 4, REQUIRED]
    currentCPUUtilizationPercentage: Annotated[int, 5, POINTER]


class HorizontalPodAutoscaler(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[HorizontalPodAutoscalerSpec, 2]
    status: Annotated[HorizontalPodAutoscalerStatus, 3]


class ScaleSpec(TypedDict, total=False):
    replicas: Annotated[int, 1]


class ScaleStatus(TypedDict, total=False):
    replicas: Annotated[int, 1, REQUIRED]
    selector: Annotated[str, 2]


class Scale(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[ScaleSpec, 2]
    status: Annotated[ScaleStatus, 3]
