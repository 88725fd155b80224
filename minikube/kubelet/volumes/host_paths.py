"""Volumes that are paths on the machine: hostPath, and the PersistentVolumes that claims are bound to."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from minikube.api.errors import MkubeError
from minikube.api.meta import annotations_of, controller_of
from minikube.api.resources import PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES
from minikube.api.selectors import matches_node_selector
from minikube.kubelet.references import PodReferences

if TYPE_CHECKING:
    from minikube.api.types.core import HostPathVolumeSource, Node, PersistentVolume, Pod

TYPES: Mapping[str, tuple[Callable[[Path], bool], str]] = {
    "Directory": (Path.is_dir, "directory"),
    "File": (Path.is_file, "file"),
    "Socket": (Path.is_socket, "socket file"),
    "CharDevice": (Path.is_char_device, "character device"),
    "BlockDevice": (Path.is_block_device, "block device"),
}
OLD_MOUNT_OPTIONS = "volume.beta.kubernetes.io/mount-options"
UNENFORCED_MOUNT_OPTIONS = frozenset({"noexec", "nosuid", "nodev", "nosymfollow"})


def host_path(source: HostPathVolumeSource) -> Path:
    """The path, made if its type allows that, and checked against its type."""
    path, type_ = Path("/", source["path"]), source.get("type", "")
    if not path.exists():
        if type_ == "FileOrCreate":
            path.touch()
            path.chmod(0o644)
        elif type_ in ("", "DirectoryOrCreate"):
            path.mkdir(parents=True, exist_ok=True)
            path.chmod(0o755)
    if type_:
        fits, noun = TYPES[type_.removesuffix("OrCreate")]
        if not fits(path):
            raise MkubeError(f"hostPath type check failed: {path} is not a {noun}")
    return path


async def bound_volume(references: PodReferences, claim_name: str, *, owner: Pod | None) -> PersistentVolume:
    """`owner` is for a generic ephemeral volume, whose claim must be the pod's own."""
    claim = await references.follow(PERSISTENT_VOLUME_CLAIMS, claim_name)
    if claim is None:
        raise MkubeError(f'persistentvolumeclaim "{claim_name}" not found')
    if owner and (controller_of(claim) or {}).get("uid") != owner["metadata"]["uid"]:
        raise MkubeError(f'persistentvolumeclaim "{claim_name}" was not created for this pod (pod is not owner)')
    name = claim["spec"].get("volumeName")
    if not name or claim.get("status", {}).get("phase") != "Bound":
        raise MkubeError(f'persistentvolumeclaim "{claim_name}" is not bound')
    volume = await references.follow(PERSISTENT_VOLUMES, name)
    if volume is None:
        raise MkubeError(f'persistentvolume "{name}" not found')
    if volume["spec"].get("claimRef", {}).get("uid") != claim["metadata"]["uid"]:
        raise MkubeError(f'persistentvolume "{name}" is not bound to the claim "{claim_name}"')
    return volume


def mount_options(volume: PersistentVolume) -> set[str]:
    """The old annotation overrides the field, as in Kubernetes."""
    text = annotations_of(volume).get(OLD_MOUNT_OPTIONS, ",".join(volume["spec"].get("mountOptions", ())))
    return {option.strip() for option in text.split(",")}


def path_of(volume: PersistentVolume, node: Node) -> Path:
    spec, name = volume["spec"], volume["metadata"]["name"]
    if (required := spec.get("nodeAffinity", {}).get("required")) and not matches_node_selector(required, node):
        raise MkubeError(f'the node affinity of persistentvolume "{name}" does not match this node')
    if spec.get("volumeMode") == "Block":
        raise MkubeError(f'persistentvolume "{name}" has volumeMode Block, which is not supported; use Filesystem')
    if guards := ", ".join(sorted(mount_options(volume) & UNENFORCED_MOUNT_OPTIONS)):
        raise MkubeError(f'persistentvolume "{name}" has mount options that mkube cannot enforce; remove {guards}')
    if "hostPath" in spec:
        return host_path(spec["hostPath"])
    if "local" not in spec:
        raise MkubeError(f'persistentvolume "{name}" is of a type that is not supported; use hostPath or local')
    path = Path(spec["local"]["path"])
    if not path.is_dir():
        raise MkubeError(f'path "{path}" does not exist')
    return path
