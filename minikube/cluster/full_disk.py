"""The part of `mkube why` that the API cannot tell: that the cluster's disk is full, and of what."""

import asyncio
import shutil
from collections import Counter
from pathlib import Path

from minikube.api import volumes
from minikube.api.meta import controller_of, key_of, uid_on_node
from minikube.api.resource import Object
from minikube.api.resources import PERSISTENT_VOLUMES, PODS
from minikube.api.types.core import PersistentVolume
from minikube.client.protocol import Client, Scope
from minikube.cluster.folder import Folder
from minikube.diagnose.finding import Finding, command
from minikube.kubelet.node_root import NodeRoot
from minikube.kubelet.pod_logs import pod_log_folder
from minikube.runtime import disk

USERS_SHOWN = 5

DiskUser = tuple[str, str]  # Its name, and how to free its space.


async def why_full(folder: Folder | None, client: Client) -> list[Finding]:
    """Empty if there is room, or if the cluster is not on this machine."""
    if folder is None or not folder.is_full():
        return []
    users = await _users(folder, client)
    used: Counter[DiskUser] = Counter()
    for path, size in (await asyncio.to_thread(disk.sizes, [*map(str, users)])).items():
        used[users[Path(path)]] += size
    others = ("everything else on that disk", f"remove files from it; `df {folder.path}` shows where it is mounted")
    used[others] = shutil.disk_usage(folder.path).used - used.total()
    largest = [(user, size) for user, size in used.most_common(USERS_SHOWN) if size >= 2**20] or used.most_common(1)
    (name, fix), _ = largest[0]
    cause = f"the disk that holds {folder.path} is full, so nothing can be created; the largest part is {name}"
    return [Finding(cause, fix, tuple(f"{size >> 20:>7,} MiB  {name}" for (name, _), size in largest))]


async def _users(folder: Folder, client: Client) -> dict[Path, DiskUser]:
    users = {
        folder.images: ("the image cache", "remove images with `mkube image rm`"),
        folder.snapshots: ("the cluster's snapshots", f"remove some with {folder.command('snapshot rm NAME')}"),
    }
    for pod in (await client.list(PODS, Scope())).items:
        if node := pod["spec"].get("nodeName"):
            own = Path(node, "pods", uid_on_node(pod))
            users[folder.nodes / own] = users[folder.runtime / "nodes" / own] = _pod_user(pod)
            users[NodeRoot(folder.nodes / node) / pod_log_folder(pod)] = _pod_user(pod)
    for volume in (await client.list(PERSISTENT_VOLUMES, Scope())).items:
        users[folder.volumes / key_of(volume).name] = _volume_user(volume)
    return {path: user for path, user in users.items() if path.exists()}


def _pod_user(pod: Object) -> DiskUser:
    namespace, name = key_of(pod)
    fix = f"delete it with {command(f'delete pod {name}', pod)}"
    if owner := controller_of(pod):
        fix += f", or its {owner['kind']} for good"
    return f"pod/{name} in {namespace}", f"{fix}; an ephemeral-storage limit would have had it evicted in time"


def _volume_user(volume: PersistentVolume) -> DiskUser:
    name, claim = key_of(volume).name, volumes.claim_key(volume)
    if claim and volume.get("status", {}).get("phase") == "Bound":
        return f"persistentvolumeclaim/{claim.name} in {claim.namespace}", "remove files from it, or delete the claim"
    return f"persistentvolume/{name}", "set its reclaim policy to Delete, or remove its folder"
