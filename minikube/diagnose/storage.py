"""Why a claim has no volume."""

from __future__ import annotations

from typing import TYPE_CHECKING

from minikube.api import pods, volumes
from minikube.api.meta import annotations_of
from minikube.api.resources import PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES, STORAGE_CLASSES
from minikube.diagnose import references
from minikube.diagnose.finding import Finding, listed
from minikube.diagnose.view import ClusterView, is_new

if TYPE_CHECKING:
    from minikube.api.types.core import PersistentVolume, PersistentVolumeClaim, Pod


async def examine_claims_of(view: ClusterView, pod: Pod) -> Finding | None:
    for name in pods.claim_names(pod).values():
        if (claim := await view.named(PERSISTENT_VOLUME_CLAIMS, name, pod)) is None:
            hint = await references.hint_for(view, PERSISTENT_VOLUME_CLAIMS, name, pod)
            return Finding(
                f'the PersistentVolumeClaim "{name}" does not exist', f"create it, or correct claimName{hint}"
            )
        for finding in await examine_claim(view, claim):
            if not finding.benign:
                return finding
    return None


async def examine_claim(view: ClusterView, claim: PersistentVolumeClaim) -> list[Finding]:
    phase = claim.get("status", {}).get("phase", "Pending")
    if phase == "Bound":
        return []
    if phase == "Lost":
        cause = f'its PersistentVolume "{claim["spec"].get("volumeName")}" is gone'
        return [
            Finding(cause, "create that volume again, or delete the claim and create a new one").via(claim, "is Lost")
        ]
    return [(await _unbound(view, claim)).via(claim, "is not bound")]


async def examine_volume(_view: ClusterView, volume: PersistentVolume) -> list[Finding]:
    status, fix = volume.get("status", {}), "delete it, or remove its spec.claimRef to offer its data to a new claim"
    if status.get("phase") == "Failed":
        return [Finding(status.get("message", "it could not be reclaimed"), fix).via(volume, "is Failed")]
    if status.get("phase") == "Released":
        return [Finding("its claim was deleted", fix, benign=True).via(volume, "is Released")]
    return []


async def _unbound(view: ClusterView, claim: PersistentVolumeClaim) -> Finding:
    name = volumes.class_name(claim)
    storage_class = await view.named(STORAGE_CLASSES, name, claim)
    if claim["spec"].get("volumeName") and (problem := await view.message(claim)):
        return Finding(problem, "correct spec.volumeName, or create a volume of that name which fits")
    if storage_class is None:
        return await _no_class(view, claim, name)
    # A manifest may well have the claim before its class, and that event stays.
    if (problem := await view.message(claim)) and problem != f'storageclass.storage.k8s.io "{name}" not found':
        return Finding(
            f"no volume can be made for it: {problem}", "change what the claim asks for, or use another StorageClass"
        )
    if volumes.waits_for_consumer(storage_class) and volumes.SELECTED_NODE not in annotations_of(claim):
        return Finding("it gets a volume when a pod that uses it has a node", "use it in a pod", benign=True)
    return Finding(
        f'the provisioner "{storage_class["provisioner"]}" of the StorageClass "{name}" has made no volume',
        "run that provisioner, or leave storageClassName out to get the default class",
        benign=is_new(claim) and not await view.event(claim, "ExternalProvisioning"),
    )


async def _no_class(view: ClusterView, claim: PersistentVolumeClaim, name: str) -> Finding:
    """Only a volume made by hand can serve it. If there is none of its class, the name is more likely a typo."""
    candidates = [each for each in await view.all(PERSISTENT_VOLUMES) if volumes.class_name(each) == name]
    if name and not candidates:
        classes = listed(each["metadata"]["name"] for each in await view.all(STORAGE_CLASSES))
        fix = f"create the claim again with no storageClassName, or with one that exists: {classes}"
        return Finding(f'the StorageClass "{name}" does not exist', fix)
    evidence = []
    for volume in candidates[:5]:
        holder = volumes.claim_key(volume)
        why = f"is claimed by {holder}" if holder else volumes.mismatch(volume, claim) or "is not selected"
        evidence.append(f"{volume['metadata']['name']}: {why}")
    fix = "create one that fits, or create the claim again with a StorageClass that provisions volumes"
    return Finding("no free PersistentVolume fits the claim", fix, tuple(evidence))
