"""Containers and their states."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.core.references import ObjectFieldSelector, ResourceFieldSelector
from minikube.api.types.core.security import SecurityContext
from minikube.api.types.markers import (
    KEEP_EMPTY,
    OMIT_EMPTY,
    POINTER,
    REQUIRED,
    SET,
    Default,
    Int64,
    IntOrString,
    Keys,
    MergeBy,
    OneOf,
    Quantity,
    Time,
    atomic,
)


class ContainerPort(TypedDict, total=False):
    name: Annotated[str, 1]
    hostPort: Annotated[int, 2]
    containerPort: Annotated[int, 3, REQUIRED]
    protocol: Annotated[str, 4, OneOf("SCTP TCP UDP"), Default("TCP")]
    hostIP: Annotated[str, 5]


class ConfigMapEnvSource(TypedDict, total=False):
    name: Annotated[str, (1, 1)]
    optional: Annotated[bool, 2, POINTER]


class SecretEnvSource(TypedDict, total=False):
    name: Annotated[str, (1, 1)]
    optional: Annotated[bool, 2, POINTER]


class EnvFromSource(TypedDict, total=False):
    prefix: Annotated[str, 1]
    configMapRef: Annotated[ConfigMapEnvSource, 2, POINTER]
    secretRef: Annotated[SecretEnvSource, 3, POINTER]


@atomic
class ConfigMapKeySelector(TypedDict, total=False):
    name: Annotated[str, (1, 1)]
    key: Annotated[str, 2, REQUIRED]
    optional: Annotated[bool, 3, POINTER]


@atomic
class SecretKeySelector(TypedDict, total=False):
    name: Annotated[str, (1, 1)]
    key: Annotated[str, 2, REQUIRED]
    optional: Annotated[bool, 3, POINTER]


@atomic
class FileKeySelector(TypedDict, total=False):
    volumeName: Annotated[str, 1, REQUIRED]
    path: Annotated[str, 2, REQUIRED]
    key: Annotated[str, 3, REQUIRED]
    optional: Annotated[bool, 4, POINTER, Default(False)]


class EnvVarSource(TypedDict, total=False):
    fieldRef: Annotated[ObjectFieldSelector, 1, POINTER]
    resourceFieldRef: Annotated[ResourceFieldSelector, 2, POINTER]
    configMapKeyRef: Annotated[ConfigMapKeySelector, 3, POINTER]
    secretKeyRef: Annotated[SecretKeySelector, 4, POINTER]
    fileKeyRef: Annotated[FileKeySelector, 5, POINTER]


class EnvVar(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]
    value: Annotated[str, 2]
    valueFrom: Annotated[EnvVarSource, 3, POINTER]


class ResourceClaim(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]
    request: Annotated[str, 2]


class ResourceRequirements(TypedDict, total=False):
    limits: Annotated[dict[str, Quantity], 1]
    requests: Annotated[dict[str, Quantity], 2]
    claims: Annotated[list[ResourceClaim], 3, Keys("name")]


class ContainerResizePolicy(TypedDict, total=False):
    resourceName: Annotated[str, 1, REQUIRED]
    restartPolicy: Annotated[str, 2, REQUIRED]


class ContainerRestartRuleOnExitCodes(TypedDict, total=False):
    operator: Annotated[str, 1, REQUIRED, OMIT_EMPTY]
    values: Annotated[list[int], 2, SET]


class ContainerRestartRule(TypedDict, total=False):
    action: Annotated[str, 1, REQUIRED, OMIT_EMPTY]
    exitCodes: Annotated[ContainerRestartRuleOnExitCodes, 2, POINTER]


class VolumeMount(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]
    readOnly: Annotated[bool, 2]
    recursiveReadOnly: Annotated[str, 7, POINTER]
    mountPath: Annotated[str, 3, REQUIRED]
    subPath: Annotated[str, 4]
    mountPropagation: Annotated[str, 5, POINTER, OneOf("Bidirectional HostToContainer None")]
    subPathExpr: Annotated[str, 6]


class VolumeDevice(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]
    devicePath: Annotated[str, 2, REQUIRED]


class ExecAction(TypedDict, total=False):
    command: Annotated[list[str], 1]


class HTTPHeader(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]
    value: Annotated[str, 2, REQUIRED]


class HTTPGetAction(TypedDict, total=False):
    path: Annotated[str, 1]
    port: Annotated[IntOrString, 2, REQUIRED]
    host: Annotated[str, 3]
    scheme: Annotated[str, 4, OneOf("HTTP HTTPS")]
    httpHeaders: Annotated[list[HTTPHeader], 5]


class TCPSocketAction(TypedDict, total=False):
    port: Annotated[IntOrString, 1, REQUIRED]
    host: Annotated[str, 2]


class GRPCAction(TypedDict, total=False):
    port: Annotated[int, 1, REQUIRED]
    service: Annotated[str, 2, KEEP_EMPTY, POINTER, Default("")]


class Probe(TypedDict, total=False):
    exec: Annotated[ExecAction, (1, 1), POINTER]
    httpGet: Annotated[HTTPGetAction, (1, 2), POINTER]
    tcpSocket: Annotated[TCPSocketAction, (1, 3), POINTER]
    grpc: Annotated[GRPCAction, (1, 4), POINTER]
    initialDelaySeconds: Annotated[int, 2]
    timeoutSeconds: Annotated[int, 3]
    periodSeconds: Annotated[int, 4]
    successThreshold: Annotated[int, 5]
    failureThreshold: Annotated[int, 6]
    terminationGracePeriodSeconds: Annotated[Int64, 7, POINTER]


class SleepAction(TypedDict, total=False):
    seconds: Annotated[Int64, 1, REQUIRED]


class LifecycleHandler(TypedDict, total=False):
    exec: Annotated[ExecAction, 1, POINTER]
    httpGet: Annotated[HTTPGetAction, 2, POINTER]
    tcpSocket: Annotated[TCPSocketAction, 3, POINTER]
    sleep: Annotated[SleepAction, 4, POINTER]


class Lifecycle(TypedDict, total=False):
    postStart: Annotated[LifecycleHandler, 1, POINTER]
    preStop: Annotated[LifecycleHandler, 2, POINTER]
    stopSignal: Annotated[str, 3, POINTER]


class Container(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]
    image: Annotated[str, 2]
    command: Annotated[list[str], 3]
    args: Annotated[list[str], 4]
    workingDir: Annotated[str, 5]
    ports: Annotated[list[ContainerPort], 6, MergeBy("containerPort"), Keys("containerPort protocol")]
    envFrom: Annotated[list[EnvFromSource], 19]
    env: Annotated[list[EnvVar], 7, MergeBy("name")]
    resources: Annotated[ResourceRequirements, 8]
    resizePolicy: Annotated[list[ContainerResizePolicy], 23]
    restartPolicy: Annotated[str, 24, POINTER]
    restartPolicyRules: Annotated[list[ContainerRestartRule], 25]
    volumeMounts: Annotated[list[VolumeMount], 9, MergeBy("mountPath")]
    volumeDevices: Annotated[list[VolumeDevice], 21, MergeBy("devicePath")]
    livenessProbe: Annotated[Probe, 10, POINTER]
    readinessProbe: Annotated[Probe, 11, POINTER]
    startupProbe: Annotated[Probe, 22, POINTER]
    lifecycle: Annotated[Lifecycle, 12, POINTER]
    terminationMessagePath: Annotated[str, 13]
    terminationMessagePolicy: Annotated[str, 20, OneOf("FallbackToLogsOnError File")]
    imagePullPolicy: Annotated[str, 14, OneOf("Always IfNotPresent Never")]
    securityContext: Annotated[SecurityContext, 15, POINTER]
    stdin: Annotated[bool, 16]
    stdinOnce: Annotated[bool, 17]
    tty: Annotated[bool, 18]


class EphemeralContainer(TypedDict, total=False):
    name: Annotated[str, (1, 1), REQUIRED]
    image: Annotated[str, (1, 2)]
    command: Annotated[list[str], (1, 3)]
    args: Annotated[list[str], (1, 4)]
    workingDir: Annotated[str, (1, 5)]
    ports: Annotated[list[ContainerPort], (1, 6), MergeBy("containerPort"), Keys("containerPort protocol")]
    envFrom: Annotated[list[EnvFromSource], (1, 19)]
    env: Annotated[list[EnvVar], (1, 7), MergeBy("name")]
    resources: Annotated[ResourceRequirements, (1, 8)]
    resizePolicy: Annotated[list[ContainerResizePolicy], (1, 23)]
    restartPolicy: Annotated[str, (1, 24), POINTER]
    restartPolicyRules: Annotated[list[ContainerRestartRule], (1, 25)]
    volumeMounts: Annotated[list[VolumeMount], (1, 9), MergeBy("mountPath")]
    volumeDevices: Annotated[list[VolumeDevice], (1, 21), MergeBy("devicePath")]
    livenessProbe: Annotated[Probe, (1, 10), POINTER]
    readinessProbe: Annotated[Probe, (1, 11), POINTER]
    startupProbe: Annotated[Probe, (1, 22), POINTER]
    lifecycle: Annotated[Lifecycle, (1, 12), POINTER]
    terminationMessagePath: Annotated[str, (1, 13)]
    terminationMessagePolicy: Annotated[str, (1, 20), OneOf("FallbackToLogsOnError File")]
    imagePullPolicy: Annotated[str, (1, 14), OneOf("Always IfNotPresent Never")]
    securityContext: Annotated[SecurityContext, (1, 15), POINTER]
    stdin: Annotated[bool, (1, 16)]
    stdinOnce: Annotated[bool, (1, 17)]
    tty: Annotated[bool, (1, 18)]
    targetContainerName: Annotated[str, 2]


class ContainerStateWaiting(TypedDict, total=False):
    reason: Annotated[str, 1]
    message: Annotated[str, 2]


class ContainerStateRunning(TypedDict, total=False):
    startedAt: Annotated[Time, 1]


class ContainerStateTerminated(TypedDict, total=False):
    exitCode: Annotated[int, 1, REQUIRED]
    signal: Annotated[int, 2]
    reason: Annotated[str, 3]
    message: Annotated[str, 4]
    startedAt: Annotated[Time, 5]
    finishedAt: Annotated[Time, 6]
    containerID: Annotated[str, 7]


class ContainerState(TypedDict, total=False):
    waiting: Annotated[ContainerStateWaiting, 1, POINTER]
    running: Annotated[ContainerStateRunning, 2, POINTER]
    terminated: Annotated[ContainerStateTerminated, 3, POINTER]


class VolumeMountStatus(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]
    mountPath: Annotated[str, 2, REQUIRED]
    readOnly: Annotated[bool, 3]
    recursiveReadOnly: Annotated[str, 4, POINTER]


class LinuxContainerUser(TypedDict, total=False):
    uid: Annotated[Int64, 1, REQUIRED]
    gid: Annotated[Int64, 2, REQUIRED]
    supplementalGroups: Annotated[list[Int64], 3]


class ContainerUser(TypedDict, total=False):
    linux: Annotated[LinuxContainerUser, 1, POINTER]


class ResourceHealth(TypedDict, total=False):
    resourceID: Annotated[str, 1, REQUIRED]
    health: Annotated[str, 2]


class ResourceStatus(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]
    resources: Annotated[list[ResourceHealth], 2, Keys("resourceID")]


class ContainerStatus(TypedDict, total=False):
    name: Annotated[str, 1, REQUIRED]
    state: Annotated[ContainerState, 2]
    lastState: Annotated[ContainerState, 3]
    ready: Annotated[bool, 4, REQUIRED]
    restartCount: Annotated[int, 5, REQUIRED]
    image: Annotated[str, 6, REQUIRED]
    imageID: Annotated[str, 7, REQUIRED]
    containerID: Annotated[str, 8]
    started: Annotated[bool, 9, POINTER]
    allocatedResources: Annotated[dict[str, Quantity], 10]
    resources: Annotated[ResourceRequirements, 11, POINTER]
    volumeMounts: Annotated[list[VolumeMountStatus], 12, MergeBy("mountPath")]
    user: Annotated[ContainerUser, 13, POINTER]
    allocatedResourcesStatus: Annotated[list[ResourceStatus], 14, MergeBy("name")]
    stopSignal: Annotated[str, 15, POINTER]
