"""What is wrong with a node."""

from __future__ import annotations

from typing import TYPE_CHECKING

from minikube.api.meta import is_true, key_of
from minikube.diagnose import budgets, machines, scheduling
from minikube.diagnose.finding import Finding, listed
from minikube.diagnose.view import ClusterView

if TYPE_CHECKING:
    from minikube.api.types.core import Node

PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable")


async def examine(view: ClusterView, node: Node) -> list[Finding]:
    name = key_of(node).name
    if down := scheduling.why_down(node):
        return [down]
    findings, pressures = [], [each for each in PRESSURES if is_true(node, each)]
    machine = await machines.of_node(view, name)
    if machine.get("is_full") or ("DiskPressure" in pressures and machine.get("disk_users")):
        short = await machines.why_short(view, machine)
        findings.append(short if short.chain[0].key.name == name else short.via(node, "shares a machine"))
        pressures = [each for each in pressures if each != "DiskPressure"]
    if pressures:
        finding = Finding(f"{name} reports {listed(pressures)}", "free some on its machine")
        findings.append(finding.via(node, "is under pressure"))
    if node.get("spec", {}).get("unschedulable"):
        findings.append(
            Finding("it is cordoned", f"`mkube uncordon {name}`", benign=True).via(node, "takes no new pods")
        )
        findings += [each.via(node, "cannot be drained") for each in await budgets.holding(view, name)]
    return findings
