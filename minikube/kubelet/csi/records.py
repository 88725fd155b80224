"""What a node has asked of its drivers, kept on disk so that any later kubelet can undo it.

    /var/lib/kubelet/pods/UID/volumes/kubernetes.io~csi/NAME/vol_data.json, mount/
    /var/lib/kubelet/plugins/kubernetes.io/csi/DRIVER/HASH/vol_data.json, globalmount/

The paths and the first keys are Kubernetes', since some drivers read them. A record is written before its call.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

from minikube.api.csi import VolumeId, sha256
from minikube.kubelet.node_root import PLUGINS, PODS, NodeRoot
from minikube.runtime import files

FILE = "vol_data.json"
IN_POD = "volumes/kubernetes.io~csi"


@dataclass(frozen=True)
class PodVolume:
    pod_uid: str
    name: str  # The PersistentVolume's, or for an inline volume that in the pod.
    id: VolumeId
    inline: bool
    attachable: bool

    @property
    def target(self) -> PurePath:
        return PODS / self.pod_uid / IN_POD / self.name / "mount"

    @property
    def staging(self) -> PurePath:
        return PLUGINS / "kubernetes.io/csi" / self.id.driver / sha256(self.id.handle) / "globalmount"


def save(root: NodeRoot, volume: PodVolume, mount_point: PurePath, *, called: bool = True) -> None:
    """`called` is whether the driver may have mounted something there."""
    record = {
        "driverName": volume.id.driver,
        "volumeHandle": volume.id.handle,
        "specVolID": volume.name,
        "volumeLifecycleMode": "Ephemeral" if volume.inline else "Persistent",
        "attachable": str(volume.attachable).lower(),
        "called": str(called).lower(),
    }
    path = path_of(root, mount_point)
    path.parent.mkdir(0o750, parents=True, exist_ok=True)
    if files.load(str(path)) != record:
        files.save(str(path), record)


def was_called(root: NodeRoot, mount_point: PurePath) -> bool:
    return bool((files.load(str(path_of(root, mount_point))) or {}).get("called") == "true")


def path_of(root: NodeRoot, mount_point: PurePath) -> Path:
    return root / mount_point.with_name(FILE)


def load(root: NodeRoot) -> Iterator[PodVolume]:
    for path in (root / PODS).glob(f"*/{IN_POD}/*/{FILE}"):
        if record := files.load(str(path)):
            volume = VolumeId(record["driverName"], record["volumeHandle"])
            inline, attachable = record["volumeLifecycleMode"] == "Ephemeral", record["attachable"] == "true"
            yield PodVolume(path.parents[3].name, path.parent.name, volume, inline, attachable)
