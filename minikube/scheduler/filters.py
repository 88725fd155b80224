"""The filters that a node must pass. Each prepares a quick check for one pod, or None if it does not apply."""

from collections.abc import Mapping

from minikube.api import network_policies, pods
from minikube.api.types.core import Taint
from minikube.api.well_known import UNSCHEDULABLE
from minikube.scheduler.cluster import ClusterState, CountQuery, NodeInfo
from minikube.scheduler.pod_info import PodInfo
from minikube.scheduler.refusal import Check, ClusterEvent, Refusal

CORDON: Taint = {"key": UNSCHEDULABLE, "effect": "NoSchedule"}
PODS_MOVED = ClusterEvent.POD_LEFT | ClusterEvent.POD_PLACED

CORDONED = Refusal(("node(s) were unschedulable",))
TAINTED = Refusal(("node(s) had untolerated taint(s)",))
NOT_SELECTED = Refusal(("node(s) didn't match Pod's node affinity/selector",))
PORT_TAKEN = Refusal(("node(s) didn't have free ports for the requested pod ports",), ClusterEvent.POD_LEFT, True)
NO_DOMAIN = Refusal(("node(s) didn't match pod topology spread constraints (missing required label)",))
TOO_SKEWED = Refusal(("node(s) didn't match pod topology spread constraints",), PODS_MOVED, True)
AFFINITY_MISMATCH = Refusal(("node(s) didn't match pod affinity rules",), PODS_MOVED)
ANTI_AFFINITY_MISMATCH = Refusal(("node(s) didn't match pod anti-affinity rules",), ClusterEvent.POD_LEFT, True)
EXISTING_ANTI_AFFINITY = Refusal(
    ("node(s) didn't satisfy existing pods anti-affinity rules",), ClusterEvent.POD_LEFT, True
)


def node_rules(pod_info: PodInfo, cluster: ClusterState) -> Check:
    """Cordons, taints, the nodeSelector and required node affinity."""
    spec = pod_info.spec

    def check(node: NodeInfo) -> Refusal | None:
        cordoned = node.object.get("spec", {}).get("unschedulable")
        if cordoned and not any(pods.tolerates(toleration, CORDON) for toleration in spec.get("tolerations", ())):
            return CORDONED
        if taints := pods.untolerated_taints(spec, node.object):
            which = f"{{{taints[0]['key']}: {taints[0].get('value', '')}}}"
            return TAINTED._replace(detail=f"node(s) had untolerated taint {which}")
        return None if pods.selects_node(spec, node.object) else NOT_SELECTED

    return cluster.once_per_node((node_rules, pod_info.node_rules), check)


def policy_enforcement(pod_info: PodInfo, cluster: ClusterState) -> Check | None:
    policies = cluster.policies.get(pod_info.namespace, {}).values() if cluster.external else ()
    if not policies or not (policy := network_policies.first_selecting(policies, pod_info.labels, pod_info.spec)):
        return None
    refusal = Refusal((f"node(s) cannot enforce the NetworkPolicy {policy}",))
    return lambda node: refusal if node.name in cluster.external else None


def host_ports(pod_info: PodInfo, _: ClusterState) -> Check | None:
    def check(node: NodeInfo) -> Refusal | None:
        return PORT_TAKEN if any(port.conflicts(taken) for port in pod_info.ports for taken in node.ports) else None

    return check if pod_info.ports else None


def resources(pod_info: PodInfo, _: ClusterState) -> Check:
    requests = pod_info.requests.items()

    def check(node: NodeInfo) -> Refusal | None:
        for name, amount in requests:
            if amount > node.allocatable.get(name, 0) - node.requested.get(name, 0):
                return explain(node)
        return None

    def explain(node: NodeInfo) -> Refusal:
        short = [
            name for name, amount in requests if amount > node.allocatable.get(name, 0) - node.requested.get(name, 0)
        ]
        if_emptied = all(pod_info.requests[name] <= node.allocatable.get(name, 0) for name in short)
        reasons = tuple("Too many pods" if name == "pods" else f"Insufficient {name}" for name in short)
        return Refusal(reasons, ClusterEvent.POD_LEFT if if_emptied else ClusterEvent.NODES, if_emptied)

    return check


def topology_spread(pod_info: PodInfo, cluster: ClusterState) -> Check | None:
    limits = []
    for spread in pod_info.hard_spread:
        _, domains, counts = cluster.domain_counts(CountQuery((spread.pods,), spread.topology, with_terminating=False))
        fewest = min(counts.values()) if len(counts) == domains >= spread.min_domains else 0
        limits.append((spread.topology.key, counts, fewest + spread.max_skew - cluster.includes(spread.pods, pod_info)))

    def check(node: NodeInfo) -> Refusal | None:
        for key, counts, most in limits:
            if key not in node.labels:
                return NO_DOMAIN
            if counts.get(node.labels[key], 0) > most:
                return TOO_SKEWED
        return None

    return check if limits else None


def pod_affinity(pod_info: PodInfo, cluster: ClusterState) -> Check | None:
    if not pod_info.affinity:
        return None
    pod_sets = tuple(term.pods for term in pod_info.affinity)
    found = [
        (term.topology.key, cluster.domain_counts(CountQuery(pod_sets, term.topology)).counts)
        for term in pod_info.affinity
    ]
    # The first of a group of pods with affinity to each other could otherwise never be placed.
    is_first = not any(counts for _, counts in found) and all(cluster.includes(each, pod_info) for each in pod_sets)

    def check(node: NodeInfo) -> Refusal | None:
        for key, counts in found:
            if key not in node.labels or not (is_first or node.labels[key] in counts):
                return AFFINITY_MISMATCH
        return None

    return check


def pod_anti_affinity(pod_info: PodInfo, cluster: ClusterState) -> Check | None:
    forbidden: list[tuple[str, Mapping[str, int], Refusal]] = []
    for term in pod_info.anti_affinity:
        counts = cluster.domain_counts(CountQuery((term.pods,), term.topology)).counts
        forbidden.append((term.topology.key, counts, ANTI_AFFINITY_MISMATCH))
    for key, holders in cluster.terms_selecting(pod_info, "forbids"):
        forbidden.append((key, holders, EXISTING_ANTI_AFFINITY))

    def check(node: NodeInfo) -> Refusal | None:
        for key, domains, refusal in forbidden:
            if node.labels.get(key) in domains:
                return refusal
        return None

    return check if forbidden else None


# A node is reported under the first filter that refuses it, so the order is Kubernetes'.
FILTERS = (node_rules, policy_enforcement, host_ports, resources, topology_spread, pod_affinity, pod_anti_affinity)
