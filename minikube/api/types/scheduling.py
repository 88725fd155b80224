"""The kinds of scheduling.k8s.io/v1."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.markers import POINTER, REQUIRED, OneOf
from minikube.api.types.meta import ObjectMeta


class PriorityClass(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    value: Annotated[int, 2, REQUIRED]
    globalDefault: Annotated[bool, 3]
    description: Annotated[str, 4]
    preemptionPolicy: Annotated[str, 5, POINTER, OneOf("Never PreemptLowerPriority")]
