"""The one way in which an object is examined, whether it was named or met in a survey."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from minikube.api import resources as kinds
from minikube.api.errors import MkubeError
from minikube.api.meta import condition_of, controller_of, is_deleting, is_true
from minikube.api.pods import is_finished
from minikube.api.resource import Object, Resource
from minikube.diagnose import (
    budgets,
    csi,
    deletion,
    extensions,
    gateways,
    ingresses,
    nodes,
    pods,
    policies,
    services,
    storage,
    workloads,
)
from minikube.diagnose.finding import Finding
from minikube.diagnose.view import ClusterView, remembered

Examiner = Callable[[ClusterView, Any], Awaitable[list[Finding]]]

# In the order of a report, where a cause that several objects share is reported under the first.
EXAMINERS: dict[Resource[Any], Examiner] = {
    kinds.NODES: nodes.examine,
    kinds.DEPLOYMENTS: workloads.examine,
    kinds.STATEFUL_SETS: workloads.examine,
    kinds.DAEMON_SETS: workloads.examine,
    kinds.REPLICA_SETS: workloads.examine,
    kinds.REPLICATION_CONTROLLERS: workloads.examine,
    kinds.CRON_JOBS: workloads.examine_cron_job,
    kinds.JOBS: workloads.examine_job,
    kinds.PODS: pods.examine,
    kinds.PERSISTENT_VOLUME_CLAIMS: storage.examine_claim,
    kinds.PERSISTENT_VOLUMES: storage.examine_volume,
    kinds.SERVICES: services.examine,
    kinds.INGRESSES: ingresses.examine,
    kinds.HORIZONTAL_POD_AUTOSCALERS: workloads.examine_autoscaler,
    kinds.NETWORK_POLICIES: policies.examine,
    kinds.POD_DISRUPTION_BUDGETS: budgets.examine,
}
# Kinds that `mkube why NAME` does not try.
OTHER_EXAMINERS: dict[Resource[Any], Examiner] = {
    kinds.API_SERVICES: extensions.examine_api_service,
    kinds.MUTATING_WEBHOOK_CONFIGURATIONS: extensions.examine_webhooks,
    kinds.VALIDATING_WEBHOOK_CONFIGURATIONS: extensions.examine_webhooks,
    kinds.CUSTOM_RESOURCE_DEFINITIONS: extensions.examine_definition,
    kinds.VOLUME_ATTACHMENTS: csi.examine_attachment,
}
BY_KIND = {(resource.api_version, resource.kind): resource for resource in EXAMINERS}


@remembered
async def examine(view: ClusterView, resource: Resource[Any], obj: Object) -> list[Finding]:
    findings = [await _followed(view, finding) for finding in await _own(view, resource, obj)]
    if findings and (owning := owner_kind(obj)) and _has_ended(obj):
        with suppress(MkubeError):  # Whether a failure still matters is for its owner to say.
            if owner := await view.named(owning, (controller_of(obj) or {"name": ""})["name"], obj):
                alarming = {each.root for each in await examine(view, owning, owner) if not each.benign}
                return [replace(each, benign=each.root not in alarming) for each in findings]
    return findings


def owner_kind(obj: Object) -> Resource[Any] | None:
    """If it is one of the things that a workload makes."""
    owner = controller_of(obj)
    if owner and obj["kind"] in ("Pod", "ReplicaSet", "Job") and owner["kind"] not in ("Node", "Pod", obj["kind"]):
        return BY_KIND.get((owner["apiVersion"], owner["kind"]))
    return None


def _has_ended(obj: Any) -> bool:
    has_failed = is_true(obj, "Failed") or is_true(obj, "FailureTarget")
    return not is_deleting(obj) and (is_finished(obj) if obj["kind"] == "Pod" else has_failed)


async def _own(view: ClusterView, resource: Resource[Any], obj: Object) -> list[Finding]:
    with suppress(MkubeError):  # The view has noted what it could not read.
        if is_deleting(obj) and resource != kinds.PODS:
            return [(await deletion.why_terminating(view, obj)).via(obj, "is Terminating")]
        examiner = EXAMINERS.get(resource) or OTHER_EXAMINERS.get(resource) or gateways.examiner(resource)
        return (await examiner(view, obj) if examiner else []) or (
            _by_conditions(obj) if examiner in (None, extensions.examine_definition) else []
        )
    return []


async def _followed(view: ClusterView, finding: Finding) -> Finding:
    """One step only, since a webhook may refuse the very pods that would serve it."""
    for resource, suspect in finding.suspects:
        for deeper in await _own(view, resource, suspect):
            if not deeper.benign:
                return replace(deeper, chain=(*finding.chain, *deeper.chain), suspects=())
    return finding


def _by_conditions(obj: Object) -> list[Finding]:
    """For kinds that are known only by convention. A custom resource's status may have any shape at all."""
    for type_ in ("Ready", "Available", "Established"):
        try:
            condition = condition_of(obj, type_) or {}
        except (AttributeError, TypeError):
            return []
        if condition.get("status") == "False":
            message = ": ".join(str(condition[field]) for field in ("reason", "message") if condition.get(field))
            finding = Finding(message or "its controller gives no reason", "see the log of the controller of this kind")
            return [finding.via(obj, f"is not {type_}")]
    return []
