"""Whether an object is ready or rolled out, by the rules of `kubectl wait` and `kubectl rollout status`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from minikube.api.meta import condition_of
from minikube.api.resource import Object
from minikube.api.resources import BUILT_IN

ROLLOUT_KINDS = ("Deployment", "StatefulSet", "DaemonSet")
WORKLOAD_KINDS = (*ROLLOUT_KINDS, "ReplicaSet", "ReplicationController")
READY_WHEN = {
    "Pod": "Ready",
    "Node": "Ready",
    "Job": "Complete",
    "PersistentVolumeClaim": "Bound",
    "CustomResourceDefinition": "Established",
}


class Replicas(NamedTuple):
    desired: int
    current: int
    ready: int
    available: int
    updated: int
    partition: int = 0  # This many of a StatefulSet's pods are meant to keep the old template.

    @property
    def to_update(self) -> int:
        return max(self.desired - self.partition, 0)

    @property
    def outdated(self) -> int:
        """How many pods the rollout has yet to replace or remove."""
        return max(self.current - self.updated - min(self.partition, self.desired), 0)


class RolloutStatus(NamedTuple):
    message: str
    complete: bool = False
    failed: bool = False


def replicas_of(workload: Object) -> Replicas:
    spec, status = workload["spec"], _status(workload)
    if workload["kind"] == "DaemonSet":
        desired = status.get("desiredNumberScheduled", 0)
        counts = (status.get(field, 0) for field in ("numberReady", "numberAvailable", "updatedNumberScheduled"))
        return Replicas(desired, desired, *counts)
    updated = "updatedReplicas" if workload["kind"] in ROLLOUT_KINDS else "replicas"
    counts = (status.get(field, 0) for field in ("replicas", "readyReplicas", "availableReplicas", updated))
    partition = spec.get("updateStrategy", {}).get("rollingUpdate", {}).get("partition", 0)
    return Replicas(spec.get("replicas", 1), *counts)._replace(partition=partition)


def has_condition(obj: Object, type_: str, status: str = "True", *, parse_generation: bool = False) -> bool:
    """A condition that was reported for an earlier generation does not count.

    Some controllers write observedGeneration as a string, which kubectl ignores; `parse_generation` reads it.
    """
    conditions, generation = _status(obj).get("conditions"), obj["metadata"].get("generation", 0)
    for condition in conditions if isinstance(conditions, list) else ():
        match condition:
            case {"type": str(name), "status": str(value)} if name.lower() == type_.lower():
                written = (part.get("observedGeneration", "") for part in (condition, _status(obj)))
                usable = (each for each in written if type(each) is int or (parse_generation and str(each).isdecimal()))
                return int(next(usable, generation)) >= generation and value.lower() == status.lower()
    return False


def meets(obj: Object, wanted: str) -> bool:
    """`wanted` is a phase, a condition's type, or that with a status: "Succeeded", "Available", "Ready=False"."""
    type_, _, status = wanted.partition("=")
    return _status(obj).get("phase") == wanted or has_condition(obj, type_, status or "True", parse_generation=True)


def is_ready(obj: Object) -> bool:
    """A workload is ready once it is rolled out and has exactly its desired pods, all available."""
    kind = obj["kind"]
    if not any((each.api_version, each.kind) == (obj["apiVersion"], kind) for each in BUILT_IN):
        return meets(obj, "Ready")
    if kind not in WORKLOAD_KINDS:
        return kind not in READY_WHEN or meets(obj, READY_WHEN[kind])
    replicas = replicas_of(obj)
    rolled_out = rollout_status(obj).complete if kind in ROLLOUT_KINDS else is_observed(obj)
    return rolled_out and replicas.current == replicas.available == replicas.desired


def rollout_status(workload: Object) -> RolloutStatus:
    """For the ROLLOUT_KINDS, with kubectl's messages."""
    noun, status_of = {
        "Deployment": ("deployment", _deployment),
        "DaemonSet": ("daemon set", _daemon_set),
        "StatefulSet": ("statefulset", _stateful_set),
    }[workload["kind"]]
    if not is_observed(workload):
        return RolloutStatus(f"Waiting for {noun} spec update to be observed...")
    return status_of(workload, f'{noun} "{workload["metadata"]["name"]}"', replicas_of(workload))


def _deployment(deployment: Object, name: str, replicas: Replicas) -> RolloutStatus:
    waiting, updated = f"Waiting for {name} rollout to finish:", replicas.updated
    if (condition_of(deployment, "Progressing") or {}).get("reason") == "ProgressDeadlineExceeded":
        return RolloutStatus(f"{name} exceeded its progress deadline", failed=True)
    if updated < replicas.desired:
        return RolloutStatus(f"{waiting} {updated} out of {replicas.desired} new replicas have been updated...")
    if replicas.outdated:
        return RolloutStatus(f"{waiting} {replicas.outdated} old replicas are pending termination...")
    if replicas.available < updated:
        return RolloutStatus(f"{waiting} {replicas.available} of {updated} updated replicas are available...")
    return RolloutStatus(f"{name} successfully rolled out", complete=True)


def _daemon_set(_workload: Object, name: str, replicas: Replicas) -> RolloutStatus:
    waiting = f"Waiting for {name} rollout to finish:"
    if replicas.updated < replicas.desired:
        return RolloutStatus(f"{waiting} {replicas.updated} out of {replicas.desired} new pods have been updated...")
    if replicas.available < replicas.desired:
        return RolloutStatus(f"{waiting} {replicas.available} of {replicas.desired} updated pods are available...")
    return RolloutStatus(f"{name} successfully rolled out", complete=True)


def _stateful_set(stateful_set: Object, _name: str, replicas: Replicas) -> RolloutStatus:
    status, updated = stateful_set["status"], replicas.updated
    if replicas.ready < replicas.desired:
        return RolloutStatus(f"Waiting for {replicas.desired - replicas.ready} pods to be ready...")
    if stateful_set["spec"]["updateStrategy"] == {"type": "RollingUpdate"}:  # Without even a partition of 0.
        revision = status.get("updateRevision", "")
        at = f"pods at revision {revision}..."
        if revision != status.get("currentRevision", ""):
            return RolloutStatus(f"waiting for statefulset rolling update to complete {updated} {at}")
        return RolloutStatus(f"statefulset rolling update complete {status.get('currentReplicas', 0)} {at}", True)
    if updated < replicas.to_update:
        waiting = "Waiting for partitioned roll out to finish:"
        return RolloutStatus(f"{waiting} {updated} out of {replicas.to_update} new pods have been updated...")
    return RolloutStatus(f"partitioned roll out complete: {updated} new pods have been updated...", complete=True)


def is_observed(workload: Object) -> bool:
    return bool(_status(workload).get("observedGeneration", 0) >= workload["metadata"].get("generation", 1))


def _status(obj: Object) -> Mapping[str, Any]:
    """A custom resource's status may be of any type."""
    return status if isinstance(status := obj.get("status"), dict) else {}
