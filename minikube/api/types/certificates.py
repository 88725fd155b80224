"""The kinds of certificates.k8s.io/v1."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.markers import POINTER, REQUIRED, Base64, Keys, Time
from minikube.api.types.meta import ObjectMeta


class CertificateSigningRequestSpec(TypedDict, total=False):
    request: Annotated[Base64, 1, REQUIRED]
    signerName: Annotated[str, 7, REQUIRED]
    expirationSeconds: Annotated[int, 8, POINTER]
    usages: Annotated[list[str], 5]
    username: Annotated[str, 2]
    uid: Annotated[str, 3]
    groups: Annotated[list[str], 4]
    extra: Annotated[dict[str, list[str]], 6]


class CertificateSigningRequestCondition(TypedDict, total=False):
    type: Annotated[str, 1, REQUIRED]
    status: Annotated[str, 6, REQUIRED]
    reason: Annotated[str, 2]
    message: Annotated[str, 3]
    lastUpdateTime: Annotated[Time, 4]
    lastTransitionTime: Annotated[Time, 5]


class CertificateSigningRequestStatus(TypedDict, total=False):
    conditions: Annotated[list[CertificateSigningRequestCondition], 1, Keys("type")]
    certificate: Annotated[Base64, 2]


class CertificateSigningRequest(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[CertificateSigningRequestSpec, 2, REQUIRED]
    status: Annotated[CertificateSigningRequestStatus, 3]
