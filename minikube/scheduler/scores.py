"""How much a pod would like each of the nodes that can take it: from 0 to 100, or None for no opinion.

The formulas and the weights are Kubernetes' defaults, so that wishes which pull apart settle the same way.
"""

import math
from collections.abc import Sequence

from minikube.api import pods
from minikube.api.selectors import matches_node_term
from minikube.scheduler.cluster import Cluster, Host, Question
from minikube.scheduler.demand import Demand

Scores = Sequence[float] | None


def least_allocated(demand: Demand, _: Cluster, hosts: Sequence[Host]) -> Scores:
    scores = []
    for host in hosts:
        cpu = (host.cpu_load + demand.cpu_load) / (host.allocatable.get("cpu") or 1)
        memory = (host.memory_load + demand.memory_load) / (host.allocatable.get("memory") or 1)
        scores.append(100 - 50 * ((cpu if cpu < 1 else 1) + (memory if memory < 1 else 1)))
    return scores


def balanced_allocation(demand: Demand, _: Cluster, hosts: Sequence[Host]) -> Scores:
    """Prefers the node whose CPU and memory would be equally full."""
    cpu, memory = demand.requests.get("cpu", 0), demand.requests.get("memory", 0)
    if not cpu and not memory:
        return None
    scores = []
    for host in hosts:
        cpu_share = (host.requested.get("cpu", 0) + cpu) / (host.allocatable.get("cpu") or 1)
        memory_share = (host.requested.get("memory", 0) + memory) / (host.allocatable.get("memory") or 1)
        scores.append(100 - 50 * abs(cpu_share - memory_share))
    return scores


def soft_taints(demand: Demand, cluster: Cluster, hosts: Sequence[Host]) -> Scores:
    if not cluster.soft_tainted:
        return None

    def count(host: Host) -> int:
        return len(pods.untolerated_taints(demand.spec, host.node, ["PreferNoSchedule"]))

    counts = list(map(cluster.once_per_node((soft_taints, demand.node_rules), count), hosts))
    most = max(counts)
    return [100 - 100 * each / most for each in counts] if most else None


def node_affinity(demand: Demand, cluster: Cluster, hosts: Sequence[Host]) -> Scores:
    wishes = demand.spec.get("affinity", {}).get("nodeAffinity", {})
    if not (terms := wishes.get("preferredDuringSchedulingIgnoredDuringExecution")):
        return None

    def weigh(host: Host) -> int:
        return sum(term["weight"] for term in terms if matches_node_term(term["preference"], host.node))

    weights = list(map(cluster.once_per_node((node_affinity, demand.node_rules), weigh), hosts))
    most = max(weights)
    return [100 * weight / most for weight in weights] if most else None


def topology_spread(demand: Demand, cluster: Cluster, hosts: Sequence[Host]) -> Scores:
    """Prefers the emptiest domains. A node that lacks a label which the pod's own constraints name comes last."""
    if not demand.soft_spread:
        return None
    needed = demand.soft_spread[0].topology.needed_labels
    members = [host for host in hosts if needed <= host.labels.keys()] if needed else hosts
    crowding = dict.fromkeys(members, 0.0)
    for spread in demand.soft_spread:
        domain_of, domains, counts = cluster.census(Question((spread.pods,), spread.topology, with_terminating=False))
        weight, slack = math.log(min(domains, len(members)) + 2), spread.max_skew - 1
        for host in members if domains else ():
            if host in domain_of:
                crowding[host] += counts.get(domain_of[host], 0) * weight + slack
    least, most = min(crowding.values(), default=0), max(crowding.values(), default=0) or 1
    return [100 * (most + least - crowding[host]) / most if host in crowding else 0 for host in hosts]


def pod_affinity(demand: Demand, cluster: Cluster, hosts: Sequence[Host]) -> Scores:
    """The pod's preferences about other pods, and theirs about it."""
    pulls = [
        *(
            (t.topology.key, cluster.census(Question((t.pods,), t.topology)).counts, weight)
            for t, weight in demand.leanings
        ),
        *((key, weights, 1) for key, weights in cluster.stances_toward(demand, "leans")),
    ]
    if not pulls:
        return None
    sums = [0] * len(hosts)
    for key, counts, weight in pulls:
        for place, host in enumerate(hosts):
            if key in host.labels:
                sums[place] += weight * counts.get(host.labels[key], 0)
    least, span = min(sums), max(sums) - min(sums)
    return [100 * (each - least) / span for each in sums] if span else None


WEIGHTS = {
    soft_taints: 3,
    node_affinity: 2,
    topology_spread: 2,
    pod_affinity: 2,
    least_allocated: 1,
    balanced_allocation: 1,
}
