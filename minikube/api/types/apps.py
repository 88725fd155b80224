"""The kinds of apps/v1."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.core import PersistentVolumeClaim, PodTemplateSpec
from minikube.api.types.markers import (
    KEEP_EMPTY,
    POINTER,
    REQUIRED,
    RETAIN_KEYS,
    Int64,
    IntOrString,
    MergeBy,
    OneOf,
    RawObject,
    Time,
)
from minikube.api.types.meta import LabelSelector, ObjectMeta


class ControllerRevision(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    data: Annotated[RawObject, 2]
    revision: Annotated[Int64, 3, REQUIRED]


class RollingUpdateDaemonSet(TypedDict, total=False):
    maxUnavailable: Annotated[IntOrString, 1, POINTER]
    maxSurge: Annotated[IntOrString, 2, POINTER]


class DaemonSetUpdateStrategy(TypedDict, total=False):
    type: Annotated[str, 1, OneOf("OnDelete RollingUpdate")]
    rollingUpdate: Annotated[RollingUpdateDaemonSet, 2, POINTER]


class DaemonSetSpec(TypedDict, total=False):
    selector: Annotated[LabelSelector, 1, REQUIRED, POINTER]
    template: Annotated[PodTemplateSpec, 2, REQUIRED]
    updateStrategy: Annotated[DaemonSetUpdateStrategy, 3]
    minReadySeconds: Annotated[int, 4]
    revisionHistoryLimit: Annotated[int, 6, POINTER]


class DaemonSetCondition(TypedDict, total=False):
    type: Annotated[str, 1, REQUIRED]
    status: Annotated[str, 2, REQUIRED]
    lastTransitionTime: Annotated[Time, 3]
    reason: Annotated[str, 4]
    message: Annotated[str, 5]


class DaemonSetStatus(TypedDict, total=False):
    currentNumberScheduled: Annotated[int, 1, REQUIRED]
    numberMisscheduled: Annotated[int, 2, REQUIRED]
    desiredNumberScheduled: Annotated[int, 3, REQUIRED]
    numberReady: Annotated[int, 4, REQUIRED]
    observedGeneration: Annotated[Int64, 5]
    updatedNumberScheduled: Annotated[int, 6]
    numberAvailable: Annotated[int, 7]
    numberUnavailable: Annotated[int, 8]
    collisionCount: Annotated[int, 9, POINTER]
    conditions: Annotated[list[DaemonSetCondition], 10, MergeBy("type")]


class DaemonSet(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[DaemonSetSpec, 2]
    status: Annotated[DaemonSetStatus, 3]


class RollingUpdateDeployment(TypedDict, total=False):
    maxUnavailable: Annotated[IntOrString, 1, POINTER]
    maxSurge: Annotated[IntOrString, 2, POINTER]


class DeploymentStrategy(TypedDict, total=False):
    type: Annotated[str, 1, OneOf("Recreate RollingUpdate")]
    rollingUpdate: Annotated[RollingUpdateDeployment, 2, POINTER]


class DeploymentSpec(TypedDict, total=False):
    replicas: Annotated[int, 1, POINTER]
    selector: Annotated[LabelSelector, 2, REQUIRED, POINTER]
    template: Annotated[PodTemplateSpec, 3, REQUIRED]
    strategy: Annotated[DeploymentStrategy, 4, RETAIN_KEYS]
    minReadySeconds: Annotated[int, 5]
    revisionHistoryLimit: Annotated[int, 6, POINTER]
    paused: Annotated[bool, 7]
    progressDeadlineSeconds: Annotated[int, 9, POINTER]


class DeploymentCondition(TypedDict, total=False):
    type: Annotated[str, 1, REQUIRED]
    status: Annotated[str, 2, REQUIRED]
    lastUpdateTime: Annotated[Time, 6]
    lastTransitionTime: Annotated[Time, 7]
    reason: Annotated[str, 4]
    message: Annotated[str, 5]


class DeploymentStatus(TypedDict, total=False):
    observedGeneration: Annotated[Int64, 1]
    replicas: Annotated[int, 2]
    updatedReplicas: Annotated[int, 3]
    readyReplicas: Annotated[int, 7]
    availableReplicas: Annotated[int, 4]
    unavailableReplicas: Annotated[int, 5]
    terminatingReplicas: Annotated[int, 9, POINTER]
    conditions: Annotated[list[DeploymentCondition], 6, MergeBy("type")]
    collisionCount: Annotated[int, 8, POINTER]


class Deployment(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[DeploymentSpec, 2]
    status: Annotated[DeploymentStatus, 3]


class ReplicaSetSpec(TypedDict, total=False):
    replicas: Annotated[int, 1, POINTER]
    minReadySeconds: Annotated[int, 4]
    selector: Annotated[LabelSelector, 2, REQUIRED, POINTER]
    template: Annotated[PodTemplateSpec, 3]


class ReplicaSetCondition(TypedDict, total=False):
    type: Annotated[str, 1, REQUIRED]
    status: Annotated[str, 2, REQUIRED]
    lastTransitionTime: Annotated[Time, 3]
    reason: Annotated[str, 4]
    message: Annotated[str, 5]


class ReplicaSetStatus(TypedDict, total=False):
    replicas: Annotated[int, 1, REQUIRED]
    fullyLabeledReplicas: Annotated[int, 2]
    readyReplicas: Annotated[int, 4]
    availableReplicas: Annotated[int, 5]
    terminatingReplicas: Annotated[int, 7, POINTER]
    observedGeneration: Annotated[Int64, 3]
    conditions: Annotated[list[ReplicaSetCondition], 6, MergeBy("type")]


class ReplicaSet(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[ReplicaSetSpec, 2]
    status: Annotated[ReplicaSetStatus, 3]


class RollingUpdateStatefulSetStrategy(TypedDict, total=False):
    partition: Annotated[int, 1, POINTER]
    maxUnavailable: Annotated[IntOrString, 2, POINTER]


class StatefulSetUpdateStrategy(TypedDict, total=False):
    type: Annotated[str, 1, OneOf("OnDelete RollingUpdate")]
    rollingUpdate: Annotated[RollingUpdateStatefulSetStrategy, 2, POINTER]


class StatefulSetPersistentVolumeClaimRetentionPolicy(TypedDict, total=False):
    whenDeleted: Annotated[str, 1]
    whenScaled: Annotated[str, 2]


class StatefulSetOrdinals(TypedDict, total=False):
    start: Annotated[int, 1, KEEP_EMPTY]


class StatefulSetSpec(TypedDict, total=False):
    replicas: Annotated[int, 1, POINTER]
    selector: Annotated[LabelSelector, 2, REQUIRED, POINTER]
    template: Annotated[PodTemplateSpec, 3, REQUIRED]
    volumeClaimTemplates: Annotated[list[PersistentVolumeClaim], 4]
    serviceName: Annotated[str, 5, KEEP_EMPTY]
    podManagementPolicy: Annotated[str, 6, OneOf("OrderedReady Parallel")]
    updateStrategy: Annotated[StatefulSetUpdateStrategy, 7]
    revisionHistoryLimit: Annotated[int, 8, POINTER]
    minReadySeconds: Annotated[int, 9]
    persistentVolumeClaimRetentionPolicy: Annotated[StatefulSetPersistentVolumeClaimRetentionPolicy, 10, POINTER]
    ordinals: Annotated[StatefulSetOrdinals, 11, POINTER]


class StatefulSetCondition(TypedDict, total=False):
    type: Annotated[str, 1, REQUIRED]
    status: Annotated[str, 2, REQUIRED]
    lastTransitionTime: Annotated[Time, 3]
    reason: Annotated[str, 4]
    message: Annotated[str, 5]


class StatefulSetStatus(TypedDict, total=False):
    observedGeneration: Annotated[Int64, 1]
    replicas: Annotated[int, 2, REQUIRED]
    readyReplicas: Annotated[int, 3]
    currentReplicas: Annotated[int, 4]
    updatedReplicas: Annotated[int, 5]
    currentRevision: Annotated[str, 6]
    updateRevision: Annotated[str, 7]
    collisionCount: Annotated[int, 9, POINTER]
    conditions: Annotated[list[StatefulSetCondition], 10, MergeBy("type")]
    availableReplicas: Annotated[int, 11, KEEP_EMPTY]


class StatefulSet(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[StatefulSetSpec, 2]
    status: Annotated[StatefulSetStatus, 3]
