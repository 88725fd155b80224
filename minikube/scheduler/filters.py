"""The rules that a node must pass. Each prepares a quick check for one pod, or None if it has nothing to say."""

from minikube.api import pods
from minikube.api.types.core import Taint
from minikube.api.well_known import UNSCHEDULABLE
from minikube.scheduler.cluster import Cluster, Host, Question
from minikube.scheduler.demand import Demand
from minikube.scheduler.refusal import Change, Check, Refusal

CORDON: Taint = {"key": UNSCHEDULABLE, "effect": "NoSchedule"}
PODS_MOVED = Change.POD_LEFT | Change.POD_PLACED

CORDONED = Refusal(("node(s) were unschedulable",))
TAINTED = Refusal(("node(s) had untolerated taint(s)",))
NOT_SELECTED = Refusal(("node(s) didn't match Pod's node affinity/selector",))
PORT_TAKEN = Refusal(("node(s) didn't have free ports for the requested pod ports",), Change.POD_LEFT, True)
NO_DOMAIN = Refusal(("node(s) didn't match pod topology spread constraints (missing required label)",))
TOO_SKEWED = Refusal(("node(s) didn't match pod topology spread constraints",), PODS_MOVED, True)
NO_COMPANY = Refusal(("node(s) didn't match pod affinity rules",), PODS_MOVED)
BAD_COMPANY = Refusal(("node(s) didn't match pod anti-affinity rules",), Change.POD_LEFT, True)
UNWELCOME = Refusal(("node(s) didn't satisfy existing pods anti-affinity rules",), Change.POD_LEFT, True)


def node_rules(demand: Demand, cluster: Cluster) -> Check:
    """Cordons, taints, the nodeSelector and required node affinity."""
    spec = demand.spec

    def check(host: Host) -> Refusal | None:
        cordoned = host.node.get("spec", {}).get("unschedulable")
        if cordoned and not any(pods.tolerates(toleration, CORDON) for toleration in spec.get("tolerations", ())):
            return CORDONED
        if taints := pods.untolerated_taints(spec, host.node):
            which = f"{{{taints[0]['key']}: {taints[0].get('value', '')}}}"
            return TAINTED._replace(particulars=f"node(s) had untolerated taint {which}")
        return None if pods.selects_node(spec, host.node) else NOT_SELECTED

    return cluster.once_per_node((node_rules, demand.node_rules), check)


def host_ports(demand: Demand, _: Cluster) -> Check | None:
    def check(host: Host) -> Refusal | None:
        return PORT_TAKEN if any(port.conflicts(taken) for port in demand.ports for taken in host.ports) else None

    return check if demand.ports else None


def resources(demand: Demand, _: Cluster) -> Check:
    requests = demand.requests.items()

    def check(host: Host) -> Refusal | None:
        for name, amount in requests:
            if amount > host.allocatable.get(name, 0) - host.requested.get(name, 0):
                return explain(host)
        return None

    def explain(host: Host) -> Refusal:
        short = [
            name for name, amount in requests if amount > host.allocatable.get(name, 0) - host.requested.get(name, 0)
        ]
        if_emptied = all(demand.requests[name] <= host.allocatable.get(name, 0) for name in short)
        reasons = tuple("Too many pods" if name == "pods" else f"Insufficient {name}" for name in short)
        return Refusal(reasons, Change.POD_LEFT if if_emptied else Change.NODES, if_emptied)

    return check


def topology_spread(demand: Demand, cluster: Cluster) -> Check | None:
    limits = []
    for spread in demand.hard_spread:
        _, domains, counts = cluster.census(Question((spread.pods,), spread.topology, with_terminating=False))
        fewest = min(counts.values()) if len(counts) == domains >= spread.min_domains else 0
        limits.append((spread.topology.key, counts, fewest + spread.max_skew - cluster.includes(spread.pods, demand)))

    def check(host: Host) -> Refusal | None:
        for key, counts, most in limits:
            if key not in host.labels:
                return NO_DOMAIN
            if counts.get(host.labels[key], 0) > most:
                return TOO_SKEWED
        return None

    return check if limits else None


def pod_affinity(demand: Demand, cluster: Cluster) -> Check | None:
    if not demand.affinity:
        return None
    company = tuple(term.pods for term in demand.affinity)
    found = [(term.topology.key, cluster.census(Question(company, term.topology)).counts) for term in demand.affinity]
    # Pods that want to be with their own kind could otherwise never begin.
    is_first = not any(counts for _, counts in found) and all(cluster.includes(each, demand) for each in company)

    def check(host: Host) -> Refusal | None:
        for key, counts in found:
            if key not in host.labels or not (is_first or host.labels[key] in counts):
                return NO_COMPANY
        return None

    return check


def pod_anti_affinity(demand: Demand, cluster: Cluster) -> Check | None:
    barred = [
        *(
            (t.topology.key, cluster.census(Question((t.pods,), t.topology)).counts, BAD_COMPANY)
            for t in demand.anti_affinity
        ),
        *((key, holders, UNWELCOME) for key, holders in cluster.stances_toward(demand, "repels")),
    ]

    def check(host: Host) -> Refusal | None:
        for key, domains, refusal in barred:
            if host.labels.get(key) in domains:
                return refusal
        return None

    return check if barred else None


# A node is reported under the first rule that refuses it, so the order is Kubernetes'.
FILTERS = (node_rules, host_ports, resources, topology_spread, pod_affinity, pod_anti_affinity)
