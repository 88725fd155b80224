"""One decision: filter the nodes, score those that are left, and take the best."""

import random
from collections.abc import Iterable, Sequence
from itertools import chain

from minikube.scheduler.cluster import Cluster, Host
from minikube.scheduler.demand import Demand
from minikube.scheduler.filters import FILTERS, NOT_SELECTED
from minikube.scheduler.refusal import Check, Refusal
from minikube.scheduler.scores import WEIGHTS

# The search stops at this many fitting nodes, and the next one starts where it stopped. In a large
# cluster, a pod with no preference to honour needs only a good node, not the best.
ENOUGH = 100
ENOUGH_IF_INDIFFERENT = 10
LARGE_CLUSTER = 50

Refusals = dict[Host, Refusal]


def sift(
    demand: Demand, cluster: Cluster, hosts: Iterable[Host], volumes: Check | None, enough: int = 1
) -> tuple[list[Host], Refusals]:
    checks = [check for check in (*(prepare(demand, cluster) for prepare in FILTERS), volumes) if check]
    fitting: list[Host] = []
    refusals: Refusals = {}
    for host in hosts:
        for check in checks:
            if refusal := check(host):
                refusals[host] = refusal
                break
        else:
            fitting.append(host)
            if len(fitting) == enough:
                break
    return fitting, refusals


def best(demand: Demand, cluster: Cluster, hosts: Sequence[Host]) -> Host:
    if len(hosts) == 1:
        return hosts[0]
    totals = [0.0] * len(hosts)
    for score, weight in WEIGHTS.items():
        if scores := score(demand, cluster, hosts):
            totals = [total + weight * each for total, each in zip(totals, scores, strict=True)]
    highest = max(totals)
    return random.choice([host for host, total in zip(hosts, totals, strict=True) if total == highest])


class Chooser:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._start = 0

    def choose(self, demand: Demand, volumes: Check | None = None, favourite: str = "") -> Host | Refusals:
        """A node, or else why each one refuses. `favourite` is taken if it fits."""
        cluster = self._cluster
        if favourite in cluster.nodes and sift(demand, cluster, [cluster.nodes[favourite]], volumes)[0]:
            return cluster.nodes[favourite]
        indifferent = len(cluster.nodes) > LARGE_CLUSTER and not demand.has_preferences and not cluster.soft_tainted
        enough = ENOUGH_IF_INDIFFERENT if indifferent else ENOUGH
        fitting, refusals = sift(demand, cluster, self._search_order(demand), volumes, enough)
        self._start += len(fitting) + len(refusals)
        if fitting:
            return best(demand, cluster, fitting)
        return dict.fromkeys(cluster.nodes.values(), NOT_SELECTED) | refusals if demand.node_names else refusals

    def _search_order(self, demand: Demand) -> Iterable[Host]:
        nodes = self._cluster.nodes
        if demand.node_names:
            return [nodes[name] for name in demand.node_names if name in nodes]
        # Shuffled, so that a stretch of the ring is a fair sample of the zones however the nodes are named.
        ring = self._cluster.remembered(Chooser, lambda: random.sample(list(nodes.values()), len(nodes)))
        self._start %= len(ring) or 1
        return map(ring.__getitem__, chain(range(self._start, len(ring)), range(self._start)))
