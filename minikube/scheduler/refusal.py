"""Why a node will not take a pod, what could change that, and Kubernetes' message for all the nodes."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from enum import Flag, auto
from typing import NamedTuple

from minikube.api.wording import first_few
from minikube.scheduler.cluster import NodeInfo

NAMES_SHOWN = 8


class ClusterEvent(Flag):
    NODES = auto()
    POD_LEFT = auto()
    POD_PLACED = auto()
    VOLUMES = auto()


class Refusal(NamedTuple):
    reasons: tuple[str, ...]
    retry_on: ClusterEvent = ClusterEvent.NODES  # A change to the nodes is always worth another try.
    eviction_helps: bool = False
    detail: str = ""  # Replaces the reasons in the NodesRefused event, if it can say more.


Check = Callable[[NodeInfo], Refusal | None]


class Unschedulable(Exception):
    """The pod cannot run yet, whatever the node."""


class Diagnosis(NamedTuple):
    """Why a pod fits nowhere, and when to try it again."""

    message: str
    retry_on: ClusterEvent
    details: str = ""
    nominated_node: str = ""


def diagnose(refusals: Mapping[NodeInfo, Refusal]) -> Diagnosis:
    retry_on = ClusterEvent.NODES
    for events in {refusal.retry_on for refusal in refusals.values()}:
        retry_on |= events
    reasons = (reason for refusal in refusals.values() for reason in refusal.reasons)
    return Diagnosis(summary(len(refusals), reasons), retry_on, node_by_node(refusals))


def summary(nodes: int, reasons: Iterable[str]) -> str:
    counted = sorted(f"{count} {reason}" for reason, count in Counter(reasons).items())
    return f"0/{nodes} nodes are available: {', '.join(counted)}."


def node_by_node(refusals: Mapping[NodeInfo, Refusal]) -> str:
    """Such as "node-1, node-2: Insufficient cpu; node-3: node(s) were unschedulable"."""
    groups: dict[str, list[str]] = {}
    for node, refusal in refusals.items():
        groups.setdefault(refusal.detail or ", ".join(refusal.reasons), []).append(node.name)
    return "; ".join(sorted(f"{first_few(sorted(names), NAMES_SHOWN)}: {why}" for why, names in groups.items()))
