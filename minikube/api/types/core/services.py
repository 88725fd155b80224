"""Services and their endpoints."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.core.references import ObjectReference
from minikube.api.types.markers import ATOMIC, POINTER, REQUIRED, Default, IntOrString, Keys, MergeBy, OneOf, atomic
from minikube.api.types.meta import Condition, ObjectMeta


class ServicePort(TypedDict, total=False):
    name: Annotated[str, 1]
    protocol: Annotated[str, 2, OneOf("SCTP TCP UDP"), Default("TCP")]
    appProtocol: Annotated[str, 6, POINTER]
    port: Annotated[int, 3, REQUIRED]
    targetPort: Annotated[IntOrString, 4]
    nodePort: Annotated[int, 5]


class ClientIPConfig(TypedDict, total=False):
    timeoutSeconds: Annotated[int, 1, POINTER]


class SessionAffinityConfig(TypedDict, total=False):
    clientIP: Annotated[ClientIPConfig, 1, POINTER]


class ServiceSpec(TypedDict, total=False):
    ports: Annotated[list[ServicePort], 1, MergeBy("port"), Keys("port protocol")]
    selector: Annotated[dict[str, str], 2, ATOMIC]
    clusterIP: Annotated[str, 3]
    clusterIPs: Annotated[list[str], 18]
    type: Annotated[str, 4, OneOf("ClusterIP ExternalName LoadBalancer NodePort")]
    externalIPs: Annotated[list[str], 5]
    sessionAffinity: Annotated[str, 7, OneOf("ClientIP None")]
    loadBalancerIP: Annotated[str, 8]
    loadBalancerSourceRanges: Annotated[list[str], 9]
    externalName: Annotated[str, 10]
    externalTrafficPolicy: Annotated[str, 11, OneOf("Cluster Local")]
    healthCheckNodePort: Annotated[int, 12]
    publishNotReadyAddresses: Annotated[bool, 13]
    sessionAffinityConfig: Annotated[SessionAffinityConfig, 14, POINTER]
    ipFamilies: Annotated[list[str], 19, OneOf("IPv4 IPv6")]
    ipFamilyPolicy: Annotated[str, 17, POINTER, OneOf("PreferDualStack RequireDualStack SingleStack")]
    allocateLoadBalancerNodePorts: Annotated[bool, 20, POINTER]
    loadBalancerClass: Annotated[str, 21, POINTER]
    internalTrafficPolicy: Annotated[str, 22, POINTER, OneOf("Cluster Local")]
    trafficDistribution: Annotated[str, 23, POINTER]


class PortStatus(TypedDict, total=False):
    port: Annotated[int, 1, REQUIRED]
    protocol: Annotated[str, 2, REQUIRED, OneOf("SCTP TCP UDP")]
    error: Annotated[str, 3, POINTER]


class LoadBalancerIngress(TypedDict, total=False):
    ip: Annotated[str, 1]
    hostname: Annotated[str, 2]
    ipMode: Annotated[str, 3, POINTER]
    ports: Annotated[list[PortStatus], 4]


class LoadBalancerStatus(TypedDict, total=False):
    ingress: Annotated[list[LoadBalancerIngress], 1]


class ServiceStatus(TypedDict, total=False):
    loadBalancer: Annotated[LoadBalancerStatus, 1]
    conditions: Annotated[list[Condition], 2, MergeBy("type")]


class Service(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[ServiceSpec, 2]
    status: Annotated[ServiceStatus, 3]


@atomic
class EndpointAddress(TypedDict, total=False):
    ip: Annotated[str, 1, REQUIRED]
    hostname: Annotated[str, 3]
    nodeName: Annotated[str, 4, POINTER]
    targetRef: Annotated[ObjectReference, 2, POINTER]


@atomic
class EndpointPort(TypedDict, total=False):
    name: Annotated[str, 1]
    port: Annotated[int, 2, REQUIRED]
    protocol: Annotated[str, 3, OneOf("SCTP TCP UDP")]
    appProtocol: Annotated[str, 4, POINTER]


class EndpointSubset(TypedDict, total=False):
    addresses: Annotated[list[EndpointAddress], 1]
    notReadyAddresses: Annotated[list[EndpointAddress], 2]
    ports: Annotated[list[EndpointPort], 3]


class Endpoints(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    subsets: Annotated[list[EndpointSubset], 2]
