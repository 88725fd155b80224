"""The kinds of admissionregistration.k8s.io/v1."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.markers import POINTER, REQUIRED, SET, Base64, Int64, Keys, MergeBy, OneOf, atomic
from minikube.api.types.meta import Condition, LabelSelector, ObjectMeta


class ServiceReference(TypedDict, total=False):
    namespace: Annotated[str, 1, REQUIRED]
    name: Annotated[str, 2, REQUIRED]
    path: Annotated[str, 3, POINTER]
    port: Annotated[int, 4, POINTER]


class WebhookClientConfig(TypedDict, total=False):
    url: Annotated[str, 3, POINTER]
    service: Annotated[ServiceReference, 1, POINTER]
    caBundle: Annotated[Base64, 2]


class RuleWithOperations(TypedDict, total=False):
    operations: Annotated[list[str], 1, OneOf("* CONNECT CREATE DELETE UPDATE")]
    apiGroups: Annotated[list[str], (2, 1)]
    apiVersions: Annotated[list[str], (2, 2)]
    resources: Annotated[list[str], (2, 3)]
    scope: Annotated[str, (2, 4), POINTER]


class MatchCondition(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]
    expression: Annotated[str, 2, REQUIRED]


class MutatingWebhook(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]
    clientConfig: Annotated[WebhookClientConfig, 2, REQUIRED]
    rules: Annotated[list[RuleWithOperations], 3]
    failurePolicy: Annotated[str, 4, POINTER, OneOf("Fail Ignore")]
    matchPolicy: Annotated[str, 9, POINTER, OneOf("Equivalent Exact")]
    namespaceSelector: Annotated[LabelSelector, 5, POINTER]
    objectSelector: Annotated[LabelSelector, 11, POINTER]
    sideEffects: Annotated[str, 6, REQUIRED, POINTER, OneOf("None NoneOnDryRun Some Unknown")]
    timeoutSeconds: Annotated[int, 7, POINTER]
    admissionReviewVersions: Annotated[list[str], 8, REQUIRED]
    reinvocationPolicy: Annotated[str, 10, POINTER]
    matchConditions: Annotated[list[MatchCondition], 12, MergeBy("name")]


class MutatingWebhookConfiguration(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    webhooks: Annotated[list[MutatingWebhook], 2, MergeBy("name")]


@atomic
class ParamKind(TypedDict, total=False):
    apiVersion: Annotated[str, 1]
    kind: Annotated[str, 2]


@atomic
class NamedRuleWithOperations(TypedDict, total=False):
    resourceNames: Annotated[list[str], 1]
    operations: Annotated[list[str], (2, 1), OneOf("* CONNECT CREATE DELETE UPDATE")]
    apiGroups: Annotated[list[str], (2, 2, 1)]
    apiVersions: Annotated[list[str], (2, 2, 2)]
    resources: Annotated[list[str], (2, 2, 3)]
    scope: Annotated[str, (2, 2, 4), POINTER]


@atomic
class MatchResources(TypedDict, total=False):
    namespaceSelector: Annotated[LabelSelector, 1, POINTER]
    objectSelector: Annotated[LabelSelector, 2, POINTER]
    resourceRules: Annotated[list[NamedRuleWithOperations], 3]
    excludeResourceRules: Annotated[list[NamedRuleWithOperations], 4]
    matchPolicy: Annotated[str, 7, POINTER, OneOf("Equivalent Exact")]


class Validation(TypedDict, total=False):
    expression: Annotated[str, 1, REQUIRED]
    message: Annotated[str, 2]
    reason: Annotated[str, 3, POINTER]
    messageExpression: Annotated[str, 4]


class AuditAnnotation(TypedDict, total=False):
    key: Annotated[str, 1, REQUIRED]
    valueExpression: Annotated[str, 2, REQUIRED]


@atomic
class Variable(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]
    expression: Annotated[str, 2, REQUIRED]


class ValidatingAdmissionPolicySpec(TypedDict, total=False):
    paramKind: Annotated[ParamKind, 1, POINTER]
    matchConstraints: Annotated[MatchResources, 2, POINTER]
    validations: Annotated[list[Validation], 3]
    failurePolicy: Annotated[str, 4, POINTER, OneOf("Fail Ignore")]
    auditAnnotations: Annotated[list[AuditAnnotation], 5]
    matchConditions: Annotated[list[MatchCondition], 6, MergeBy("name")]
    variables: Annotated[list[Variable], 7, MergeBy("name")]


class ExpressionWarning(TypedDict, total=False):
    fieldRef: Annotated[str, 2, REQUIRED]
    warning: Annotated[str, 3, REQUIRED]


class TypeChecking(TypedDict, total=False):
    expressionWarnings: Annotated[list[ExpressionWarning], 1]


class ValidatingAdmissionPolicyStatus(TypedDict, total=False):
    observedGeneration: Annotated[Int64, 1]
    typeChecking: Annotated[TypeChecking, 2, POINTER]
    conditions: Annotated[list[Condition], 3, Keys("type")]


class ValidatingAdmissionPolicy(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[ValidatingAdmissionPolicySpec, 2]
    status: Annotated[ValidatingAdmissionPolicyStatus, 3]


@atomic
class ParamRef(TypedDict, total=False):
    name: Annotated[str, 1]
    namespace: Annotated[str, 2]
    selector: Annotated[LabelSelector, 3, POINTER]
    parameterNotFoundAction: Annotated[str, 4, POINTER]


class ValidatingAdmissionPolicyBindingSpec(TypedDict, total=False):
    policyName: Annotated[str, 1]
    paramRef: Annotated[ParamRef, 2, POINTER]
    matchResources: Annotated[MatchResources, 3, POINTER]
    validationActions: Annotated[list[str], 4, SET, OneOf("Audit Deny Warn")]


class ValidatingAdmissionPolicyBinding(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[ValidatingAdmissionPolicyBindingSpec, 2]


class ValidatingWebhook(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]
    clientConfig: Annotated[WebhookClientConfig, 2, REQUIRED]
    rules: Annotated[list[RuleWithOperations], 3]
    failurePolicy: Annotated[str, 4, POINTER, OneOf("Fail Ignore")]
    matchPolicy: Annotated[str, 9, POINTER, OneOf("Equivalent Exact")]
    namespaceSelector: Annotated[LabelSelector, 5, POINTER]
    objectSelector: Annotated[LabelSelector, 10, POINTER]
    sideEffects: Annotated[str, 6, REQUIRED, POINTER, OneOf("None NoneOnDryRun Some Unknown")]
    timeoutSeconds: Annotated[int, 7, POINTER]
    admissionReviewVersions: Annotated[list[str], 8, REQUIRED]
    matchConditions: Annotated[list[MatchCondition], 11, MergeBy("name")]


class ValidatingWebhookConfiguration(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    webhooks: Annotated[list[ValidatingWebhook], 2, MergeBy("name")]
