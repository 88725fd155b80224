"""Making room for a pod by evicting pods of lower priority, with as little harm as will do."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from minikube.api.meta import key_of, labels_of
from minikube.api.selectors import from_label_selector
from minikube.api.types.policy import PodDisruptionBudget
from minikube.scheduler.choice import Refusals, sift
from minikube.scheduler.cluster import Cluster, Host, Placed
from minikube.scheduler.demand import Demand
from minikube.scheduler.refusal import Check, Refusal, summary

NOT_HELPFUL = "Preemption is not helpful for scheduling"
NO_VICTIMS = "No preemption victims found for incoming pod"
ENOUGH_PLANS = 100


class Plan(NamedTuple):
    host: Host
    victims: list[Placed]
    over_budget: int

    def harm(self) -> tuple[int, ...]:
        priorities = [victim.demand.priority for victim in self.victims]
        # Priorities can be negative, and one more victim must never look better.
        return self.over_budget, max(priorities, default=-(2**31)), sum(each + 2**31 for each in priorities)


async def find_plan(
    demand: Demand, cluster: Cluster, refusals: Refusals, volumes: Check | None, budgets: Sequence[PodDisruptionBudget]
) -> Plan | str:
    """The least harmful way to fit the pod, or Kubernetes' words for why there is none."""
    has_inferiors = min(cluster.priorities, default=demand.priority) < demand.priority
    plans: list[Plan] = []
    reasons: list[str] = []
    for host, refusal in refusals.items():
        if cluster.nodes.get(host.name) is not host:  # Deleted during this search.
            continue
        if not refusal.eviction_helps or not has_inferiors:
            reasons.append(NO_VICTIMS if refusal.eviction_helps else NOT_HELPFUL)
            continue
        outcome = plan_for(host, demand, cluster, volumes, budgets)
        if isinstance(outcome, Refusal):
            reasons += outcome.reasons
        else:
            plans.append(outcome)
            if len(plans) >= ENOUGH_PLANS and not outcome.over_budget:
                break
        await asyncio.sleep(0)
    return min(plans, key=Plan.harm) if plans else summary(len(refusals), reasons)


def plan_for(
    host: Host, demand: Demand, cluster: Cluster, volumes: Check | None, budgets: Sequence[PodDisruptionBudget]
) -> Plan | Refusal:
    """Take away every lesser pod, then put back as many as still leave room, the most deserving first."""

    def refusal() -> Refusal | None:
        return sift(demand, cluster, [host], volumes)[1].get(host)

    lesser = sorted((each for each in host.placed.values() if each.demand.priority < demand.priority), key=_rank)
    if not lesser:
        return Refusal((NO_VICTIMS,))
    protected = set(_over_budget(lesser, budgets))
    for placed in lesser:
        cluster.remove(key_of(placed.pod))
    try:
        if hopeless := refusal():
            return hopeless
        victims = []
        for placed in sorted(lesser, key=lambda each: each not in protected):
            cluster.add(placed)
            if refusal():
                cluster.remove(key_of(placed.pod))
                victims.append(placed)
        return Plan(host, victims, len(protected.intersection(victims)))
    finally:
        for placed in lesser:
            if key_of(placed.pod) not in cluster.placed:
                cluster.add(placed)


def _rank(placed: Placed) -> tuple[int, str]:
    """Higher priority first, then the longer running. One that has not started sorts after any time."""
    return -placed.demand.priority, placed.pod.get("status", {}).get("startTime") or "~"


def _over_budget(candidates: Sequence[Placed], budgets: Iterable[PodDisruptionBudget]) -> Iterator[Placed]:
    for budget in budgets:
        selector, status = from_label_selector(budget.get("spec", {}).get("selector")), budget.get("status", {})
        covered = [
            each
            for each in candidates
            if each.demand.namespace == budget["metadata"]["namespace"]
            and selector.matches(labels_of(each.pod))
            and each.pod["metadata"]["name"] not in status.get("disruptedPods", {})
        ]
        yield from covered[status.get("disruptionsAllowed", 0) :]
