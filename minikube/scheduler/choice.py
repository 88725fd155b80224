"""One decision: filter the nodes, score those that are left, and take the best."""

import random
from collections.abc import Iterable, Sequence
from itertools import chain

from minikube.scheduler.cluster import ClusterState, NodeInfo
from minikube.scheduler.filters import FILTERS, NOT_SELECTED
from minikube.scheduler.pod_info import PodInfo
from minikube.scheduler.refusal import Check, Refusal
from minikube.scheduler.scores import WEIGHTS

# The search stops at this many fitting nodes, and the next one starts where it stopped. In a large
# cluster, a pod with no preferences needs only a good node, not the best.
ENOUGH = 100
ENOUGH_WITHOUT_PREFERENCES = 10
LARGE_CLUSTER = 50

Refusals = dict[NodeInfo, Refusal]


def filter_nodes(
    pod_info: PodInfo, cluster: ClusterState, nodes: Iterable[NodeInfo], volumes: Check | None, enough: int = 1
) -> tuple[list[NodeInfo], Refusals]:
    checks = [check for prepare in FILTERS if (check := prepare(pod_info, cluster))] + ([volumes] if volumes else [])
    fitting: list[NodeInfo] = []
    refusals: Refusals = {}
    for node in nodes:
        for check in checks:
            if refusal := check(node):
                refusals[node] = refusal
                break
        else:
            fitting.append(node)
            if len(fitting) == enough:
                break
    return fitting, refusals


def best(pod_info: PodInfo, cluster: ClusterState, nodes: Sequence[NodeInfo]) -> NodeInfo:
    if len(nodes) == 1:
        return nodes[0]
    totals = [0.0] * len(nodes)
    for score, weight in WEIGHTS.items():
        if scores := score(pod_info, cluster, nodes):
            for place, each in enumerate(scores):
                totals[place] += weight * each
    highest = max(totals)
    return random.choice([node for place, node in enumerate(nodes) if totals[place] == highest])


class Chooser:
    def __init__(self, cluster: ClusterState) -> None:
        self._cluster = cluster
        self._start = 0

    def choose(self, pod_info: PodInfo, volumes: Check | None = None, nominated: str = "") -> NodeInfo | Refusals:
        """A node, or else why each one refuses. `nominated` is taken if it fits."""
        cluster = self._cluster
        if nominated in cluster.nodes and filter_nodes(pod_info, cluster, [cluster.nodes[nominated]], volumes)[0]:
            return cluster.nodes[nominated]
        any_will_do = len(cluster.nodes) > LARGE_CLUSTER and not pod_info.has_preferences and not cluster.soft_tainted
        enough = ENOUGH_WITHOUT_PREFERENCES if any_will_do else ENOUGH
        fitting, refusals = filter_nodes(pod_info, cluster, self._search_order(pod_info), volumes, enough)
        self._start += len(fitting) + len(refusals)
        if fitting:
            return best(pod_info, cluster, fitting)
        return dict.fromkeys(cluster.nodes.values(), NOT_SELECTED) | refusals if pod_info.node_names else refusals

    def _search_order(self, pod_info: PodInfo) -> Iterable[NodeInfo]:
        nodes = self._cluster.nodes
        if pod_info.node_names:
            return [nodes[name] for name in pod_info.node_names if name in nodes]
        # Shuffled, so that any run of nodes is a fair sample of the zones, however the nodes are named.
        ring = self._cluster.cached(Chooser, lambda: random.sample(list(nodes.values()), len(nodes)))
        self._start %= len(ring) or 1
        return map(ring.__getitem__, chain(range(self._start, len(ring)), range(self._start)))
