"""A Deployment's ReplicaSets: which is the new one, and the labels and annotations that kubectl relies on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from minikube.api.meta import annotations_of, clone, controlled_by
from minikube.api.resources import DEPLOYMENTS
from minikube.api.well_known import LAST_APPLIED, REVISION, TEMPLATE_HASH_LABEL
from minikube.controllers.workloads.history import template_hash
from minikube.controllers.workloads.pods import scaled_value

if TYPE_CHECKING:
    from minikube.api.types.apps import Deployment, ReplicaSet
    from minikube.api.types.core import PodTemplateSpec

REVISION_HISTORY = "deployment.kubernetes.io/revision-history"
DESIRED_REPLICAS = "deployment.kubernetes.io/desired-replicas"
MAX_REPLICAS = "deployment.kubernetes.io/max-replicas"
NOT_INHERITED = (REVISION, REVISION_HISTORY, DESIRED_REPLICAS, MAX_REPLICAS, LAST_APPLIED)
REMEMBERED_REVISIONS = 200
LONGEST_NAME = 253


class ReplicaSets(NamedTuple):
    new: ReplicaSet | None  # The one with the Deployment's present template.
    old: Sequence[ReplicaSet]  # The oldest first.

    @property
    def all(self) -> list[ReplicaSet]:
        return [*self.old, self.new] if self.new else list(self.old)


class Bounds(NamedTuple):
    most: int  # Replicas, of all templates together.
    least_available: int


def split_new_and_old(deployment: Deployment, replica_sets: Iterable[ReplicaSet]) -> ReplicaSets:
    by_age = sorted(replica_sets, key=lambda each: (each["metadata"]["creationTimestamp"], number_in(each, REVISION)))
    new = next((each for each in by_age if has_template_of(deployment, each)), None)
    return ReplicaSets(new, [each for each in by_age if each is not new])


def has_template_of(deployment: Deployment, replica_set: ReplicaSet) -> bool:
    return _hashed(replica_set["spec"]["template"], "") == _hashed(deployment["spec"]["template"], "")


def is_rolling(deployment: Deployment) -> bool:
    return deployment["spec"]["strategy"]["type"] == "RollingUpdate"


def bounds_of(deployment: Deployment) -> Bounds:
    wanted = deployment["spec"]["replicas"]
    if wanted == 0 or not is_rolling(deployment):
        return Bounds(wanted, wanted)
    rolling = deployment["spec"]["strategy"]["rollingUpdate"]
    surge = scaled_value(wanted, rolling["maxSurge"], round_up=True)
    unavailable = scaled_value(wanted, rolling["maxUnavailable"], round_up=False)
    if surge == unavailable == 0:  # Percentages can round to this, which would allow no step at all.
        unavailable = 1
    return Bounds(wanted + surge, max(wanted - unavailable, 0))


def number_in(replica_set: ReplicaSet, annotation: str) -> int:
    text = annotations_of(replica_set).get(annotation, "")
    return int(text) if text.isdecimal() else 0


def new_replica_set(deployment: Deployment) -> ReplicaSet:
    """With no replicas and no revision yet."""
    spec = deployment["spec"]
    digest = template_hash(spec["template"], deployment.get("status", {}).get("collisionCount", 0))
    template = _hashed(spec["template"], digest)
    prefix = deployment["metadata"]["name"][: LONGEST_NAME - len(digest) - 1]
    return {
        "metadata": {
            "namespace": deployment["metadata"]["namespace"],
            "name": f"{prefix}-{digest}",
            "labels": template["metadata"]["labels"],
            "ownerReferences": [controlled_by(DEPLOYMENTS, deployment)],
        },
        "spec": {
            "replicas": 0,
            "selector": {
                **spec["selector"],
                "matchLabels": {**spec["selector"].get("matchLabels", {}), TEMPLATE_HASH_LABEL: digest},
            },
            "template": template,
        },
    }


def promoted(deployment: Deployment, new: ReplicaSet, old: Sequence[ReplicaSet]) -> ReplicaSet:
    """`new` with the highest revision, and with what it inherits from the Deployment."""
    inherited = {name: value for name, value in annotations_of(deployment).items() if name not in NOT_INHERITED}
    annotations = {**annotations_of(new), **inherited}
    revision = max((number_in(each, REVISION) for each in old), default=0) + 1
    if number_in(new, REVISION) < revision:
        if REVISION in annotations:
            earlier = [*filter(None, annotations.get(REVISION_HISTORY, "").split(",")), annotations[REVISION]]
            annotations[REVISION_HISTORY] = ",".join(earlier[-REMEMBERED_REVISIONS:])
        annotations[REVISION] = str(revision)
    result = clone(new)
    result["metadata"]["annotations"] = annotations
    result["spec"].pop("minReadySeconds", None)
    if min_ready := deployment["spec"].get("minReadySeconds"):
        result["spec"]["minReadySeconds"] = min_ready
    return result


def resized(deployment: Deployment, replica_set: ReplicaSet, replicas: int) -> ReplicaSet:
    """It records the Deployment's size at this moment, by which a later scaling is noticed and shared out."""
    sizes = {DESIRED_REPLICAS: str(deployment["spec"]["replicas"]), MAX_REPLICAS: str(bounds_of(deployment).most)}
    return {
        **replica_set,
        "metadata": {**replica_set["metadata"], "annotations": {**annotations_of(replica_set), **sizes}},
        "spec": {**replica_set["spec"], "replicas": replicas},
    }


def _hashed(template: PodTemplateSpec, digest: str) -> PodTemplateSpec:
    metadata = template.get("metadata", {})
    return {**template, "metadata": {**metadata, "labels": {**metadata.get("labels", {}), TEMPLATE_HASH_LABEL: digest}}}
