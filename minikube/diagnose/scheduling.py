"""Why a pod has no node, or its node is down."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from minikube.api import pods, quantity
from minikube.api.errors import MkubeError
from minikube.api.meta import condition_of, is_true, key_of
from minikube.api.resources import NODES
from minikube.diagnose import storage
from minikube.diagnose.finding import Finding, listed
from minikube.diagnose.view import ClusterView, is_new

if TYPE_CHECKING:
    from minikube.api.types.core import Node, Pod

# What to do about each rule, by a part of the scheduler's words for it.
FIXES = {
    "Insufficient": "lower resources.requests, or make room: delete pods, or `mkube node add NAME`",
    "Too many pods": "add a node with `mkube node add NAME`",
    "node affinity/selector": "label a node with `mkube label node NAME KEY=VALUE`, or correct what the pod asks for",
    "taint {node.kubernetes.io/": "bring the node back: `mkube why node/NAME`",
    "untolerated taint": "add a toleration, or remove the taint with `mkube taint node NAME KEY-`",
    "were unschedulable": "`mkube uncordon NAME`",
    "free ports": "drop the hostPort, or run no more replicas than there are nodes",
    "anti-affinity": "run fewer replicas, add a node, or make the anti-affinity preferred",
    "pod affinity": "start the pods that it must be near, or correct podAffinity",
    "topology spread": "add or label nodes, raise maxSkew, or use whenUnsatisfiable: ScheduleAnyway",
    "PersistentVolume's node affinity": "let the pod run on the node that has its volume",
    "available persistent volumes": "create a PersistentVolume that fits the claim",
    "max volume count": "add a node, or stop pods that use the driver's volumes; each CSINode has its limit",
    "enough free storage": "ask for a smaller volume, or make room; see `kubectl get csistoragecapacities -A -o yaml`",
    "spec.resourceClaims": "remove resourceClaims from the pod, and resources.claims from its containers",
    "ReadWriteOncePod": "stop the other pod that uses the claim",
}


async def examine_unbound(view: ClusterView, pod: Pod) -> Finding:
    spec = pod["spec"]
    if gates := spec.get("schedulingGates"):
        cause = f"it is held by the scheduling gate {listed(gate['name'] for gate in gates)}"
        return Finding(cause, "whatever set spec.schedulingGates must remove it")
    nodes: Sequence[Node] = ()
    with suppress(MkubeError):  # The scheduler's own words are still there for a user who may read less.
        if finding := await storage.examine_claims_of(view, pod):
            return finding
        if not (nodes := await view.all(NODES)):
            return Finding("the cluster has no nodes", "add one with `mkube node add NAME`")
    outcome = (condition_of(pod, "PodScheduled") or {}).get("message", "").partition(" preemption:")[0]
    if not outcome:
        if (scheduler := spec.get("schedulerName", "default-scheduler")) != "default-scheduler":
            return Finding(f'the scheduler "{scheduler}" has not placed it', "run that one, or drop spec.schedulerName")
        return Finding("the scheduler has not placed it yet", "wait; if this lasts, none runs", benign=is_new(pod))
    refusals = await view.message(pod, "NodesRefused")
    evidence = refusals.split("; ") if refusals and outcome.startswith("0/") else []
    known, shortages = FIXES, list(_shortages(pod, nodes, outcome))
    if any(asked > most for _, asked, most in shortages):
        known = FIXES | {"Insufficient": "lower resources.requests: even an empty node is too small"}
    # Only the evidence names a taint. Each part gets only its first fix, so none says to tolerate a down node.
    parts = (", ".join(evidence) or outcome).split(", ")
    fixes = (next((fix for rule, fix in known.items() if rule in part), "") for part in parts)
    amounts = (
        f"it requests {name} {_rounded(asked)}; the largest node has {_rounded(most)} in all"
        for name, asked, most in shortages
    )
    return Finding(
        f"no node will take it: {outcome.rstrip('.,')}",
        "; or ".join(dict.fromkeys(filter(None, fixes))) or "change the pod or the nodes so that one fits",
        (*evidence, *amounts, *_constraints(pod, outcome)),
    )


def _shortages(pod: Pod, nodes: Sequence[Node], outcome: str) -> Iterator[tuple[str, int, int]]:
    """Each resource that ran short, how much the pod requests, and how much the largest node has."""
    for name, asked in pods.requests(pod["spec"]).items():
        if nodes and f"Insufficient {name}" in outcome:
            offers = (node.get("status", {}).get("allocatable", {}).get(name, "0") for node in nodes)
            yield name, asked, max(map(quantity.milli, offers))


def _constraints(pod: Pod, outcome: str) -> Iterator[str]:
    """What the pod asked for, where the scheduler says only that it was refused."""
    spec = pod["spec"]
    if "node affinity/selector" in outcome:
        if selector := spec.get("nodeSelector"):
            yield f"its nodeSelector is {listed(map('='.join, selector.items()))}"
        affinity = spec.get("affinity", {}).get("nodeAffinity", {})
        for term in affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms") or ():
            rules = (*term.get("matchExpressions", ()), *term.get("matchFields", ()))
            worded = (" ".join([rule["key"], rule["operator"], *rule.get("values", ())]) for rule in rules)
            yield f"its node affinity asks for {listed(worded)}"
    if "free ports" in outcome:
        yield f"it needs hostPort {listed(each.port for each in pods.host_ports(spec))}"


def _rounded(thousandths: int) -> str:
    amount = thousandths / 1000
    for suffix, bits in reversed(quantity.BINARY.items()):
        if bits >= 20 and amount >= 2**bits:
            return f"{amount / 2**bits:.4g}{suffix}"
    return f"{amount:g}"


def why_down(node: Node) -> Finding | None:
    if is_true(node, "Ready"):
        return None
    name, ready = key_of(node).name, condition_of(node, "Ready") or {}
    fix = f"if it is stopped, `mkube node start {name}`; if it is cut off, `mkube node heal {name}`"
    message = ready.get("message") or "it has never reported"
    return Finding(f"the node {name} is down: {message}", fix).via(node, "is NotReady")
