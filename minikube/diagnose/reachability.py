"""What NetworkPolicies allow between two pods."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from minikube.api import resources as kinds
from minikube.api.meta import key_of, labels_of
from minikube.api.network_policies import DNS_LABELS, DNS_PORTS, INGRESS_LABELS
from minikube.api.pods import find_port, is_active
from minikube.api.resource import Key, Object, Resource
from minikube.api.selectors import Selector, from_label_selector
from minikube.diagnose.view import ClusterView, remembered

if TYPE_CHECKING:
    from minikube.api.types.core import Pod

Direction = Literal["Ingress", "Egress"]
Label = tuple[str, str]
PEERS: dict[Direction, str] = {"Ingress": "from", "Egress": "to"}
TEMPLATED: tuple[Resource[Any], ...] = (
    kinds.DEPLOYMENTS,
    kinds.STATEFUL_SETS,
    kinds.DAEMON_SETS,
    kinds.JOBS,
    kinds.CRON_JOBS,
)


class Peer(NamedTuple):
    """A pod, as far as policies care."""

    namespace: str
    labels: Mapping[str, str]
    spec: Any
    address: str = ""  # If it is not known, any ipBlock is taken to hold it.

    @classmethod
    def of(cls, pod: Pod) -> Peer:
        return cls(key_of(pod).namespace, labels_of(pod), pod["spec"], pod.get("status", {}).get("podIP", ""))


class Port(NamedTuple):
    number: int
    protocol: str = "TCP"


DNS = Peer("kube-system", DNS_LABELS, {"containers": [{"ports": DNS_PORTS}]})
INGRESS = Peer("kube-system", INGRESS_LABELS, {"containers": []})


def distinct(group: Iterable[Pod]) -> list[Peer]:
    """One of each set of labels."""
    return [Peer.of(pod) for pod in {frozenset(labels_of(pod).items()): pod for pod in group}.values()]


def rules_of(policy: Object, direction: Direction) -> list[Object]:
    return policy["spec"].get(direction.lower()) or [] if direction in policy["spec"].get("policyTypes", ()) else []


@remembered
async def _policies_by_label(view: ClusterView, namespace: str) -> Mapping[Label | None, list[tuple[Object, Selector]]]:
    """Each under one label that its pods must have, so that a pod is not tried against every policy."""
    index: dict[Label | None, list[tuple[Object, Selector]]] = {}
    for policy in await view.in_namespace(namespace, kinds.NETWORK_POLICIES):
        selector = from_label_selector(policy["spec"].get("podSelector", {}))
        index.setdefault(next(_required(selector), None), []).append((policy, selector))
    return index


def _required(selector: Selector) -> Iterator[Label]:
    return ((each.key, value) for each in selector.requirements if (value := selector.pinned(each.key)) is not None)


async def selecting(view: ClusterView, peer: Peer, direction: Direction | None = None) -> list[Object]:
    if peer.spec.get("hostNetwork"):
        return []
    index = await _policies_by_label(view, peer.namespace)
    return [
        policy
        for label in (None, *peer.labels.items())
        for policy, selector in index.get(label, ())
        if selector.matches(peer.labels) and (not direction or direction in policy["spec"].get("policyTypes", ()))
    ]


async def selected(view: ClusterView, namespace: str, selector: Selector) -> list[Peer]:
    """Of the namespace's population."""
    index = await _peers_by_label(view, namespace)
    likely = min((index.get(label, []) for label in (None, *_required(selector))), key=len)
    return [peer for peer in likely if selector.matches(peer.labels)]


@remembered
async def _peers_by_label(view: ClusterView, namespace: str) -> Mapping[Label | None, list[Peer]]:
    index: dict[Label | None, list[Peer]] = {}
    for peer in await population(view, namespace):
        for label in (None, *peer.labels.items()):
            index.setdefault(label, []).append(peer)
    return index


async def refusing(
    view: ClusterView, direction: Direction, sender: Peer, receiver: Peer, port: Port | None
) -> list[str]:
    """The policies that isolate that end, unless one of them allows the call. With no port, any will do."""
    own, other = (receiver, sender) if direction == "Ingress" else (sender, receiver)
    policies = await selecting(view, own, direction)
    for rule in (rule for policy in policies for rule in rules_of(policy, direction)):
        if port is None or covers(rule, receiver, port):
            entries = rule.get(PEERS[direction])
            if not entries or any([await matches(view, entry, own.namespace, other) for entry in entries]):
                return []
    return sorted(key_of(policy).name for policy in policies)


def covers(rule: Object, receiver: Peer, port: Port) -> bool:
    for allowed in rule.get("ports") or [{"protocol": port.protocol}]:
        first = find_port(receiver.spec, allowed.get("port", port.number), port.protocol)
        is_within = first and first <= port.number <= allowed.get("endPort", first)
        if is_within and allowed.get("protocol", "TCP") == port.protocol:
            return True
    return False


async def matches(view: ClusterView, entry: Object, namespace: str, peer: Peer) -> bool:
    """`entry` is one of `from` or `to`, in a policy of that namespace."""
    if block := entry.get("ipBlock"):
        with suppress(ValueError):
            address = ip_address(peer.address)
            whole, *holes = (ip_network(each, strict=False) for each in (block["cidr"], *block.get("except", ())))
            return address in whole and not any(address in hole for hole in holes)
        return True
    selector = await _pod_selector(view, entry)
    return selector.matches(peer.labels) and peer.namespace in await _namespaces(view, entry, namespace)


@remembered
async def _pod_selector(_view: ClusterView, entry: Object) -> Selector:
    return from_label_selector(entry.get("podSelector", {}))


@remembered
async def _namespaces(view: ClusterView, entry: Object, own: str) -> set[str]:
    if "namespaceSelector" not in entry:
        return {own}
    selector = from_label_selector(entry["namespaceSelector"])
    return {key_of(each).name for each in await view.all(kinds.NAMESPACES) if selector.matches(labels_of(each))}


@remembered
async def matches_nobody(view: ClusterView, rule: Object, direction: Direction, namespace: str) -> bool:
    entries = rule.get(PEERS[direction]) or ()
    for entry in entries:
        if "ipBlock" in entry:
            return False
        selector = await _pod_selector(view, entry)
        for name in await _namespaces(view, entry, namespace):
            if await selected(view, name, selector):
                return False
    return bool(entries)


@remembered
async def population(view: ClusterView, namespace: str) -> list[Peer]:
    """Its pods, and those that its workloads will make, since a CronJob's are mostly absent."""
    peers = distinct(filter(is_active, await view.in_namespace(namespace, kinds.PODS)))
    for resource in TEMPLATED:
        for workload in await view.in_namespace(namespace, resource):
            template = workload["spec"].get("jobTemplate", workload)["spec"]["template"]
            peers.append(Peer(namespace, template.get("metadata", {}).get("labels", {}), template["spec"]))
    return peers + [peer for peer in (DNS, INGRESS) if peer.namespace == namespace]


@remembered
async def dns_server(view: ClusterView) -> Peer:
    endpoints = await view.get(kinds.ENDPOINT_SLICES, Key(DNS.namespace, "kube-dns"))
    addresses = (each["addresses"][0] for each in (endpoints.get("endpoints") if endpoints else None) or ())
    return DNS._replace(address=next(addresses, ""))
