"""Hints for `topology-mode: Auto`: each zone gets endpoints in proportion to its CPUs, its own first."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from minikube.api import quantity
from minikube.api.meta import is_true, labels_of
from minikube.api.well_known import ZONE_LABEL

if TYPE_CHECKING:
    from minikube.api.types.core import Node
    from minikube.api.types.discovery import Endpoint

OVERLOAD = 1.2  # No endpoint is to get more than this times its even share of the traffic.
CONTROL_PLANE = frozenset({"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"})


def capacity_of(node: Node | None) -> tuple[str, int] | None:
    """The zone and millicores of a node that counts."""
    if node is None or not is_true(node, "Ready") or not CONTROL_PLANE.isdisjoint(labels_of(node)):
        return None
    return labels_of(node).get(ZONE_LABEL, ""), quantity.milli(node["status"].get("allocatable", {}).get("cpu", "0"))


def add_hints(endpoints: Sequence[Endpoint], nodes: Iterable[Node]) -> str | None:
    """Or else say, in Kubernetes' words, why hints would not be safe."""
    ready = [endpoint for endpoint in endpoints if endpoint["conditions"]["ready"]]
    cpus: Counter[str] = Counter()
    capacities = list(filter(None, map(capacity_of, nodes)))
    for zone, cpu in capacities:
        cpus[zone] += cpu
    if len(cpus) < 2 or not all(map(all, capacities)):
        return "Insufficient Node information: allocatable CPU or zone not specified on one or more nodes"
    figures = f"({len(ready)} endpoints, {len(cpus)} zones)"
    if len(ready) < len(cpus):
        return f"Insufficient number of endpoints {figures}"
    shares = {zone: cpus[zone] / cpus.total() * len(ready) for zone in sorted(cpus)}
    least = {zone: math.ceil(share * (1 / OVERLOAD)) for zone, share in shares.items()}
    if sum(least.values()) > len(ready):
        return (
            f"Unable to allocate minimum required endpoints to each zone without exceeding overload threshold {figures}"
        )
    if not all("zone" in endpoint for endpoint in ready):
        return "One or more endpoints do not have a zone specified"
    lent = _loans(Counter(each["zone"] for each in ready), {zone: max(shares[zone], least[zone]) for zone in shares})
    for endpoint in ready:
        borrowers = lent.get(endpoint["zone"])
        endpoint["hints"] = {"forZones": [{"name": borrowers.pop() if borrowers else endpoint["zone"]}]}
    return None


def _loans(present: Counter[str], desired: Mapping[str, float]) -> dict[str, list[str]]:
    """For each zone that has too many endpoints, the zones that get one of them."""
    spare = {zone: present[zone] - wanted for zone, wanted in desired.items()}
    loans: dict[str, list[str]] = {}
    while True:
        lender, borrower = max(spare, key=spare.__getitem__), min(spare, key=spare.__getitem__)
        gaps = spare[lender], -spare[borrower]
        if max(gaps) < 1 or min(gaps) < 0.5:
            return loans
        loans.setdefault(lender, []).append(borrower)
        spare[lender] -= 1
        spare[borrower] += 1
