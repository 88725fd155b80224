"""The kinds of node.k8s.io/v1."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.core import Toleration
from minikube.api.types.markers import ATOMIC, POINTER, REQUIRED, Quantity
from minikube.api.types.meta import ObjectMeta


class Overhead(TypedDict, total=False):
    podFixed: Annotated[dict[str, Quantity], 1]


class Scheduling(TypedDict, total=False):
    nodeSelector: Annotated[dict[str, str], 1, ATOMIC]
    tolerations: Annotated[list[Toleration], 2]


class RuntimeClass(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    handler: Annotated[str, 2, REQUIRED]
    overhead: Annotated[Overhead, 3, POINTER]
    scheduling: Annotated[Scheduling, 4, POINTER]
