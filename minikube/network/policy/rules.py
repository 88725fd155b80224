"""A node's NetworkPolicies as an nftables table.

It is applied to what the node forwards, after Services have chosen an endpoint: egress on the sender's node and
ingress on the receiver's. Traffic between a pod and its own node is not forwarded, so it always passes, as probes
must. Only numbers and parsed addresses enter the script; chains are numbered, not named after objects.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from typing import TYPE_CHECKING, Any, NamedTuple

from minikube.api import pods
from minikube.api.selectors import Selector, from_label_selector
from minikube.network.services.rules import PROTOCOLS

if TYPE_CHECKING:
    from minikube.api.types.core import PodSpec
    from minikube.api.types.networking import IPBlock, NetworkPolicy, NetworkPolicyPeer, NetworkPolicyPort

TABLE = "mkube-policy"


class PolicyPod(NamedTuple):
    """A pod, as far as policies care."""

    namespace: str
    labels: Mapping[str, str]
    address: IPv4Address
    spec: PodSpec


class Direction(NamedTuple):
    type: str
    rules: str
    peers: str
    own_end: str
    other_end: str


INGRESS = Direction("Ingress", "ingress", "from", "ip daddr", "ip saddr")
EGRESS = Direction("Egress", "egress", "to", "ip saddr", "ip daddr")


@dataclass(frozen=True)
class PolicyInputs:
    namespaces: Callable[[Selector], Iterable[str]]
    pods_in: Callable[[str, Selector], Iterable[PolicyPod]]
    policies: Callable[[str], Collection[NetworkPolicy]]


def render(local: Sequence[PolicyPod], cluster: PolicyInputs) -> str:
    """The table for the node that these pods are on; empty if no policy selects any."""
    selections = [
        (policy, selected)
        for namespace in sorted({pod.namespace for pod in local})
        for policy in cluster.policies(namespace)
        if (selected := selected_by(policy, local))
    ]
    chains = [chain for direction in (EGRESS, INGRESS) for chain in _chains(direction, selections, cluster)]
    return f"table ip {TABLE} {{\n{''.join(chains)}}}\n" if chains else ""


def selected_by(policy: NetworkPolicy, local: Sequence[PolicyPod]) -> list[PolicyPod]:
    namespace, selector = policy["metadata"]["namespace"], from_label_selector(policy["spec"].get("podSelector", {}))
    return [pod for pod in local if pod.namespace == namespace and selector.matches(pod.labels)]


def _chains(
    direction: Direction, selections: list[tuple[NetworkPolicy, list[PolicyPod]]], cluster: PolicyInputs
) -> Iterator[str]:
    """One chain for each policy, which accepts what it allows, and one for each pod, which tries its policies."""
    isolated: dict[IPv4Address, list[str]] = {}
    for number, (policy, selected) in enumerate(selections):
        if direction.type in policy["spec"].get("policyTypes", ()):
            name = f"{direction.rules}-policy-{number}"
            yield _chain(name, (f"{match} accept" for match in _matches(direction, policy, selected, cluster)))
            for pod in selected:
                isolated.setdefault(pod.address, []).append(f"jump {name}")
    for address, jumps in isolated.items():
        yield _chain(f"{direction.rules}-{address}", [f"{direction.other_end} {address} accept", *jumps, "drop"])
    if isolated:
        dispatch = _set(f"{address} : goto {direction.rules}-{address}" for address in isolated)
        hook = "type filter hook forward priority filter + 10;"
        yield _chain(
            direction.rules, [hook, "ct state established,related accept", f"{direction.own_end} vmap {dispatch}"]
        )


def _matches(
    direction: Direction, policy: NetworkPolicy, selected: list[PolicyPod], cluster: PolicyInputs
) -> Iterator[str]:
    spec: Mapping[str, Any] = policy["spec"]
    namespace = policy["metadata"]["namespace"]
    for rule in spec.get(direction.rules) or ():
        peers = rule.get(direction.peers)
        others = list(_peer_matches(direction, peers, namespace, cluster)) if peers else [""]
        ports: list[str] = []
        for port in rule.get("ports") or ():
            receivers = selected if direction is INGRESS else _all_pods(cluster)
            ports += _port_matches(port, receivers)
        for port_match in ports if rule.get("ports") else [""]:
            yield from (f"{other} {port_match}" for other in others)


def _peer_matches(
    direction: Direction, peers: list[NetworkPolicyPeer], own_namespace: str, cluster: PolicyInputs
) -> Iterator[str]:
    addresses: set[IPv4Address] = set()
    for peer in peers:
        if "ipBlock" in peer:
            yield from _block_match(direction, peer["ipBlock"])
            continue
        namespaces: Iterable[str] = [own_namespace]
        if "namespaceSelector" in peer:
            namespaces = cluster.namespaces(from_label_selector(peer["namespaceSelector"]))
        selector = from_label_selector(peer.get("podSelector", {}))
        addresses.update(pod.address for name in namespaces for pod in cluster.pods_in(name, selector))
    if addresses:
        yield f"{direction.other_end} {_set(sorted(addresses))}"


def _block_match(direction: Direction, block: IPBlock) -> Iterator[str]:
    with suppress(ValueError):  # An IPv6 block, which no packet here can be in.
        whole, *exceptions = (IPv4Network(text, strict=False) for text in (block["cidr"], *block.get("except", ())))
        yield " ".join(
            [f"{direction.other_end} {whole}", *(f"{direction.other_end} != {exception}" for exception in exceptions)]
        )


def _port_matches(port: NetworkPolicyPort, receivers: Iterable[PolicyPod]) -> Iterator[str]:
    protocol, first = port.get("protocol", "TCP"), port.get("port")
    transport = f"meta l4proto {PROTOCOLS[protocol]}"
    if first is None:
        yield transport
    elif isinstance(first, int):
        last = port.get("endPort", first)
        yield f"{transport} th dport {first:d}" + (f"-{last:d}" if last > first else "")
    elif named := {f"{r.address} . {n:d}" for r in receivers if (n := pods.find_port(r.spec, first, protocol))}:
        yield f"{transport} ip daddr . th dport {_set(sorted(named))}"


def _all_pods(cluster: PolicyInputs) -> Iterator[PolicyPod]:
    for namespace in cluster.namespaces(Selector()):
        yield from cluster.pods_in(namespace, Selector())


def _chain(name: str, rules: Iterable[str]) -> str:
    return f"    chain {name} {{\n" + "".join(f"        {rule.strip()}\n" for rule in rules) + "    }\n"


def _set(items: Iterable[object]) -> str:
    return f"{{ {', '.join(map(str, items))} }}"
