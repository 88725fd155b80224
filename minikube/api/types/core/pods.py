"""Pods and their templates."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.core.containers import Container, ContainerStatus, EphemeralContainer, ResourceRequirements
from minikube.api.types.core.placement import Affinity, Toleration, TopologySpreadConstraint
from minikube.api.types.core.references import LocalObjectReference
from minikube.api.types.core.security import PodSecurityContext
from minikube.api.types.core.volumes import Volume
from minikube.api.types.markers import (
    ATOMIC,
    POINTER,
    REQUIRED,
    RETAIN_KEYS,
    Default,
    Int64,
    Keys,
    MergeBy,
    OneOf,
    Quantity,
    Time,
)
from minikube.api.types.meta import ObjectMeta


class HostAlias(TypedDict, total=False):
    ip: Annotated[str, 1, REQUIRED]
    hostnames: Annotated[list[str], 2]


class PodDNSConfigOption(TypedDict, total=False):
    name: Annotated[str, 1]
    value: Annotated[str, 2, POINTER]


class PodDNSConfig(TypedDict, total=False):
    nameservers: Annotated[list[str], 1]
    searches: Annotated[list[str], 2]
    options: Annotated[list[PodDNSConfigOption], 3]


class PodReadinessGate(TypedDict, total=False):
    conditionType: Annotated[str, 1, REQUIRED]


class PodOS(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]


class PodSchedulingGate(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]


class PodResourceClaim(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]
    resourceClaimName: Annotated[str, 3, POINTER]
    resourceClaimTemplateName: Annotated[str, 4, POINTER]


class PodSpec(TypedDict, total=False):
    volumes: Annotated[list[Volume], 1, MergeBy("name"), RETAIN_KEYS]
    initContainers: Annotated[list[Container], 20, MergeBy("name")]
    containers: Annotated[list[Container], 2, REQUIRED, MergeBy("name")]
    ephemeralContainers: Annotated[list[EphemeralContainer], 34, MergeBy("name")]
    restartPolicy: Annotated[str, 3, OneOf("Always Never OnFailure")]
    terminationGracePeriodSeconds: Annotated[Int64, 4, POINTER]
    activeDeadlineSeconds: Annotated[Int64, 5, POINTER]
    dnsPolicy: Annotated[str, 6, OneOf("ClusterFirst ClusterFirstWithHostNet Default None")]
    nodeSelector: Annotated[dict[str, str], 7, ATOMIC]
    serviceAccountName: Annotated[str, 8]
    serviceAccount: Annotated[str, 9]
    automountServiceAccountToken: Annotated[bool, 21, POINTER]
    nodeName: Annotated[str, 10]
    hostNetwork: Annotated[bool, 11]
    hostPID: Annotated[bool, 12]
    hostIPC: Annotated[bool, 13]
    shareProcessNamespace: Annotated[bool, 27, POINTER]
    securityContext: Annotated[PodSecurityContext, 14, POINTER]
    imagePullSecrets: Annotated[list[LocalObjectReference], 15, MergeBy("name")]
    hostname: Annotated[str, 16]
    subdomain: Annotated[str, 17]
    affinity: Annotated[Affinity, 18, POINTER]
    schedulerName: Annotated[str, 19]
    tolerations: Annotated[list[Toleration], 22]
    hostAliases: Annotated[list[HostAlias], 23, MergeBy("ip")]
    priorityClassName: Annotated[str, 24]
    priority: Annotated[int, 25, POINTER]
    dnsConfig: Annotated[PodDNSConfig, 26, POINTER]
    readinessGates: Annotated[list[PodReadinessGate], 28]
    runtimeClassName: Annotated[str, 29, POINTER]
    enableServiceLinks: Annotated[bool, 30, POINTER]
    preemptionPolicy: Annotated[str, 31, POINTER, OneOf("Never PreemptLowerPriority")]
    overhead: Annotated[dict[str, Quantity], 32]
    topologySpreadConstraints: Annotated[
        list[TopologySpreadConstraint], 33, MergeBy("topologyKey"), Keys("topologyKey whenUnsatisfiable")
    ]
    setHostnameAsFQDN: Annotated[bool, 35, POINTER]
    os: Annotated[PodOS, 36, POINTER]
    hostUsers: Annotated[bool, 37, POINTER]
    schedulingGates: Annotated[list[PodSchedulingGate], 38, MergeBy("name")]
    resourceClaims: Annotated[list[PodResourceClaim], 39, MergeBy("name"), RETAIN_KEYS]
    resources: Annotated[ResourceRequirements, 40, POINTER]
    hostnameOverride: Annotated[str, 41, POINTER]


class PodCondition(TypedDict, total=False):
    type: Annotated[str, 1, REQUIRED]
    observedGeneration: Annotated[Int64, 7]
    status: Annotated[str, 2, REQUIRED]
    lastProbeTime: Annotated[Time, 3]
    lastTransitionTime: Annotated[Time, 4]
    reason: Annotated[str, 5]
    message: Annotated[str, 6]


class HostIP(TypedDict, total=False):
    ip: Annotated[str, 1, REQUIRED]


class PodIP(TypedDict, total=False):
    ip: Annotated[str, 1, REQUIRED]


class PodResourceClaimStatus(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]
    resourceClaimName: Annotated[str, 2, POINTER]


class ContainerExtendedResourceRequest(TypedDict, total=False):
    containerName: Annotated[str, 1, REQUIRED]
    resourceName: Annotated[str, 2, REQUIRED]
    requestName: Annotated[str, 3, REQUIRED]


class PodExtendedResourceClaimStatus(TypedDict, total=False):
    requestMappings: Annotated[list[ContainerExtendedResourceRequest], 1, REQUIRED]
    resourceClaimName: Annotated[str, 2, REQUIRED]


class PodStatus(TypedDict, total=False):
    observedGeneration: Annotated[Int64, 17]
    phase: Annotated[str, 1, OneOf("Failed Pending Running Succeeded Unknown")]
    conditions: Annotated[list[PodCondition], 2, MergeBy("type")]
    message: Annotated[str, 3]
    reason: Annotated[str, 4]
    nominatedNodeName: Annotated[str, 11]
    hostIP: Annotated[str, 5]
    hostIPs: Annotated[list[HostIP], 16, MergeBy("ip"), ATOMIC]
    podIP: Annotated[str, 6]
    podIPs: Annotated[list[PodIP], 12, MergeBy("ip")]
    startTime: Annotated[Time, 7, POINTER]
    initContainerStatuses: Annotated[list[ContainerStatus], 10]
    containerStatuses: Annotated[list[ContainerStatus], 8]
    qosClass: Annotated[str, 9, OneOf("BestEffort Burstable Guaranteed")]
    ephemeralContainerStatuses: Annotated[list[ContainerStatus], 13]
    resize: Annotated[str, 14]
    resourceClaimStatuses: Annotated[list[PodResourceClaimStatus], 15, MergeBy("name"), RETAIN_KEYS]
    extendedResourceClaimStatus: Annotated[PodExtendedResourceClaimStatus, 18, POINTER]


class Pod(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[PodSpec, 2]
    status: Annotated[PodStatus, 3]


class PodTemplateSpec(TypedDict, total=False):
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[PodSpec, 2]


class PodTemplate(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    template: Annotated[PodTemplateSpec, 2]


class ReplicationControllerSpec(TypedDict, total=False):
    replicas: Annotated[int, 1, POINTER, Default(1)]
    minReadySeconds: Annotated[int, 4]
    selector: Annotated[dict[str, str], 2, ATOMIC]
    template: Annotated[PodTemplateSpec, 3, POINTER]


class ReplicationControllerCondition(TypedDict, total=False):
    type: Annotated[str, 1, REQUIRED]
    status: Annotated[str, 2, REQUIRED]
    lastTransitionTime: Annotated[Time, 3]
    reason: Annotated[str, 4]
    message: Annotated[str, 5]


class ReplicationControllerStatus(TypedDict, total=False):
    replicas: Annotated[int, 1, REQUIRED]
    fullyLabeledReplicas: Annotated[int, 2]
    readyReplicas: Annotated[int, 4]
    availableReplicas: Annotated[int, 5]
    observedGeneration: Annotated[Int64, 3]
    conditions: Annotated[list[ReplicationControllerCondition], 6, MergeBy("type")]


class ReplicationController(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[ReplicationControllerSpec, 2]
    status: Annotated[ReplicationControllerStatus, 3]
