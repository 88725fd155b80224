"""A call that a pod is evidently meant to make, and that a NetworkPolicy keeps it from making.

Closing a pod's way out is usually intended, so there must be a sign that the call is wanted: the pod's spec names the
Service, or another policy was written to let it in.
"""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING

from minikube.api import pods
from minikube.api.meta import key_of
from minikube.api.resource import Key, Object
from minikube.api.resources import NETWORK_POLICIES, SERVICES
from minikube.api.selectors import from_label_selector, from_labels
from minikube.diagnose import policies, reachability
from minikube.diagnose.finding import Finding, listed
from minikube.diagnose.reachability import Peer, Port, refusing, rules_of
from minikube.diagnose.view import ClusterView, remembered

if TYPE_CHECKING:
    from minikube.api.types.core import Pod, Service

HOST = r"([a-z][-a-z0-9]{0,62})(?:\.([-a-z0-9]{1,63})(?:\.svc(?:\.cluster\.local)?)?)?"
IN_URL = re.compile(rf"(?:://|@){HOST}(?::(\d{{1,5}}))?(?![-.\w:@])")
WITH_PORT = re.compile(rf"(?<![-./\w]){HOST}:(\d{{1,5}})(?![-.\w])")
ALONE = re.compile(rf"^{HOST}()$")
HOST_VARIABLE = re.compile("HOST|ADDR|SERVER")


async def examine(view: ClusterView, pod: Pod) -> list[Finding]:
    own = Peer.of(pod)
    if not (isolating := await reachability.selecting(view, own, "Egress")):
        return []
    called = [each async for each in _called(view, pod)]
    findings = [each for service, port in called if (each := await _to_service(view, own, service, port))]
    findings = findings or await _one_sided(view, own)
    uses_cluster_dns = pod["spec"].get("dnsPolicy", "ClusterFirst").startswith("ClusterFirst")
    if uses_cluster_dns and (
        names := await refusing(view, "Egress", own, await reachability.dns_server(view), Port(53, "UDP"))
    ):
        # A pod that may call nothing, or only given addresses, may well need no names.
        rules = [rule for policy in isolating for rule in rules_of(policy, "Egress")]
        by_name = any(not rule.get("to") or any(map(_needs_names, rule["to"])) for rule in rules)
        is_failing = any(each["restartCount"] for each in pods.container_statuses(pod)) and not pods.is_ready(pod)
        if called or by_name or is_failing:
            fix = (
                "add an egress rule for UDP and TCP port 53, to the namespaceSelector "
                "kubernetes.io/metadata.name: kube-system and the podSelector k8s-app: kube-dns"
            )
            findings.append(Finding(f"the NetworkPolicy {listed(names)} blocks its DNS, so no name resolves", fix))
    return findings


def _needs_names(entry: Object) -> bool:
    return "ipBlock" not in entry or entry["ipBlock"]["cidr"].endswith("/0")


async def _called(view: ClusterView, pod: Pod) -> AsyncIterator[tuple[Service, int]]:
    """The Services that its variables and arguments name, each with the port, or 0."""
    for name, namespace, port in dict.fromkeys(_hosts(pod)):
        key = Key(namespace or key_of(pod).namespace, name)
        if service := await view.get(SERVICES, key):
            yield service, int(port or 0)


def _hosts(pod: Pod) -> Iterator[tuple[str, str, str]]:
    for container in pods.containers(pod["spec"]):
        variables = {each["name"]: each.get("value", "") for each in container.get("env", ())}
        for text in (*container.get("command", ()), *container.get("args", ()), *variables.values()):
            yield from (*IN_URL.findall(text), *WITH_PORT.findall(text))
        for name, value in variables.items():
            yield from ALONE.findall(value) if HOST_VARIABLE.search(name) else ()


async def _to_service(view: ClusterView, own: Peer, service: Service, number: int) -> Finding | None:
    selector = service["spec"].get("selector")
    if not selector or (own.namespace == key_of(service).namespace and selector.items() <= own.labels.items()):
        return None  # A server's own address is often among its settings.
    selected = await _selected(view, service)
    ports = [port for port in service["spec"].get("ports", ()) if number in (0, port["port"])]
    targets = [target for port in ports for target in policies.targets(port, selected)]
    refusals = [await refusing(view, "Egress", own, *target) for target in targets]
    if not (refusals and all(refusals)):
        return None
    receiver, port = targets[0]
    return Finding(
        f"the NetworkPolicy {listed(refusals[0])} does not let it call the Service {key_of(service)}, which it names",
        f"add an egress rule for port {port.number}, to the pods with {from_labels(selector)} in {receiver.namespace}",
    )


@remembered
async def _selected(view: ClusterView, service: Service) -> list[Pod]:
    """One of each set of labels."""
    selected = filter(pods.is_active, await view.selected(service, service["spec"]["selector"]))
    return list({repr(pod["metadata"].get("labels")): pod for pod in selected}.values())


async def _one_sided(view: ClusterView, own: Peer) -> list[Finding]:
    return [
        finding
        for entry, finding in await _useless_admissions(view, own.namespace)
        if await reachability.matches(view, entry, own.namespace, own)
    ]


@remembered
async def _useless_admissions(view: ClusterView, namespace: str) -> list[tuple[Object, Finding]]:
    """Each `from` that singles out pods of the namespace, none of which may call what it admits them to."""
    found = []
    for policy in await view.in_namespace(namespace, NETWORK_POLICIES):
        await asyncio.sleep(0)  # In the daemon, many policies would block the API.
        selector = from_label_selector(policy["spec"].get("podSelector", {}))
        receivers = await reachability.selected(view, namespace, selector)
        for rule in rules_of(policy, "Ingress"):
            for entry in (each for each in rule.get("from", ()) if each.keys() == {"podSelector"}):
                admitted = from_label_selector(entry["podSelector"])
                senders = await reachability.selected(view, namespace, admitted) if admitted.requirements else []
                if names := await _refusing_all(view, senders, receivers, rule):
                    cause = (
                        f"the NetworkPolicy {key_of(policy).name} admits it, but {listed(names)} does not let it out"
                    )
                    pods_there = f"the pods with {selector}" if selector.requirements else "the pods of its namespace"
                    found.append((entry, Finding(cause, f"add an egress rule to {pods_there}: a call needs both")))
    return found


async def _refusing_all(view: ClusterView, senders: list[Peer], receivers: list[Peer], rule: Object) -> list[str]:
    names: list[str] = []
    for sender in senders:
        for receiver in receivers:
            for port in _ports(rule, receiver):
                if not (names := await refusing(view, "Egress", sender, receiver, port)):
                    return []
    return names


def _ports(rule: Object, receiver: Peer) -> Iterator[Port | None]:
    """None stands for a range, or for all."""
    for allowed in rule.get("ports") or [{}]:
        protocol = allowed.get("protocol", "TCP")
        if "port" not in allowed or "endPort" in allowed:
            yield None
        elif number := pods.find_port(receiver.spec, allowed["port"], protocol):
            yield Port(number, protocol)
