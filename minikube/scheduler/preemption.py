"""Making room for a pod by evicting pods of lower priority, choosing the victims as Kubernetes does."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from minikube.api.meta import key_of, labels_of
from minikube.api.selectors import from_label_selector
from minikube.api.types.policy import PodDisruptionBudget
from minikube.scheduler.choice import Refusals, filter_nodes
from minikube.scheduler.cluster import ClusterState, NodeInfo, PlacedPod
from minikube.scheduler.pod_info import PodInfo
from minikube.scheduler.refusal import Check, Refusal, summary

NOT_HELPFUL = "Preemption is not helpful for scheduling"
NO_VICTIMS = "No preemption victims found for incoming pod"
ENOUGH_CANDIDATES = 100


class Candidate(NamedTuple):
    node: NodeInfo
    victims: list[PlacedPod]
    over_budget: int

    def cost(self) -> tuple[int, ...]:
        priorities = [victim.pod_info.priority for victim in self.victims]
        # Priorities can be negative, and one more victim must never look better.
        return self.over_budget, max(priorities, default=-(2**31)), sum(each + 2**31 for each in priorities)


async def find_candidate(
    pod_info: PodInfo,
    cluster: ClusterState,
    refusals: Refusals,
    volumes: Check | None,
    budgets: Sequence[PodDisruptionBudget],
) -> Candidate | str:
    """The cheapest way to fit the pod, or Kubernetes' words for why there is none."""
    has_lower = min(cluster.priorities, default=pod_info.priority) < pod_info.priority
    candidates: list[Candidate] = []
    reasons: list[str] = []
    for node, refusal in refusals.items():
        if cluster.nodes.get(node.name) is not node:  # Deleted during this search.
            continue
        if not refusal.eviction_helps or not has_lower:
            reasons.append(NO_VICTIMS if refusal.eviction_helps else NOT_HELPFUL)
            continue
        outcome = select_victims(node, pod_info, cluster, volumes, budgets)
        if isinstance(outcome, Refusal):
            reasons += outcome.reasons
        else:
            candidates.append(outcome)
            if len(candidates) >= ENOUGH_CANDIDATES and not outcome.over_budget:
                break
        await asyncio.sleep(0)
    return min(candidates, key=Candidate.cost) if candidates else summary(len(refusals), reasons)


def select_victims(
    node: NodeInfo,
    pod_info: PodInfo,
    cluster: ClusterState,
    volumes: Check | None,
    budgets: Sequence[PodDisruptionBudget],
) -> Candidate | Refusal:
    """Remove every pod of lower priority, then put back as many as still leave room, the most important first."""

    def refusal() -> Refusal | None:
        return filter_nodes(pod_info, cluster, [node], volumes)[1].get(node)

    lower = sorted((each for each in node.placed.values() if each.pod_info.priority < pod_info.priority), key=_rank)
    if not lower:
        return Refusal((NO_VICTIMS,))
    protected = set(_over_budget(lower, budgets))
    for placed in lower:
        cluster.remove(key_of(placed.pod))
    try:
        if remaining := refusal():
            return remaining
        victims = []
        for placed in sorted(lower, key=lambda each: each not in protected):
            cluster.add(placed)
            if refusal():
                cluster.remove(key_of(placed.pod))
                victims.append(placed)
        return Candidate(node, victims, len(protected.intersection(victims)))
    finally:
        for placed in lower:
            if key_of(placed.pod) not in cluster.placed:
                cluster.add(placed)


def _rank(placed: PlacedPod) -> tuple[int, str]:
    """Higher priority first, then the longer running. One that has not started sorts after any time."""
    return -placed.pod_info.priority, placed.pod.get("status", {}).get("startTime") or "~"


def _over_budget(candidates: Sequence[PlacedPod], budgets: Iterable[PodDisruptionBudget]) -> Iterator[PlacedPod]:
    for budget in budgets:
        selector, status = from_label_selector(budget.get("spec", {}).get("selector")), budget.get("status", {})
        covered = [
            each
            for each in candidates
            if each.pod_info.namespace == budget["metadata"]["namespace"]
            and selector.matches(labels_of(each.pod))
            and each.pod["metadata"]["name"] not in status.get("disruptedPods", {})
        ]
        yield from covered[status.get("disruptionsAllowed", 0) :]
