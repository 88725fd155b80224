"""The scheduler's picture of the cluster: what each node holds, and running counts of who is where.

A pod enters the picture when its node is chosen, before the API knows, so a cache that lags never overfills a node.
Every question that a filter asks is answered from a count kept up to date here; none walks the pods.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain
from typing import Any, Literal, NamedTuple, TypeVar

import orjson

from minikube.api import pods, quantity
from minikube.api.meta import is_deleting, key_of, labels_of
from minikube.api.resource import Key
from minikube.api.types.core import Node, Pod
from minikube.scheduler.demand import Demand, PodSet, Term, Topology
from minikube.scheduler.selector_index import Label, SelectorIndex, anchors

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
Stance = Literal["repels", "leans"]
MOST_REMEMBERED = 512


@dataclass(slots=True, eq=False)
class Placed:
    pod: Pod
    demand: Demand
    node_name: str


@dataclass(slots=True, eq=False)
class Host:
    """A node and what is placed on it. Pods can name a node that does not exist, so `node` may be a blank."""

    name: str
    node: Node
    labels: Mapping[str, str] = field(default_factory=dict)
    allocatable: Mapping[str, int] = field(default_factory=dict)
    placed: dict[Key, Placed] = field(default_factory=dict)
    requested: dict[str, int] = field(default_factory=dict)
    ports: dict[pods.HostPort, int] = field(default_factory=dict)
    cpu_load: int = 0
    memory_load: int = 0


class Question(NamedTuple):
    """How many pods that are in all of `pod_sets` does each domain hold?"""

    pod_sets: tuple[PodSet, ...]
    topology: Topology
    with_terminating: bool = True


class Census(NamedTuple):
    domain_of: Mapping[Host, str]  # Only the hosts that are part of the topology.
    domains: int
    counts: dict[str, int]  # Without zeros.


class Cluster:
    def __init__(self) -> None:
        self.nodes: dict[str, Host] = {}
        self.placed: dict[Key, Placed] = {}
        self.priorities: dict[int, int] = {}
        self.claim_users: dict[Key, int] = {}
        self.soft_tainted: set[str] = set()
        self.version = 0  # Rises with every change that could alter a decision.
        self._hosts: dict[str, Host] = {}
        self._namespace_labels: dict[str, Mapping[str, str]] = {}
        self._by_label: dict[Label, dict[Placed, None]] = {}
        self._stances: SelectorIndex[tuple[Stance, Term], dict[str, int]] = SelectorIndex()
        # These two are worked out when first asked for, and forgotten when a node changes.
        self._censuses: SelectorIndex[Question, Census] = SelectorIndex()
        self._remembered: dict[Hashable, Any] = {}

    def set_node(self, name: str, node: Node | None) -> None:
        host = self._host(name)
        self._forget(only_rules=node is not None and name in self.nodes and labels_of(node) == host.labels)
        for placed in host.placed.values():
            self._count_stances(placed.demand, host, -1)
        host.node = node or {}
        host.labels = labels_of(node) if node else {}
        allocatable = host.node.get("status", {}).get("allocatable", {})
        host.allocatable = {resource: quantity.milli(amount) for resource, amount in allocatable.items()}
        for placed in host.placed.values():
            self._count_stances(placed.demand, host, 1)
        self.soft_tainted.discard(name)
        if node is None:
            self.nodes.pop(name, None)
            self._drop_if_unused(host)
        else:
            self.nodes[name] = host
            if pods.untolerated_taints({}, node, ["PreferNoSchedule"]):
                self.soft_tainted.add(name)

    def set_namespace(self, name: str, labels: Mapping[str, str] | None) -> None:
        if labels is None:
            self._namespace_labels.pop(name, None)
        else:
            self._namespace_labels[name] = labels
        self.version += 1
        for question in list(self._censuses.entries):
            if any(members.namespace_selector for members in question.pod_sets):
                self._censuses.remove(question, question.pod_sets[0].selector)

    def add(self, placed: Placed) -> None:
        key, host = key_of(placed.pod), self._host(placed.node_name)
        self.placed[key] = host.placed[key] = placed
        for label in placed.demand.labels.items():
            self._by_label.setdefault(label, {})[placed] = None
        self._count(placed, host, 1)

    def remove(self, key: Key) -> Placed | None:
        if placed := self.placed.pop(key, None):
            host = self._hosts[placed.node_name]
            del host.placed[key]
            for label in placed.demand.labels.items():
                del self._by_label[label][placed]
                if not self._by_label[label]:
                    del self._by_label[label]
            self._count(placed, host, -1)
            self._drop_if_unused(host)
        return placed

    def includes(self, members: PodSet, demand: Demand) -> bool:
        in_namespace = demand.namespace in members.namespaces or (
            members.namespace_selector is not None
            and members.namespace_selector.matches(self._namespace_labels.get(demand.namespace, {}))
        )
        return in_namespace and members.selector.matches(demand.labels)

    def census(self, question: Question) -> Census:
        """The answer, which from now on is kept up to date as pods come and go."""
        if census := self._censuses.entries.get(question):
            return census
        if len(self._censuses.entries) >= MOST_REMEMBERED:
            oldest = next(iter(self._censuses.entries))
            self._censuses.remove(oldest, oldest.pod_sets[0].selector)
        domain_of = self.remembered(question.topology, lambda: _divide(self.nodes.values(), question.topology))
        census = Census(domain_of, len(set(domain_of.values())), {})
        selector = question.pod_sets[0].selector
        labels = anchors(selector)
        groups = [self._by_label.get(label, ()) for label in labels] if labels else [self.placed.values()]
        asked_about = cache(partial(self._asks_about, question))  # Replicas share one demand.
        for placed in chain.from_iterable(groups) if domain_of else ():
            if asked_about(placed.demand):
                self._count_in(question, census, placed, 1)
        self._censuses.add(question, selector, census)
        return census

    def stances_toward(self, demand: Demand, wanted: Stance) -> Iterator[tuple[str, Mapping[str, int]]]:
        """Affinity works both ways. For each rule of placed pods about this pod: its label, and its sum by domain."""
        for (stance, term), sums in self._stances.candidates(demand.labels):
            if stance == wanted and self.includes(term.pods, demand):
                yield term.topology.key, sums

    def remembered(self, key: Hashable, work_out: Callable[[], V]) -> V:
        """For what depends on nothing but the Node objects."""
        if key not in self._remembered:
            if len(self._remembered) >= MOST_REMEMBERED:
                del self._remembered[next(iter(self._remembered))]
            self._remembered[key] = work_out()
        value: V = self._remembered[key]
        return value

    def once_per_node(self, key: Hashable, judge: Callable[[Host], V]) -> Callable[[Host], V]:
        return self.remembered(key, lambda: cache(judge))

    def _forget(self, *, only_rules: bool) -> None:
        """A change of taints or of room moves no node to another domain, unless a topology has rules about those."""
        self.version += 1
        self._remembered.clear()
        for question in list(self._censuses.entries):
            if question.topology.node_rules or not only_rules:
                self._censuses.remove(question, question.pod_sets[0].selector)

    def _host(self, name: str) -> Host:
        if name not in self._hosts:
            self._hosts[name] = Host(name, {})
        return self._hosts[name]

    def _drop_if_unused(self, host: Host) -> None:
        if not host.placed and host.name not in self.nodes:
            del self._hosts[host.name]

    def _count(self, placed: Placed, host: Host, sign: int) -> None:
        demand = placed.demand
        self.version += 1
        host.cpu_load += sign * demand.cpu_load
        host.memory_load += sign * demand.memory_load
        for resource, amount in demand.requests.items():
            _adjust(host.requested, resource, sign * amount)
        for port in demand.ports:
            _adjust(host.ports, port, sign)
        for claim in demand.claims:
            _adjust(self.claim_users, claim, sign)
        _adjust(self.priorities, demand.priority, sign)
        for question, census in self._censuses.candidates(demand.labels):
            if census.domain_of and self._asks_about(question, demand):
                self._count_in(question, census, placed, sign)
        if demand.affinity or demand.anti_affinity or demand.leanings:
            self._count_stances(demand, host, sign)

    def _asks_about(self, question: Question, demand: Demand) -> bool:
        return all(self.includes(members, demand) for members in question.pod_sets)

    def _count_in(self, question: Question, census: Census, placed: Placed, sign: int) -> None:
        domain = census.domain_of.get(self._hosts[placed.node_name])
        if domain is not None and (question.with_terminating or not is_deleting(placed.pod)):
            _adjust(census.counts, domain, sign)

    def _count_stances(self, demand: Demand, host: Host, sign: int) -> None:
        for stance, term, weight in _stances_of(demand):
            if (domain := host.labels.get(term.topology.key)) is not None:
                if (sums := self._stances.entries.get((stance, term))) is None:
                    self._stances.add((stance, term), term.pods.selector, sums := {})
                _adjust(sums, domain, sign * weight)
                if not sums:
                    self._stances.remove((stance, term), term.pods.selector)


def _stances_of(demand: Demand) -> Iterator[tuple[Stance, Term, int]]:
    yield from (("repels", term, 1) for term in demand.anti_affinity)
    yield from (("leans", term, 1) for term in demand.affinity)
    yield from (("leans", term, weight) for term, weight in demand.leanings)


def _divide(hosts: Iterable[Host], topology: Topology) -> dict[Host, str]:
    needed = topology.needed_labels | {topology.key}
    members = [host for host in hosts if needed <= host.labels.keys()]
    if topology.node_rules:
        spec = orjson.loads(topology.node_rules)
        members = [h for h in members if pods.selects_node(spec, h.node) and not pods.untolerated_taints(spec, h.node)]
    return {host: host.labels[topology.key] for host in members}


def _adjust(counts: dict[K, int], key: K, change: int) -> None:
    if total := counts.get(key, 0) + change:
        counts[key] = total
    else:
        counts.pop(key, None)
