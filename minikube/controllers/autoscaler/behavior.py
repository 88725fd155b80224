"""`spec.behavior`: a recommendation is followed only if it lasts, only so fast, and only within the limits."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from minikube.api.types.autoscaling import HorizontalPodAutoscalerSpec, HPAScalingRules

DEFAULT_DOWN_WINDOW_SECONDS = 300
LONGEST_WINDOW_SECONDS = 3600
LIMITS = {
    "DesiredWithinRange": "the desired count is within the acceptable range",
    "TooFewReplicas": "the desired replica count is less than the minimum replica count",
    "TooManyReplicas": "the desired replica count is more than the maximum replica count",
    "ScaleUpLimit": "the desired replica count is increasing faster than the maximum scale rate",
    "ScaleDownLimit": "the desired replica count is decreasing faster than the maximum scale rate",
}


class TimedReplicas(NamedTuple):
    time: float
    replicas: int


@dataclass
class ScalingHistory:
    """What one autoscaler remembers. It starts with the present size, so a restart never shrinks anything."""

    recommendations: list[TimedReplicas]
    changes: list[TimedReplicas] = field(default_factory=list)  # Replicas added, or if negative removed.

    def forget_before(self, now: float) -> None:
        for entries in (self.recommendations, self.changes):
            entries[:] = [entry for entry in entries if entry.time > now - LONGEST_WINDOW_SECONDS]


class Limited(NamedTuple):
    replicas: int
    reason: str  # A key of LIMITS.


def stabilized(
    spec: HorizontalPodAutoscalerSpec, current: int, recommended: int, history: ScalingHistory, now: float
) -> int:
    down, up = _rules(spec)

    def recent(seconds: int) -> list[int]:
        return [recommended, *(entry.replicas for entry in history.recommendations if entry.time > now - seconds)]

    floor = min(recent(up.get("stabilizationWindowSeconds", 0)))
    ceiling = max(recent(down.get("stabilizationWindowSeconds", DEFAULT_DOWN_WINDOW_SECONDS)))
    return min(max(current, floor), ceiling) if "behavior" in spec else ceiling


def limited(
    spec: HorizontalPodAutoscalerSpec, current: int, wanted: int, history: ScalingHistory, now: float
) -> Limited:
    down, up = _rules(spec)
    least, most = Limited(spec["minReplicas"], "TooFewReplicas"), Limited(spec["maxReplicas"], "TooManyReplicas")
    if "behavior" in spec:
        lowest, highest = _policy_limit(down, -1, current, history, now), _policy_limit(up, +1, current, history, now)
    else:
        lowest, highest = 0, max(2 * current, 4)
    if lowest > least.replicas:
        least = Limited(lowest, "ScaleDownLimit")
    if highest < most.replicas:
        most = Limited(highest, "ScaleUpLimit")
    return (
        least if wanted < least.replicas else most if wanted > most.replicas else Limited(wanted, "DesiredWithinRange")
    )


def _policy_limit(rules: HPAScalingRules, direction: int, current: int, history: ScalingHistory, now: float) -> int:
    """The furthest size in `direction` that the policies allow. Each counts from the start of its period."""
    if rules.get("selectPolicy") == "Disabled":
        return current
    distances = []
    for policy in rules["policies"]:
        start = current - sum(entry.replicas for entry in history.changes if entry.time > now - policy["periodSeconds"])
        step = policy["value"] if policy["type"] == "Pods" else math.ceil(Fraction(start * policy["value"], 100))
        distances.append(max(direction * (start - current) + step, 0))
    return current + direction * (min if rules.get("selectPolicy") == "Min" else max)(distances)


def _rules(spec: HorizontalPodAutoscalerSpec) -> tuple[HPAScalingRules, HPAScalingRules]:
    behavior = spec.get("behavior", {})
    return behavior.get("scaleDown", {}), behavior.get("scaleUp", {})
