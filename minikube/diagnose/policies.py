"""Why a NetworkPolicy keeps traffic from a pod."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import TYPE_CHECKING

from minikube.api.meta import key_of
from minikube.api.pods import find_port
from minikube.api.resource import Object
from minikube.api.selectors import from_label_selector
from minikube.diagnose import reachability
from minikube.diagnose.confinement import fix_for
from minikube.diagnose.finding import Finding, listed
from minikube.diagnose.reachability import PEERS, Direction, Peer, Port, covers, matches_nobody, rules_of, selecting
from minikube.diagnose.view import ClusterView

if TYPE_CHECKING:
    from minikube.api.types.core import Pod, ServicePort

LABELS_COMPARED = 200


async def examine(view: ClusterView, policy: Object) -> list[Finding]:
    """A rule that matches nobody is a fault if it leaves the policy's pods with no way in, or no way out."""
    namespace, selector = key_of(policy).namespace, from_label_selector(policy["spec"].get("podSelector", {}))
    own = next(iter(await reachability.selected(view, namespace, selector)), None)
    if own is None:
        unused = Finding(f"its podSelector {selector} matches no pod", "correct spec.podSelector", benign=True)
        return [unused.via(policy, "protects nothing")] if selector.requirements else []
    findings = []
    for direction in PEERS:
        for rule in rules_of(policy, direction):
            if await matches_nobody(view, rule, direction, namespace):
                rules = (each for other in await selecting(view, own) for each in rules_of(other, direction))
                is_shut = all([await matches_nobody(view, each, direction, namespace) for each in rules])
                finding = replace(await _nobody(view, policy, rule, direction), benign=not is_shut)
                findings.append(finding.via(policy, "has a rule that allows nothing"))
    return findings


async def why_blocked(view: ClusterView, pod: Pod) -> Finding | None:
    """For a pod whose machine cannot enforce the policies that select it."""
    if not await selecting(view, Peer.of(pod)):
        return None
    event = await view.event(pod, "NetworkBlocked", "NetworkRestored")
    if event is None or event.get("reason") == "NetworkRestored":
        return None
    message = event.get("message", "")
    return Finding(
        message, fix_for(message) or "make nft work on its machine and restart mkube there, or delete the policy"
    )


def targets(port: ServicePort, selected: Sequence[Pod]) -> Iterator[tuple[Peer, Port]]:
    """Where a Service's port leads."""
    protocol = port.get("protocol", "TCP")
    for peer in reachability.distinct(selected):
        if number := find_port(peer.spec, port.get("targetPort", port["port"]), protocol):
            yield peer, Port(number, protocol)


async def why_closed(view: ClusterView, port: ServicePort, selected: Sequence[Pod]) -> Finding | None:
    """Only a port that is closed to everybody is surely a fault."""
    names, empty = set[str](), None
    for peer, target in targets(port, selected):
        if not (isolating := await selecting(view, peer, "Ingress")):
            return None
        for policy in isolating:
            names.add(key_of(policy).name)
            for rule in (rule for rule in rules_of(policy, "Ingress") if covers(rule, peer, target)):
                if not await matches_nobody(view, rule, "Ingress", peer.namespace):
                    return None
                empty = policy, rule
    if empty:
        return await _nobody(view, *empty, "Ingress")
    if not names:
        return None
    number = port.get("targetPort", port["port"])
    cause = f"the NetworkPolicy {listed(sorted(names))} lets nobody reach port {number} of its pods"
    return Finding(cause, "add an ingress rule for the pods' port, which is the Service's targetPort")


async def why_proxy_is_refused(
    view: ClusterView, proxy: Peer, port: ServicePort, selected: Sequence[Pod]
) -> Finding | None:
    refusing = [await reachability.refusing(view, "Ingress", proxy, *each) for each in targets(port, selected)]
    if not (refusing and all(refusing)):
        return None
    return Finding(
        f"the NetworkPolicy {listed(refusing[0])} does not admit mkube's Ingress and Gateway proxy",
        "add a `from` with the namespaceSelector kubernetes.io/metadata.name: kube-system "
        "and the podSelector k8s-app: mkube-ingress",
    )


async def _nobody(view: ClusterView, policy: Object, rule: Object, direction: Direction) -> Finding:
    namespace, name = key_of(policy)
    peers = (await reachability.population(view, namespace))[:LABELS_COMPARED]
    labels = {f"{key}={value}" for peer in peers for key, value in peer.labels.items()}
    evidence = []
    for entry in rule[PEERS[direction]]:
        wanted = str(from_label_selector(entry.get("podSelector", {})))
        place = f"in {namespace}"
        if "namespaceSelector" in entry:
            namespaces = str(from_label_selector(entry["namespaceSelector"]))
            place = f"in a namespace with {namespaces}" if namespaces else "in any namespace"
        near = get_close_matches(wanted, sorted(labels - {wanted}), n=1, cutoff=0.8)
        hint = f"; there is one with {near[0]}" if near else ""
        evidence.append(f"there is no pod {f'with {wanted} ' if wanted else ''}{place}{hint}")
    fix = "correct those labels; a podSelector without a namespaceSelector looks only in the policy's namespace"
    return Finding(f'a "{PEERS[direction]}" of the NetworkPolicy {name} matches nobody', fix, tuple(evidence))
