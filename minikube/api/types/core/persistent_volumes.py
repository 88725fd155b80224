"""Persistent volumes and the claims on them."""

from typing import Annotated

from typing_extensions import TypedDict

from minikube.api.types.core.legacy_volumes import (
    AWSElasticBlockStoreVolumeSource,
    AzureDiskVolumeSource,
    AzureFilePersistentVolumeSource,
    CephFSPersistentVolumeSource,
    CinderPersistentVolumeSource,
    FCVolumeSource,
    FlexPersistentVolumeSource,
    FlockerVolumeSource,
    GCEPersistentDiskVolumeSource,
    GlusterfsPersistentVolumeSource,
    ISCSIPersistentVolumeSource,
    PhotonPersistentDiskVolumeSource,
    PortworxVolumeSource,
    QuobyteVolumeSource,
    RBDPersistentVolumeSource,
    ScaleIOPersistentVolumeSource,
    StorageOSPersistentVolumeSource,
    VsphereVirtualDiskVolumeSource,
)
from minikube.api.types.core.placement import NodeSelector
from minikube.api.types.core.references import (
    ObjectReference,
    SecretReference,
    TypedLocalObjectReference,
    TypedObjectReference,
)
from minikube.api.types.markers import GRANULAR, POINTER, REQUIRED, MergeBy, OneOf, Quantity, Time
from minikube.api.types.meta import LabelSelector, ObjectMeta


class VolumeResourceRequirements(TypedDict, total=False):
    limits: Annotated[dict[str, Quantity], 1]
    requests: Annotated[dict[str, Quantity], 2]


class PersistentVolumeClaimSpec(TypedDict, total=False):
    accessModes: Annotated[list[str], 1, OneOf("ReadOnlyMany ReadWriteMany ReadWriteOnce ReadWriteOncePod")]
    selector: Annotated[LabelSelector, 4, POINTER]
    resources: Annotated[VolumeResourceRequirements, 2]
    volumeName: Annotated[str, 3]
    storageClassName: Annotated[str, 5, POINTER]
    volumeMode: Annotated[str, 6, POINTER, OneOf("Block Filesystem")]
    dataSource: Annotated[TypedLocalObjectReference, 7, POINTER]
    dataSourceRef: Annotated[TypedObjectReference, 8, POINTER]
    volumeAttributesClassName: Annotated[str, 9, POINTER]


class PersistentVolumeClaimCondition(TypedDict, total=False):
    type: Annotated[str, 1, REQUIRED]
    status: Annotated[str, 2, REQUIRED]
    lastProbeTime: Annotated[Time, 3]
    lastTransitionTime: Annotated[Time, 4]
    reason: Annotated[str, 5]
    message: Annotated[str, 6]


class ModifyVolumeStatus(TypedDict, total=False):
    targetVolumeAttributesClassName: Annotated[str, 1]
    status: Annotated[str, 2, REQUIRED, OneOf("InProgress Infeasible Pending")]


class PersistentVolumeClaimStatus(TypedDict, total=False):
    phase: Annotated[str, 1, OneOf("Bound Lost Pending")]
    accessModes: Annotated[list[str], 2, OneOf("ReadOnlyMany ReadWriteMany ReadWriteOnce ReadWriteOncePod")]
    capacity: Annotated[dict[str, Quantity], 3]
    conditions: Annotated[list[PersistentVolumeClaimCondition], 4, MergeBy("type")]
    allocatedResources: Annotated[dict[str, Quantity], 5]
    allocatedResourceStatuses: Annotated[
        dict[str, str],
        7,
        OneOf(
            "ControllerResizeInProgress ControllerResizeInfeasible NodeResizeInProgress "
            "NodeResizeInfeasible NodeResizePending"
        ),
    ]
    currentVolumeAttributesClassName: Annotated[str, 8, POINTER]
    modifyVolumeStatus: Annotated[ModifyVolumeStatus, 9, POINTER]


class PersistentVolumeClaim(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[PersistentVolumeClaimSpec, 2]
    status: Annotated[PersistentVolumeClaimStatus, 3]


class HostPathVolumeSource(TypedDict, total=False):
    path: Annotated[str, 1, REQUIRED]
    type: Annotated[
        str, 2, POINTER, OneOf("BlockDevice CharDevice Directory DirectoryOrCreate File FileOrCreate Socket")
    ]


class NFSVolumeSource(TypedDict, total=False):
    server: Annotated[str, 1, REQUIRED]
    path: Annotated[str, 2, REQUIRED]
    readOnly: Annotated[bool, 3]


class LocalVolumeSource(TypedDict, total=False):
    path: Annotated[str, 1, REQUIRED]
    fsType: Annotated[str, 2, POINTER]


class CSIPersistentVolumeSource(TypedDict, total=False):
    driver: Annotated[str, 1, REQUIRED]
    volumeHandle: Annotated[str, 2, REQUIRED]
    readOnly: Annotated[bool, 3]
    fsType: Annotated[str, 4]
    volumeAttributes: Annotated[dict[str, str], 5]
    controllerPublishSecretRef: Annotated[SecretReference, 6, POINTER]
    nodeStageSecretRef: Annotated[SecretReference, 7, POINTER]
    nodePublishSecretRef: Annotated[SecretReference, 8, POINTER]
    controllerExpandSecretRef: Annotated[SecretReference, 9, POINTER]
    nodeExpandSecretRef: Annotated[SecretReference, 10, POINTER]


class VolumeNodeAffinity(TypedDict, total=False):
    required: Annotated[NodeSelector, 1, POINTER]


class PersistentVolumeSpec(TypedDict, total=False):
    capacity: Annotated[dict[str, Quantity], 1]
    gcePersistentDisk: Annotated[GCEPersistentDiskVolumeSource, (2, 1), POINTER]
    awsElasticBlockStore: Annotated[AWSElasticBlockStoreVolumeSource, (2, 2), POINTER]
    hostPath: Annotated[HostPathVolumeSource, (2, 3), POINTER]
    glusterfs: Annotated[GlusterfsPersistentVolumeSource, (2, 4), POINTER]
    nfs: Annotated[NFSVolumeSource, (2, 5), POINTER]
    rbd: Annotated[RBDPersistentVolumeSource, (2, 6), POINTER]
    iscsi: Annotated[ISCSIPersistentVolumeSource, (2, 7), POINTER]
    cinder: Annotated[CinderPersistentVolumeSource, (2, 8), POINTER]
    cephfs: Annotated[CephFSPersistentVolumeSource, (2, 9), POINTER]
    fc: Annotated[FCVolumeSource, (2, 10), POINTER]
    flocker: Annotated[FlockerVolumeSource, (2, 11), POINTER]
    flexVolume: Annotated[FlexPersistentVolumeSource, (2, 12), POINTER]
    azureFile: Annotated[AzureFilePersistentVolumeSource, (2, 13), POINTER]
    vsphereVolume: Annotated[VsphereVirtualDiskVolumeSource, (2, 14), POINTER]
    quobyte: Annotated[QuobyteVolumeSource, (2, 15), POINTER]
    azureDisk: Annotated[AzureDiskVolumeSource, (2, 16), POINTER]
    photonPersistentDisk: Annotated[PhotonPersistentDiskVolumeSource, (2, 17), POINTER]
    portworxVolume: Annotated[PortworxVolumeSource, (2, 18), POINTER]
    scaleIO: Annotated[ScaleIOPersistentVolumeSource, (2, 19), POINTER]
    local: Annotated[LocalVolumeSource, (2, 20), POINTER]
    storageos: Annotated[StorageOSPersistentVolumeSource, (2, 21), POINTER]
    csi: Annotated[CSIPersistentVolumeSource, (2, 22), POINTER]
    accessModes: Annotated[list[str], 3, OneOf("ReadOnlyMany ReadWriteMany ReadWriteOnce ReadWriteOncePod")]
    claimRef: Annotated[ObjectReference, 4, POINTER, GRANULAR]
    persistentVolumeReclaimPolicy: Annotated[str, 5, OneOf("Delete Recycle Retain")]
    storageClassName: Annotated[str, 6]
    mountOptions: Annotated[list[str], 7]
    volumeMode: Annotated[str, 8, POINTER, OneOf("Block Filesystem")]
    nodeAffinity: Annotated[VolumeNodeAffinity, 9, POINTER]
    volumeAttributesClassName: Annotated[str, 10, POINTER]


class PersistentVolumeStatus(TypedDict, total=False):
    phase: Annotated[str, 1, OneOf("Available Bound Failed Pending Released")]
    message: Annotated[str, 2]
    reason: Annotated[str, 3]
    lastPhaseTransitionTime: Annotated[Time, 4, POINTER]


class PersistentVolume(TypedDict, total=False):
    kind: str
    apiVersion: str
    metadata: Annotated[ObjectMeta, 1]
    spec: Annotated[PersistentVolumeSpec, 2]
    status: Annotated[PersistentVolumeStatus, 3]
