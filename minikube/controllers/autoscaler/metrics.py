"""How many replicas would bring one metric to its target.

Pods that are not yet measured, or not yet ready, are given whichever usage makes for the smaller change.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

from minikube.api import clock, duration, quantity
from minikube.api.errors import MkubeError
from minikube.api.meta import condition_of, is_deleting
from minikube.api.pods import containers_and_sidecars, phase
from minikube.api.resource import Object

if TYPE_CHECKING:
    from minikube.api.types.autoscaling import MetricSpec, MetricValueStatus
    from minikube.api.types.core import Pod

TOLERANCE = Fraction(1, 10)
# CPU readings are ignored while a pod may still be warming up.
STARTING_SECONDS = 300
FIRST_READINESS_SECONDS = 30
SOURCES = {"Resource": "resource", "ContainerResource": "containerResource"}


class NoMetric(MkubeError):
    """Why a metric cannot be had."""


class Proposal(NamedTuple):
    replicas: int
    description: str
    status: Object


def propose(metric: MetricSpec, replicas: int, pods: Sequence[Pod], samples: Mapping[str, Object]) -> Proposal:
    """`samples` are PodMetrics by name."""
    field = SOURCES[metric["type"]]
    source: Any = metric.get(field)
    name, container = source["name"], source.get("container")
    relative = "averageValue" not in source["target"]
    try:
        wanted, current = _replicas(source, replicas, pods, samples)
    except NoMetric as error:
        raise NoMetric(f"failed to get {name} {'utilization' if relative else 'usage'}: {error}") from None
    description = f"{name} {'container ' if container else ''}resource"
    reading = {"name": name, "current": current, **({"container": container} if container else {})}
    return Proposal(
        wanted,
        f"{description} utilization (percentage of request)" if relative else description,
        {"type": metric["type"], field: reading},
    )


def _replicas(
    source: Object, replicas: int, pods: Sequence[Pod], samples: Mapping[str, Object]
) -> tuple[int, MetricValueStatus]:
    relative = "averageValue" not in source["target"]
    target = source["target"]["averageUtilization"] if relative else quantity.milli(source["target"]["averageValue"])
    live = _live(pods)
    # Usage is taken as a percentage of these, so 100 gives the plain average.
    bases = {name: _request(pod, source) if relative else 100 for name, pod in live.items()}
    return _balance(replicas, target, bases, *_measure(live, samples, source), relative=relative)


def replicas_for_values(
    source: Object, replicas: int, pods: Sequence[Pod], values: Mapping[str, int]
) -> tuple[int, MetricValueStatus]:
    """For a metric of type Pods, whose `values` are by the pod's name."""
    live = _live(pods)
    unready = [name for name, pod in live.items() if phase(pod) == "Pending"]
    usage = {name: values[name] for name in live.keys() - unready if name in values}
    if not usage:
        raise NoMetric("did not receive metrics for targeted pods (pods might be unready)")
    missing, target = list(live.keys() - unready - usage.keys()), quantity.milli(source["target"]["averageValue"])
    return _balance(replicas, target, dict.fromkeys(live, 100), usage, unready, missing, relative=False)


def _live(pods: Sequence[Pod]) -> dict[str, Pod]:
    return {pod["metadata"]["name"]: pod for pod in pods if not is_deleting(pod) and phase(pod) != "Failed"}


def _balance(
    replicas: int,
    target: int,
    bases: Mapping[str, int],
    usage: dict[str, int],
    unready: Sequence[str],
    missing: Sequence[str],
    *,
    relative: bool,
) -> tuple[int, MetricValueStatus]:
    def level() -> int:
        return sum(usage.values()) * 100 // max(sum(bases[name] for name in usage), 1)

    average = Fraction(sum(usage.values()) // len(usage), 1000)
    current: MetricValueStatus = {"averageValue": quantity.to_string(average)}
    if relative:
        current["averageUtilization"] = level()
    first = Fraction(level(), target)
    if first > 1:
        usage |= dict.fromkeys([*missing, *unready], 0)
    elif first < 1:
        usage |= {name: bases[name] * (max(target, 100) if relative else target) // 100 for name in missing}
    ratio = Fraction(level(), target)
    wanted = math.ceil(ratio * len(usage))
    reversed_by_missing = (first - 1) * (ratio - 1) < 0 or (ratio != first and (ratio - 1) * (wanted - replicas) < 0)
    return (replicas if abs(ratio - 1) <= TOLERANCE or reversed_by_missing else wanted), current


def _measure(
    pods: Mapping[str, Pod], samples: Mapping[str, Object], source: Object
) -> tuple[dict[str, int], list[str], list[str]]:
    """The usage of the pods whose readings count, in thousandths; the unready; and the unmeasured."""
    usage, unready, missing = {}, [], []
    for name, pod in pods.items():
        containers = samples[name]["containers"] if name in samples else []
        amounts = [c["usage"].get(source["name"]) for c in containers if source.get("container") in (None, c["name"])]
        if phase(pod) == "Pending":
            unready.append(name)
        elif not amounts or None in amounts:
            missing.append(name)
        elif source["name"] == "cpu" and _is_warming_up(pod, samples[name]):
            unready.append(name)
        else:
            usage[name] = sum(map(quantity.milli, amounts))
    if not usage:
        raise NoMetric("did not receive metrics for targeted pods (pods might be unready)")
    return usage, unready, missing


def _is_warming_up(pod: Pod, sample: Object) -> bool:
    ready, started = condition_of(pod, "Ready"), pod.get("status", {}).get("startTime")
    if ready is None or started is None:
        return True
    changed = clock.parse(ready.get("lastTransitionTime") or started)
    if clock.now() < clock.parse(started) + STARTING_SECONDS:
        measured_from = clock.parse(sample["timestamp"]) - duration.parse(sample["window"])
        return ready["status"] == "False" or measured_from < changed
    return ready["status"] == "False" and changed < clock.parse(started) + FIRST_READINESS_SECONDS


def _request(pod: Pod, source: Object) -> int:
    name, chosen = source["name"], source.get("container")
    if not chosen and (whole := pod["spec"].get("resources", {}).get("requests", {}).get(name)):
        return quantity.milli(whole)
    total = 0
    for container in containers_and_sidecars(pod["spec"]):
        if chosen in (None, container["name"]):
            amount = container.get("resources", {}).get("requests", {}).get(name)
            if amount is None:
                where = f"container {container['name']} of Pod {pod['metadata']['name']}"
                raise NoMetric(f"missing request for {name} in {where}")
            total += quantity.milli(amount)
    return total
