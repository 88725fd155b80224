"""ReplicaSets and ReplicationControllers, which differ only in how their selectors are written."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from minikube.api import clock
from minikube.api.errors import ApiError
from minikube.api.meta import condition_of, is_deleting, labels_of, with_condition
from minikube.api.pods import is_active, is_ready
from minikube.api.resource import Resource
from minikube.api.resources import PODS
from minikube.client.context import Context
from minikube.client.pacing import compute
from minikube.controllers.workloads.cache import cached_writer
from minikube.controllers.workloads.ownership import claim, controlled, workload_loop
from minikube.controllers.workloads.pods import (
    BURST,
    PodControl,
    available_from,
    least_useful_first,
    next_availability,
    pod_from,
    without_zeros,
)

if TYPE_CHECKING:
    from minikube.api.types.apps import ReplicaSet, ReplicaSetCondition, ReplicaSetStatus
    from minikube.api.types.core import Pod


class Scale(NamedTuple):
    create: int = 0
    delete: Sequence[Pod] = ()


def plan(replica_set: ReplicaSet, pods: Sequence[Pod], now: float) -> Scale:
    active = list(filter(is_active, pods))
    surplus = len(active) - replica_set["spec"]["replicas"]
    if surplus == 0 or is_deleting(replica_set):
        return Scale()
    # A large set takes larger steps, which keeps the number of reconciles logarithmic.
    step = min(abs(surplus), max(BURST, len(active) // 2))
    if surplus < 0:
        return Scale(create=step)
    min_ready = replica_set["spec"].get("minReadySeconds", 0)
    return Scale(delete=least_useful_first(active, lambda pod: available_from(pod, min_ready) <= now)[:step])


def status_of(
    replica_set: ReplicaSet, pods: Sequence[Pod], failure: ReplicaSetCondition | None, now: float
) -> ReplicaSetStatus:
    spec = replica_set["spec"]
    active = list(filter(is_active, pods))
    ready = list(filter(is_ready, active))
    labels, min_ready = spec["template"].get("metadata", {}).get("labels", {}).items(), spec.get("minReadySeconds", 0)
    conditions = replica_set.get("status", {}).get("conditions", [])
    if failure is None:
        conditions = [each for each in conditions if each["type"] != "ReplicaFailure"]
    elif condition_of(replica_set, "ReplicaFailure") is None:  # Each message names another pod: keep the first.
        conditions = with_condition(conditions, failure)
    status: ReplicaSetStatus = without_zeros(
        {
            "fullyLabeledReplicas": sum(labels <= labels_of(pod).items() for pod in active),
            "readyReplicas": len(ready),
            "availableReplicas": sum(available_from(pod, min_ready) <= now for pod in ready),
            "observedGeneration": replica_set["metadata"]["generation"],
            "conditions": conditions,
        }
    )
    return {"replicas": len(active), **status}


async def run(context: Context, resource: Resource[Any]) -> None:
    replica_sets, pods = await cached_writer(context, resource), await cached_writer(context, PODS)
    control = PodControl(pods, context.events)

    async def report(replica_set: ReplicaSet, failure: ReplicaSetCondition | None) -> float | None:
        owned, now = list(controlled(replica_set, pods)), clock.now()
        status = await compute(len(owned), partial(status_of, replica_set, owned, failure, now))
        await replica_sets.set_status(replica_set, status)
        return next_availability(owned, replica_set["spec"].get("minReadySeconds", 0), now)

    async def reconcile(replica_set: ReplicaSet) -> float | None:
        owned = await claim(replica_sets, replica_set, pods, is_active)
        scale = await compute(len(owned), partial(plan, replica_set, owned, clock.now()))
        pod = pod_from(replica_set["spec"]["template"], resource, replica_set)
        try:
            await control.create(replica_set, [pod] * scale.create)
            await control.delete(replica_set, scale.delete)
        except ApiError as error:
            reason = "FailedCreate" if scale.create else "FailedDelete"
            await report(
                replica_set, {"type": "ReplicaFailure", "status": "True", "reason": reason, "message": str(error)}
            )
            raise
        return await report(replica_set, None)

    await workload_loop(context, replica_sets, pods, reconcile).run()
