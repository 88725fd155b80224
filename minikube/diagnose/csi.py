"""Why a CSI volume is not attached or mounted."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from minikube.api import pods
from minikube.api.csi import VolumeId, needs_attaching
from minikube.api.resource import Key
from minikube.api.resources import (
    CSI_DRIVERS,
    CSI_NODES,
    PERSISTENT_VOLUME_CLAIMS,
    PERSISTENT_VOLUMES,
    PODS,
    VOLUME_ATTACHMENTS,
)
from minikube.client.informer import by_node
from minikube.diagnose.finding import Finding, listed
from minikube.diagnose.view import ClusterView, is_new

if TYPE_CHECKING:
    from minikube.api.types.core import PersistentVolume, Pod
    from minikube.api.types.storage import VolumeAttachment


async def why_unmounted(view: ClusterView, pod: Pod) -> Finding | None:
    """From the objects, since a kubelet waits long for a driver before it makes an event."""
    node, bound = pod["spec"]["nodeName"], await _volumes(view, pod)
    inline = [volume["csi"]["driver"] for volume in pod["spec"].get("volumes", ()) if "csi" in volume]
    for driver in (*inline, *(VolumeId.of(volume).driver for volume in bound)):
        own = await view.get(CSI_NODES, Key("", node))
        registered = [each["name"] for each in (own["spec"].get("drivers") if own else None) or ()]
        if driver not in registered:
            unready = [each for each in await _of_driver(view, node, driver) if not pods.is_ready(each)]
            return Finding(
                f'the CSI driver "{driver}" is not registered on its node',
                "run the driver's node plug-in there, or correct the driver's name",
                (f"{node} has the drivers: {listed(registered)}",),
                benign=is_new(pod),
                suspects=tuple((PODS, each) for each in unready),
            )
    for id_ in map(VolumeId.of, bound):
        if needs_attaching(await view.get(CSI_DRIVERS, Key("", id_.driver))):
            if attachment := await view.get(VOLUME_ATTACHMENTS, Key("", id_.attachment_name(node))):
                for finding in await examine_attachment(view, attachment):
                    return finding
            elif problem := await view.message(pod, "FailedAttachVolume"):
                return Finding(problem, "stop the pod that uses the volume on the other node, or run both on one")
    return None


async def examine_attachment(_view: ClusterView, attachment: VolumeAttachment) -> list[Finding]:
    status, driver = attachment.get("status", {}), attachment["spec"]["attacher"]
    if status.get("attached"):
        return []
    if error := status.get("attachError"):
        finding = Finding(
            f'"{driver}" cannot attach it: {error.get("message")}', "see the log of the driver's attacher"
        )
    else:
        fix = "run the driver's attacher; if it needs none, give it a CSIDriver with attachRequired: false"
        finding = Finding(f'no attacher of "{driver}" has answered', fix, benign=is_new(attachment))
    return [finding.via(attachment, "is not attached")]


async def _volumes(view: ClusterView, pod: Pod) -> list[PersistentVolume]:
    found = []
    for name in pods.claim_names(pod).values():
        claim = await view.named(PERSISTENT_VOLUME_CLAIMS, name, pod)
        volume = await view.named(PERSISTENT_VOLUMES, claim["spec"].get("volumeName", ""), pod) if claim else None
        if volume and "csi" in volume["spec"]:
            found.append(volume)
    return found


async def _of_driver(view: ClusterView, node: str, driver: str) -> Sequence[Pod]:
    """The pods there that could register a driver and mention this one, or else the only one that is made to."""
    able = [
        (pod, folder)
        for pod in await view.where(PODS, by_node, node, namespace="")
        for volume in pod["spec"].get("volumes", ())
        if (folder := PurePath(volume.get("hostPath", {}).get("path", ""))).name in ("kubelet", "plugins_registry")
    ]
    registrars = [pod for pod, folder in able if folder.name == "plugins_registry"]
    return [pod for pod, _ in able if driver in repr(pod["spec"])] or (registrars if len(registrars) == 1 else [])
