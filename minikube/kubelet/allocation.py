"""The first half of a resize: the node allocates what the spec asks for, or says why it cannot.

A container has three sets of resources: those that its spec asks for, those that the node has allocated to it, and
those that its run has. The status shows the last two, so a new kubelet reads them from there.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from minikube.api import clock, pods
from minikube.api.well_known import RESIZE_CONDITIONS, RESIZE_PENDING
from minikube.kubelet.state import PodState
from minikube.kubelet.status import allocation_reported

if TYPE_CHECKING:
    from minikube.api.types.core import Node, Pod, PodCondition
    from minikube.kubelet.admission import PodAdmission


def allocate(pod: Pod, state: PodState, admission: PodAdmission, node: Node, retry: Callable[[], None]) -> bool:
    """Whether the allocation changed. If the resize is deferred, `retry` is called once there is room for it."""
    wanted = pods.resizable(pod["spec"])
    if wanted == state.allocated and RESIZE_PENDING not in state.resize_conditions:
        return False
    if refusal := admission.resize(pod, node, retry):
        set_condition(state, RESIZE_PENDING, pod["metadata"].get("generation", 1), refusal.reason, refusal.message)
        return False
    state.resize_conditions.pop(RESIZE_PENDING, None)
    before, state.allocated = state.allocated, wanted
    return before != wanted


def set_condition(state: PodState, type_: str, generation: int, reason: str = "", message: str = "") -> None:
    """Its times are those at which it first became true."""
    now = clock.timestamp()
    condition: PodCondition = {"type": type_, "status": "True", "observedGeneration": generation}
    since = state.resize_conditions.get(type_, {}).get("lastTransitionTime", now)
    condition |= {"lastProbeTime": since, "lastTransitionTime": since}
    if reason:
        condition |= {"reason": reason, "message": message}
    state.resize_conditions[type_] = condition


def restore(pod: Pod, state: PodState) -> None:
    """Take over the allocation and the conditions from the pod's status."""
    state.allocated = allocation_reported(pod)
    conditions = pod.get("status", {}).get("conditions", ())
    state.resize_conditions = {each["type"]: each for each in conditions if each["type"] in RESIZE_CONDITIONS}
