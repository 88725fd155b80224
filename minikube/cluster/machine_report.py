"""What `mkube why` is told of this machine: its images, and what fills the cluster's disk."""

import asyncio
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

from minikube.client.inspection import DiskUser, Machine
from minikube.cluster.folder import Folder
from minikube.images.store import ImageStore
from minikube.kubelet.node_root import POD_LOGS, NodeRoot
from minikube.kubelet.pressure import DISK
from minikube.runtime import disk, headroom

USERS_LISTED = 5


async def report(folder: Folder) -> Machine:
    return await asyncio.to_thread(_report, folder)


def _report(folder: Folder) -> Machine:
    (room, _), images, is_full = headroom.disk(folder.path), ImageStore(folder.images).stored(), folder.is_full()
    return {
        "folder": str(folder.path),
        "is_full": is_full,
        "disk_users": _disk_users(folder) if is_full or room.available < DISK.threshold(room) else [],
        "images": {image.name: image.id for image in images},
        "pulled": [image.name for image in images if image.source == "pulled"],
    }


def _disk_users(folder: Folder) -> list[DiskUser]:
    owners: dict[Path, tuple[Any, str]] = {folder.images: ("images", ""), folder.snapshots: ("snapshots", "")}
    owners |= {path: ("volume", path.name) for path in folder.volumes.glob("*")}
    for nodes in (folder.nodes, folder.runtime / "nodes"):
        owners |= {path: ("pod", path.name) for path in nodes.glob("*/pods/*")}
    for node in folder.nodes.glob("*"):
        owners |= {path: ("pod", path.name.rpartition("_")[2]) for path in (NodeRoot(node) / POD_LOGS).glob("*")}
    used: Counter[tuple[Any, str]] = Counter()
    for path, size in disk.sizes([*map(str, owners)]).items():
        used[owners[Path(path)]] += size
    used["others", ""] = shutil.disk_usage(folder.path).used - used.total()
    return [{"kind": kind, "name": name, "size": size} for (kind, name), size in used.most_common(USERS_LISTED)]
