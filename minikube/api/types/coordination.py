"""The kinds of coordination.k8s.io/v1."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.markers import POINTER, MicroTime
from minikube.api.types.meta import ObjectMeta


class LeaseSpec(TypedDict, total=False):
    holderIdentity: Annotated[str, 1, POINTER]
    leaseDurationSeconds: Annotated[int, 2, POINTER]
    acquireTime: Annotated[MicroTime, 3, POINTER]
    renewTime: Annotated[MicroTime, 4, POINTER]
    leaseTransitions: Annotated[int, 5, POINTER]
    strategy: Annotated[str, 6, POINTER]
    preferredHolder: Annotated[str, 7, POINTER]


class Lease(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[LeaseSpec, 2]
