"""Why a node will not take a pod, what could change its mind, and how Kubernetes words the sum of it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from enum import Flag, auto
from typing import NamedTuple

from minikube.scheduler.cluster import Host

NAMES_SHOWN = 8


class Change(Flag):
    NODES = auto()
    POD_LEFT = auto()
    POD_PLACED = auto()
    VOLUMES = auto()


class Refusal(NamedTuple):
    reasons: tuple[str, ...]
    cured_by: Change = Change.NODES  # A change to the nodes is always worth another try.
    eviction_helps: bool = False
    particulars: str = ""  # Stands for the reasons in the account node by node, if it can say more.


Check = Callable[[Host], Refusal | None]


class Unplaceable(Exception):
    """The pod cannot run yet, whatever the node."""


class Verdict(NamedTuple):
    """On a pod that fits nowhere."""

    message: str
    retry_on: Change
    details: str = ""
    nominated_node: str = ""


def verdict_on(refusals: Mapping[Host, Refusal]) -> Verdict:
    retry_on = Change.NODES
    for cure in {refusal.cured_by for refusal in refusals.values()}:
        retry_on |= cure
    reasons = (reason for refusal in refusals.values() for reason in refusal.reasons)
    return Verdict(summary(len(refusals), reasons), retry_on, node_by_node(refusals))


def summary(nodes: int, reasons: Iterable[str]) -> str:
    counted = sorted(f"{count} {reason}" for reason, count in Counter(reasons).items())
    return f"0/{nodes} nodes are available: {', '.join(counted)}."


def node_by_node(refusals: Mapping[Host, Refusal]) -> str:
    """Such as "node-1, node-2: Insufficient cpu; node-3: node(s) were unschedulable"."""
    groups: dict[str, list[str]] = {}
    for host, refusal in refusals.items():
        groups.setdefault(refusal.particulars or ", ".join(refusal.reasons), []).append(host.name)
    return "; ".join(sorted(f"{_listed(sorted(names))}: {why}" for why, names in groups.items()))


def _listed(names: list[str]) -> str:
    shown = ", ".join(names[:NAMES_SHOWN])
    return f"{shown} and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else shown
