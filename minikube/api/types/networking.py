"""The kinds of networking.k8s.io/v1."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.core import TypedLocalObjectReference
from minikube.api.types.markers import KEEP_EMPTY, OMIT_EMPTY, POINTER, REQUIRED, IntOrString, MergeBy, OneOf, atomic
from minikube.api.types.meta import Condition, LabelSelector, ObjectMeta


class ParentReference(TypedDict, total=False):
    group: Annotated[str, 1]
    resource: Annotated[str, 2, REQUIRED, OMIT_EMPTY]
    namespace: Annotated[str, 3]
    name: Annotated[str, 4, REQUIRED, OMIT_EMPTY]


class IPAddressSpec(TypedDict, total=False):
    parentRef: Annotated[ParentReference, 1, REQUIRED, OMIT_EMPTY, POINTER]


class IPAddress(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[IPAddressSpec, 2]


@atomic
class ServiceBackendPort(TypedDict, total=False):
    name: Annotated[str, 1]
    number: Annotated[int, 2]


class IngressServiceBackend(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]
    port: Annotated[ServiceBackendPort, 2]


class IngressBackend(TypedDict, total=False):
    service: Annotated[IngressServiceBackend, 4, POINTER]
    resource: Annotated[TypedLocalObjectReference, 3, POINTER]


class IngressTLS(TypedDict, total=False):
    hosts: Annotated[list[str], 1]
    secretName: Annotated[str, 2]


class HTTPIngressPath(TypedDict, total=False):
    path: Annotated[str, 1]
    pathType: Annotated[str, 3, REQUIRED, POINTER, OneOf("Exact ImplementationSpecific Prefix")]
    backend: Annotated[IngressBackend, 2, REQUIRED]


class HTTPIngressRuleValue(TypedDict, total=False):
    paths: Annotated[list[HTTPIngressPath], 1, REQUIRED]


class IngressRule(TypedDict, total=False):
    host: Annotated[str, 1]
    http: Annotated[HTTPIngressRuleValue, (2, 1), POINTER]


class IngressSpec(TypedDict, total=False):
    ingressClassName: Annotated[str, 4, POINTER]
    defaultBackend: Annotated[IngressBackend, 1, POINTER]
    tls: Annotated[list[IngressTLS], 2]
    rules: Annotated[list[IngressRule], 3]


class IngressPortStatus(TypedDict, total=False):
    port: Annotated[int, 1, REQUIRED]
    protocol: Annotated[str, 2, REQUIRED, OneOf("SCTP TCP UDP")]
    error: Annotated[str, 3, POINTER]


class IngressLoadBalancerIngress(TypedDict, total=False):
    ip: Annotated[str, 1]
    hostname: Annotated[str, 2]
    ports: Annotated[list[IngressPortStatus], 4]


class IngressLoadBalancerStatus(TypedDict, total=False):
    ingress: Annotated[list[IngressLoadBalancerIngress], 1]


class IngressStatus(TypedDict, total=False):
    loadBalancer: Annotated[IngressLoadBalancerStatus, 1]


class Ingress(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[IngressSpec, 2]
    status: Annotated[IngressStatus, 3]


class IngressClassParametersReference(TypedDict, total=False):
    apiGroup: Annotated[str, 1, POINTER]
    kind: Annotated[str, 2, REQUIRED]
    name: Annotated[str, 3, REQUIRED]
    scope: Annotated[str, 4, KEEP_EMPTY, POINTER]
    namespace: Annotated[str, 5, POINTER]


class IngressClassSpec(TypedDict, total=False):
    controller: Annotated[str, 1]
    parameters: Annotated[IngressClassParametersReference, 2, POINTER]


class IngressClass(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[IngressClassSpec, 2]


class NetworkPolicyPort(TypedDict, total=False):
    protocol: Annotated[str, 1, POINTER, OneOf("SCTP TCP UDP")]
    port: Annotated[IntOrString, 2, POINTER]
    endPort: Annotated[int, 3, POINTER]


IPBlock = TypedDict(
    "IPBlock",
    {
        "cidr": Annotated[str, 1, REQUIRED],
        "except": Annotated[list[str], 2],
    },
    total=False,
)


class NetworkPolicyPeer(TypedDict, total=False):
    podSelector: Annotated[LabelSelector, 1, POINTER]
    namespaceSelector: Annotated[LabelSelector, 2, POINTER]
    ipBlock: Annotated[IPBlock, 3, POINTER]


NetworkPolicyIngressRule = TypedDict(
    "NetworkPolicyIngressRule",
    {
        "ports": Annotated[list[NetworkPolicyPort], 1],
        "from": Annotated[list[NetworkPolicyPeer], 2],
    },
    total=False,
)


class NetworkPolicyEgressRule(TypedDict, total=False):
    ports: Annotated[list[NetworkPolicyPort], 1]
    to: Annotated[list[NetworkPolicyPeer], 2]


class NetworkPolicySpec(TypedDict, total=False):
    podSelector: Annotated[LabelSelector, 1, KEEP_EMPTY]
    ingress: Annotated[list[NetworkPolicyIngressRule], 2]
    egress: Annotated[list[NetworkPolicyEgressRule], 3]
    policyTypes: Annotated[list[str], 4, OneOf("Egress Ingress")]


class NetworkPolicy(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[NetworkPolicySpec, 2]


class ServiceCIDRSpec(TypedDict, total=False):
    cidrs: Annotated[list[str], 1]


class ServiceCIDRStatus(TypedDict, total=False):
    conditions: Annotated[list[Condition], 1, MergeBy("type")]


class ServiceCIDR(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[ServiceCIDRSpec, 2]
    status: Annotated[ServiceCIDRStatus, 3]
