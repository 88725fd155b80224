"""What follows from an ordinal: a pod's name, labels and host name, and its claims and who owns them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from minikube.api.meta import controlled_by
from minikube.api.resource import Object
from minikube.api.resources import PODS, STATEFUL_SETS
from minikube.controllers.workloads.history import REVISION_LABEL, template_of
from minikube.controllers.workloads.pods import pod_from

if TYPE_CHECKING:
    from minikube.api.types.apps import ControllerRevision, StatefulSet
    from minikube.api.types.core import PersistentVolumeClaim, Pod, Volume
    from minikube.api.types.meta import OwnerReference


def ordinals_of(stateful_set: StatefulSet) -> range:
    start = stateful_set["spec"].get("ordinals", {}).get("start", 0)
    return range(start, start + stateful_set["spec"]["replicas"])


def pod_name(stateful_set: StatefulSet, ordinal: int) -> str:
    return f"{stateful_set['metadata']['name']}-{ordinal}"


def ordinal_of(stateful_set: StatefulSet, pod: Pod) -> int | None:
    """None if the pod's name is not one that the set would give."""
    name = pod["metadata"]["name"]
    digits = name.rpartition("-")[2]
    return int(digits) if digits.isdecimal() and name == pod_name(stateful_set, int(digits)) else None


def identity_labels(stateful_set: StatefulSet, ordinal: int) -> dict[str, str]:
    return {
        "statefulset.kubernetes.io/pod-name": pod_name(stateful_set, ordinal),
        "apps.kubernetes.io/pod-index": str(ordinal),
    }


def pod_for(stateful_set: StatefulSet, ordinal: int, revision: ControllerRevision) -> Pod:
    pod, name = pod_from(template_of(revision), STATEFUL_SETS, stateful_set), pod_name(stateful_set, ordinal)
    pod["metadata"]["name"] = pod["spec"]["hostname"] = name
    pod["metadata"]["labels"] |= {
        **identity_labels(stateful_set, ordinal),
        REVISION_LABEL: revision["metadata"]["name"],
    }
    pod["spec"]["subdomain"] = stateful_set["spec"].get("serviceName", "")
    claims = claims_for(stateful_set, ordinal)
    volumes: list[Volume] = [
        {"name": volume, "persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}}
        for volume, claim in claims.items()
    ]
    pod["spec"]["volumes"] = volumes + [each for each in pod["spec"].get("volumes", ()) if each["name"] not in claims]
    return pod


def claims_for(stateful_set: StatefulSet, ordinal: int) -> dict[str, PersistentVolumeClaim]:
    """By the name of the volume that each backs."""
    spec = stateful_set["spec"]
    return {
        template["metadata"]["name"]: {
            "metadata": {
                "namespace": stateful_set["metadata"]["namespace"],
                "name": f"{template['metadata']['name']}-{pod_name(stateful_set, ordinal)}",
                "labels": template["metadata"].get("labels", {}) | spec["selector"].get("matchLabels", {}),
                "annotations": template["metadata"].get("annotations", {}),
                "finalizers": template["metadata"].get("finalizers", []),
            },
            "spec": template["spec"],
        }
        for template in spec.get("volumeClaimTemplates", ())
    }


def claim_owners(stateful_set: StatefulSet, ordinal: int, pod: Pod | None, claim: Object) -> list[OwnerReference]:
    """The retention policy is carried out by garbage collection: a claim is owned by what it should go with."""
    policy = stateful_set["spec"].get("persistentVolumeClaimRetentionPolicy", {})
    ours = {(STATEFUL_SETS.kind, stateful_set["metadata"]["name"]), (PODS.kind, pod_name(stateful_set, ordinal))}
    others = [each for each in claim["metadata"].get("ownerReferences", ()) if (each["kind"], each["name"]) not in ours]
    if any(each.get("controller") for each in others):
        return others
    if policy.get("whenScaled") == "Delete" and pod and ordinal not in ordinals_of(stateful_set):
        return [*others, controlled_by(PODS, pod)]
    if policy.get("whenDeleted") == "Delete":
        return [*others, controlled_by(STATEFUL_SETS, stateful_set)]
    return others


def is_deleted_with_pod(stateful_set: StatefulSet, ordinal: int, claim: Object) -> bool:
    """Whether the claim of an ordinal that has no pod is being deleted along with its last pod."""
    owners = {(each["kind"], each["name"]) for each in claim["metadata"].get("ownerReferences", ())}
    return (PODS.kind, pod_name(stateful_set, ordinal)) in owners
