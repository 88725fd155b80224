"""The kinds of authorization.k8s.io/v1."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.markers import POINTER, REQUIRED
from minikube.api.types.meta import FieldSelectorRequirement, LabelSelectorRequirement, ObjectMeta


class FieldSelectorAttributes(TypedDict, total=False):
    rawSelector: Annotated[str, 1]
    requirements: Annotated[list[FieldSelectorRequirement], 2]


class LabelSelectorAttributes(TypedDict, total=False):
    rawSelector: Annotated[str, 1]
    requirements: Annotated[list[LabelSelectorRequirement], 2]


class ResourceAttributes(TypedDict, total=False):
    namespace: Annotated[str, 1]
    verb: Annotated[str, 2]
    group: Annotated[str, 3]
    version: Annotated[str, 4]
    resource: Annotated[str, 5]
    subresource: Annotated[str, 6]
    name: Annotated[str, 7]
    fieldSelector: Annotated[FieldSelectorAttributes, 8, POINTER]
    labelSelector: Annotated[LabelSelectorAttributes, 9, POINTER]


class NonResourceAttributes(TypedDict, total=False):
    path: Annotated[str, 1]
    verb: Annotated[str, 2]


class SubjectAccessReviewSpec(TypedDict, total=False):
    resourceAttributes: Annotated[ResourceAttributes, 1, POINTER]
    nonResourceAttributes: Annotated[NonResourceAttributes, 2, POINTER]
    user: Annotated[str, 3]
    groups: Annotated[list[str], 4]
    extra: Annotated[dict[str, list[str]], 5]
    uid: Annotated[str, 6]


class SubjectAccessReviewStatus(TypedDict, total=False):
    allowed: Annotated[bool, 1, REQUIRED]
    denied: Annotated[bool, 4]
    reason: Annotated[str, 2]
    evaluationError: Annotated[str, 3]


class LocalSubjectAccessReview(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[SubjectAccessReviewSpec, 2, REQUIRED]
    status: Annotated[SubjectAccessReviewStatus, 3]


class SelfSubjectAccessReviewSpec(TypedDict, total=False):
    resourceAttributes: Annotated[ResourceAttributes, 1, POINTER]
    nonResourceAttributes: Annotated[NonResourceAttributes, 2, POINTER]


class SelfSubjectAccessReview(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[SelfSubjectAccessReviewSpec, 2, REQUIRED]
    status: Annotated[SubjectAccessReviewStatus, 3]


class SelfSubjectRulesReviewSpec(TypedDict, total=False):
    namespace: Annotated[str, 1]


class ResourceRule(TypedDict, total=False):
    verbs: Annotated[list[str], 1, REQUIRED]
    apiGroups: Annotated[list[str], 2]
    resources: Annotated[list[str], 3]
    resourceNames: Annotated[list[str], 4]


class NonResourceRule(TypedDict, total=False):
    verbs: Annotated[list[str], 1, REQUIRED]
    nonResourceURLs: Annotated[list[str], 2]


class SubjectRulesReviewStatus(TypedDict, total=False):
    resourceRules: Annotated[list[ResourceRule], 1, REQUIRED]
    nonResourceRules: Annotated[list[NonResourceRule], 2, REQUIRED]
    incomplete: Annotated[bool, 3, REQUIRED]
    evaluationError: Annotated[str, 4]


class SelfSubjectRulesReview(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[SelfSubjectRulesReviewSpec, 2, REQUIRED]
    status: Annotated[SubjectRulesReviewStatus, 3]


class SubjectAccessReview(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[SubjectAccessReviewSpec, 2, REQUIRED]
    status: Annotated[SubjectAccessReviewStatus, 3]
