"""The kinds of policy/v1."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.markers import POINTER, REPLACE, REQUIRED, Int64, IntOrString, MergeBy, OneOf, Time
from minikube.api.types.meta import Condition, DeleteOptions, LabelSelector, ObjectMeta


class Eviction(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    deleteOptions: Annotated[DeleteOptions, 2, POINTER]


class PodDisruptionBudgetSpec(TypedDict, total=False):
    minAvailable: Annotated[IntOrString, 1, POINTER]
    selector: Annotated[LabelSelector, 2, POINTER, REPLACE]
    maxUnavailable: Annotated[IntOrString, 3, POINTER]
    unhealthyPodEvictionPolicy: Annotated[str, 4, POINTER, OneOf("AlwaysAllow IfHealthyBudget")]


class PodDisruptionBudgetStatus(TypedDict, total=False):
    observedGeneration: Annotated[Int64, 1]
    disruptedPods: Annotated[dict[str, Time], 2]
    disruptionsAllowed: Annotated[int, 3, REQUIRED]
    currentHealthy: Annotated[int, 4, REQUIRED]
    desiredHealthy: Annotated[int, 5, REQUIRED]
    expectedPods: Annotated[int, 6, REQUIRED]
    conditions: Annotated[list[Condition], 7, MergeBy("type")]


class PodDisruptionBudget(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[PodDisruptionBudgetSpec, 2]
    status: Annotated[PodDisruptionBudgetStatus, 3]
