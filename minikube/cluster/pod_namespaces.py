"""Finding the network namespace of a pod that runs on this machine."""

from __future__ import annotations

from typing import TYPE_CHECKING

from minikube.api.meta import uid_on_node
from minikube.cluster.folder import Folder
from minikube.runtime import files

if TYPE_CHECKING:
    from minikube.api.types.core import Pod


def is_local(folder: Folder, pod: Pod) -> bool:
    """Whether it is bound to a real node that runs here."""
    return bool(node := pod["spec"].get("nodeName")) and (folder.runtime / "nodes" / str(node)).is_dir()


def netns_of(folder: Folder, pod: Pod) -> str | None:
    """From its supervisor's record, which is there even while the daemon is not."""
    node = str(folder.runtime / "nodes" / pod["spec"].get("nodeName", ""))
    record = files.load(f"{files.pod_folder(node, uid_on_node(pod))}/sandbox.json")
    return record["netns"] if record and record["alive"] else None
