"""Why a NetworkPolicy keeps traffic from a pod."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from minikube.api.meta import key_of, labels_of
from minikube.api.pods import find_port
from minikube.api.resources import NETWORK_POLICIES
from minikube.api.selectors import from_label_selector
from minikube.diagnose.confinement import fix_for
from minikube.diagnose.finding import Finding, listed
from minikube.diagnose.view import ClusterView

if TYPE_CHECKING:
    from minikube.api.types.core import Pod, ServicePort
    from minikube.api.types.networking import NetworkPolicy


async def why_blocked(view: ClusterView, pod: Pod) -> Finding | None:
    """For a pod whose machine cannot enforce the policies that select it."""
    if not await _selecting(view, pod):
        return None
    event = await view.event(pod, "NetworkBlocked", "NetworkRestored")
    if event is None or event.get("reason") == "NetworkRestored":
        return None
    message = event.get("message", "")
    return Finding(
        message, fix_for(message) or "make nft work on its machine and restart mkube there, or delete the policy"
    )


async def _selecting(view: ClusterView, pod: Pod) -> list[NetworkPolicy]:
    return [
        policy
        for policy in await view.in_namespace_of(pod, NETWORK_POLICIES)
        if from_label_selector(policy["spec"].get("podSelector", {})).matches(labels_of(pod))
    ]


async def why_closed(view: ClusterView, port: ServicePort, selected: Sequence[Pod]) -> Finding | None:
    """Only a port that is closed to everybody is surely a fault."""
    names: set[str] = set()
    for pod in selected:
        isolating = [each for each in await _selecting(view, pod) if "Ingress" in each["spec"].get("policyTypes", ())]
        if not isolating or any(_admits(policy, pod, port) for policy in isolating):
            return None
        names.update(key_of(policy).name for policy in isolating)
    target = port.get("targetPort", port["port"])
    cause = f"the NetworkPolicy {listed(sorted(names))} lets nobody reach port {target} of its pods"
    return Finding(cause, "add an ingress rule for the pods' port, which is the Service's targetPort")


def _admits(policy: NetworkPolicy, pod: Pod, port: ServicePort) -> bool:
    protocol = port.get("protocol", "TCP")
    target = find_port(pod["spec"], port.get("targetPort", port["port"]), protocol) or 0
    for rule in policy["spec"].get("ingress", ()):
        for allowed in rule.get("ports") or [{"protocol": protocol}]:
            first = find_port(pod["spec"], allowed.get("port", target), protocol)
            if (
                allowed.get("protocol", "TCP") == protocol
                and first
                and first <= target <= allowed.get("endPort", first)
            ):
                return True
    return False
