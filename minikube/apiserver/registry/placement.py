"""Putting a pod on a node, and taking it off again: the `binding` and `eviction` subresources."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from minikube.api import clock, pods, selectors
from minikube.api.errors import ApiError, Cause, Conflict, Forbidden, Invalid, TooManyRequests
from minikube.api.meta import annotations_of, is_deleting, labels_of, with_condition
from minikube.api.resource import Object
from minikube.api.resources import POD_DISRUPTION_BUDGETS
from minikube.apiserver.registry import commit, deletion
from minikube.apiserver.registry.deletion import Terms
from minikube.apiserver.registry.request import Options, Target
from minikube.apiserver.registry.state import Registry
from minikube.store.protocol import Record, Stale

EVICTED = {
    "type": "DisruptionTarget",
    "status": "True",
    "reason": "EvictionByEvictionAPI",
    "message": "Eviction API: evicting",
}


async def bind(registry: Registry, target: Target, binding: Object, options: Options) -> None:
    node = binding.get("target", {})
    if node.get("kind", "") not in ("", "Node"):
        why = f'Unsupported value: "{node["kind"]}": supported values: "Node", "<empty>"'
        raise Invalid.of("Binding", "", target.key.name, [Cause("FieldValueNotSupported", "target.kind", why)])
    if not node.get("name"):
        raise Invalid.of("Binding", "", target.key.name, [Cause("FieldValueRequired", "target.name", "Required value")])
    terms = Terms(binding["metadata"].get("uid") or None, binding["metadata"].get("resourceVersion") or None)
    while True:
        record = await registry.get(target)
        pod = record.object
        deletion.check_preconditions(target, pod, terms)
        if obstacle := _why_not_bindable(pod):
            name = target.key.name
            message = f'Operation cannot be fulfilled on pods/binding "{name}": pod {name} {obstacle}'
            raise Conflict(message, {"name": name, "kind": "pods/binding"})
        bound = _with_condition(pod, {"type": "PodScheduled", "status": "True"})
        bound["spec"] = {**pod["spec"], "nodeName": node["name"]}
        bound["status"].pop("nominatedNodeName", None)
        if annotations := annotations_of(binding):
            bound["metadata"] = {**pod["metadata"], "annotations": {**annotations_of(pod), **annotations}}
        with suppress(Stale):
            await commit.put(registry, target, bound, record.managed_fields, record, options)
            return


def _why_not_bindable(pod: Object) -> str | None:
    if is_deleting(pod):
        return "is being deleted, cannot be assigned to a host"
    if node := pod["spec"].get("nodeName"):
        return f'is already assigned to node "{node}"'
    return "has non-empty .spec.schedulingGates" if pod["spec"].get("schedulingGates") else None


async def evict(registry: Registry, target: Target, terms: Terms, options: Options) -> None:
    """Delete the pod if its disruption budget allows, or raise TooManyRequests."""
    while True:
        record = await registry.get(target)
        pod = record.object
        deletion.check_preconditions(target, pod, terms)
        with suppress(Stale):
            if budget := _budget_of(registry, pod):
                await _spend(registry, budget, pod, options)
            marked = _with_condition(pod, EVICTED)
            if marked != pod:
                await commit.put(registry, target, marked, record.managed_fields, record, options)
            break
    terms = replace(terms, uid=pod["metadata"]["uid"], resource_version=None)
    await deletion.delete(registry, Target(target.served, target.key), terms, options)


def _budget_of(registry: Registry, pod: Any) -> Record | None:
    """The budget that evicting this pod would draw on."""
    if is_deleting(pod) or pods.phase(pod) in ("Pending", "Succeeded", "Failed"):
        return None
    budgets = [
        record
        for record in registry.store.list(POD_DISRUPTION_BUDGETS.name, pod["metadata"]["namespace"])
        if selectors.from_label_selector(record.object.get("spec", {}).get("selector")).matches(labels_of(pod))
    ]
    if len(budgets) > 1:
        raise ApiError(
            "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support."
        )
    if budgets and not pods.is_ready(pod):
        spec, status = budgets[0].object["spec"], budgets[0].object.get("status", {})
        healthy = status.get("currentHealthy", 0) >= status.get("desiredHealthy", 0) > 0
        if healthy or spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow":
            return None
    return budgets[0] if budgets else None


async def _spend(registry: Registry, record: Record, pod: Object, options: Options) -> None:
    """Writing the budget first is what keeps two evictions from both taking its last disruption."""
    budget, name = record.object, record.key.name
    status = budget.get("status", {})
    allowed, disrupted = status.get("disruptionsAllowed", 0), status.get("disruptedPods", {})
    if pod["metadata"]["name"] in disrupted:
        return
    if status.get("observedGeneration", 0) < budget["metadata"].get("generation", 0):
        raise _refusal(f"The disruption budget {name} is still being processed by the server.", retryAfterSeconds=10)
    if allowed < 0:
        raise Forbidden.of(POD_DISRUPTION_BUDGETS, name, "pdb disruptions allowed is negative")
    if allowed == 0:
        needs, has = status.get("desiredHealthy", 0), status.get("currentHealthy", 0)
        raise _refusal(f"The disruption budget {name} needs {needs} healthy pods and has {has} currently")
    disrupted = {**disrupted, pod["metadata"]["name"]: clock.timestamp()}
    spent = {**budget, "status": {**status, "disruptionsAllowed": allowed - 1, "disruptedPods": disrupted}}
    target = Target(registry.catalog.served(POD_DISRUPTION_BUDGETS), record.key)
    await commit.put(registry, target, spent, record.managed_fields, record, options)


def _refusal(cause: str, **details: int) -> TooManyRequests:
    return TooManyRequests(
        "Cannot evict pod as it would violate the pod's disruption budget.",
        {"causes": [{"reason": "DisruptionBudget", "message": cause}], **details},
    )


def _with_condition(pod: Object, condition: Object) -> dict[str, Any]:
    status = pod.get("status", {})
    conditions = with_condition(status.get("conditions", ()), {**condition, "lastProbeTime": None})
    return {**pod, "status": {**status, "conditions": conditions}}
