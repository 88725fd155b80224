"""Why a Service does not answer: its selector, its pods, its ports, or a NetworkPolicy."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import islice
from typing import TYPE_CHECKING, Any

from minikube.api.address_plan import DOMAIN
from minikube.api.errors import MkubeError
from minikube.api.meta import condition_of, key_of, labels_of
from minikube.api.pods import containers_and_sidecars, find_port, is_active, is_ready
from minikube.api.resource import Key, Resource
from minikube.api.resources import DAEMON_SETS, DEPLOYMENTS, ENDPOINT_SLICES, PODS, SERVICES, STATEFUL_SETS
from minikube.api.selectors import from_labels
from minikube.api.well_known import SERVICE_NAME_LABEL
from minikube.client.informer import by_label
from minikube.diagnose import pods, policies, workloads
from minikube.diagnose.finding import Finding, LogSource, command, did_you_mean, listed
from minikube.diagnose.reachability import Peer
from minikube.diagnose.view import ClusterView, is_new, is_recent, remembered

if TYPE_CHECKING:
    from minikube.api.types.core import Pod, Service, ServicePort

PODS_COMPARED = 100
SERVING: tuple[Resource[Any], ...] = (DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS)


async def examine(view: ClusterView, service: Service) -> list[Finding]:
    spec = service["spec"]
    findings = await _without_endpoints(view, service)
    for port in spec.get("ports", ()):
        findings = findings + await _of_port(view, service, port, True)
    if spec.get("type") == "LoadBalancer" and not service.get("status", {}).get("loadBalancer", {}).get("ingress"):
        findings = [*findings, (await _without_address(view, service)).via(service, "has no external address")]
    return findings


async def of_pods(view: ClusterView, service: Service) -> list[Finding]:
    """What is wrong behind one that does answer."""
    findings = await pods.examine_all(view, await _selected(view, service))
    return [finding.via(service, "has endpoints") for finding in findings if not finding.benign]


async def why_unusable(
    view: ClusterView,
    service: Service,
    wanted: int | str,
    proxy: Peer | None = None,
    *,
    protocol: str = "TCP",
    policies_apply: bool = True,
) -> list[Finding]:
    """For what depends on one port of it, by number or name. `proxy` is mkube's, if the calls come from it."""
    name, ports = key_of(service).name, service["spec"].get("ports", ())
    if service["spec"].get("type") == "ExternalName" and isinstance(wanted, int):
        return _needed(await _without_endpoints(view, service))
    named = [port for port in ports if wanted in (port["port"], port.get("name"))]
    if not named:
        offered = listed(f"{port['port']} ({port['name']})" if port.get("name") else port["port"] for port in ports)
        fix = "name the Service's own port, not its targetPort"
        return [Finding(f'the Service "{name}" has no port {wanted}; it has: {offered}', fix)]
    if (port := next((each for each in named if each.get("protocol", "TCP") == protocol), None)) is None:
        cause = f'the port {wanted} of the Service "{name}" is not {protocol}'
        return [Finding(cause, f"set its protocol to {protocol}, or name another port")]
    findings = await _without_endpoints(view, service) + await _of_port(view, service, port, policies_apply)
    if proxy and not findings:
        with suppress(MkubeError):
            if refused := await policies.why_proxy_is_refused(view, proxy, port, await _selected(view, service)):
                return [refused.via(service, f"is closed to it on port {port['port']}")]
    return _needed(findings)


def _needed(findings: Iterable[Finding]) -> list[Finding]:
    return [replace(finding, benign=False) if finding.idle else finding for finding in findings]


@remembered
async def _selected(view: ClusterView, service: Service) -> list[Pod]:
    selector = service["spec"].get("type") != "ExternalName" and service["spec"].get("selector")
    return list(filter(is_active, await view.selected(service, selector))) if selector else []


@remembered
async def _without_endpoints(view: ClusterView, service: Service) -> list[Finding]:
    spec = service["spec"]
    if spec.get("type") == "ExternalName":
        return [each.via(service, "is an alias that leads nowhere") for each in await _of_alias(view, service)]
    if not (selector := spec.get("selector")):
        return await _without_selector(view, service)
    if not (selected := await _selected(view, service)):
        return [each.via(service, "has no endpoints") for each in await _selects_nothing(view, service, selector)]
    if not (spec.get("publishNotReadyAddresses") or any(map(is_ready, selected))):
        return [each.via(service, "has no ready endpoints") for each in await pods.examine_all(view, selected)]
    blocked = []
    with suppress(MkubeError):
        blocked = [pod for pod in selected if await policies.why_blocked(view, pod)]
    return [each.via(service, "has endpoints that get no traffic") for each in await pods.examine_all(view, blocked)]


@remembered
async def _of_port(view: ClusterView, service: Service, port: ServicePort, policies_apply: bool) -> list[Finding]:
    if not (selected := await _selected(view, service)):
        return []
    finding = await _wrong_port(view, service, port, selected)
    with suppress(MkubeError):
        finding = finding or (await policies.why_closed(view, port, selected) if policies_apply else None)
    return [finding.via(service, f"leads nowhere on port {port['port']}")] if finding else []


async def _of_alias(view: ClusterView, service: Service) -> list[Finding]:
    """Only the name of another Service can be judged from the API."""
    if found := re.fullmatch(rf"([-\w]+)\.([-\w]+)\.svc\.{DOMAIN}\.?", service["spec"].get("externalName", "")):
        with suppress(MkubeError):
            if (target := await view.get(SERVICES, key := Key(found[2], found[1]))) is None:
                hint = did_you_mean(key.name, await view.in_namespace(key.namespace, SERVICES))
                return [Finding(f"the Service {key} does not exist", f"create it, or correct externalName{hint}")]
            if target["spec"].get("type") != "ExternalName":  # Aliases may form a loop.
                return await _without_endpoints(view, target)
    return []


async def _without_selector(view: ClusterView, service: Service) -> list[Finding]:
    namespace, name = key_of(service)
    slices = await view.where(ENDPOINT_SLICES, by_label, (namespace, SERVICE_NAME_LABEL, name), namespace)
    endpoints = [endpoint for each in slices for endpoint in each.get("endpoints") or ()]
    is_served = any(endpoint.get("conditions", {}).get("ready", True) for endpoint in endpoints)
    if (namespace, name) == ("default", "kubernetes") or is_served:
        return []
    finding = Finding("it has no selector, and no EndpointSlice was made for it", "set spec.selector", origin=name)
    if endpoints:
        finding = Finding("no endpoint in its EndpointSlices is ready", "repair what writes them", origin=name)
    return [finding.via(service, "has no endpoints")]


async def _selects_nothing(view: ClusterView, service: Service, selector: Mapping[str, str]) -> list[Finding]:
    for resource in SERVING:
        for workload in await view.in_namespace_of(service, resource):
            if selector.items() <= workload["spec"]["template"].get("metadata", {}).get("labels", {}).items():
                return await workloads.examine(view, workload)
    wanted = str(from_labels(selector))

    def similarity(pod: Pod) -> float:
        own = {key: value for key, value in labels_of(pod).items() if key in selector}
        return SequenceMatcher(None, wanted, str(from_labels(own or labels_of(pod)))).ratio()

    candidates = list(islice(filter(is_active, await view.in_namespace_of(service, PODS)), PODS_COMPARED))
    evidence = []
    if (nearest := max(candidates, key=similarity, default=None)) and similarity(nearest) > 0.6:
        evidence.append(f"the nearest is pod/{key_of(nearest).name}, with {from_labels(labels_of(nearest))}")
    fix = "make spec.selector agree with the labels of the pods, which must be in the same namespace"
    return [Finding(f"its selector {wanted} matches no pod", fix, tuple(evidence))]


async def _without_address(view: ClusterView, service: Service) -> Finding:
    if balancer := service["spec"].get("loadBalancerClass"):
        return Finding(f'no controller of the loadBalancerClass "{balancer}" has taken it', "run one, or drop that")
    if message := await view.message(service):
        return Finding(message, "choose another port, or free that one")
    return Finding("no load balancer has taken it", "run one, or use type NodePort", benign=is_new(service))


async def _wrong_port(
    view: ClusterView, service: Service, port: ServicePort, selected: Sequence[Pod]
) -> Finding | None:
    target, protocol = port.get("targetPort", port["port"]), port.get("protocol", "TCP")
    declared = {number: name for pod in selected for number, name in _declared(pod, protocol)}
    probed = {number for pod in selected for number in _probed(pod) if protocol == "TCP"}
    offered = _port_list(probed | declared.keys(), declared)
    targets = [(pod, number) for pod in selected if (number := find_port(pod["spec"], target, protocol))]
    if not targets:
        cause = f'its targetPort "{target}" is the name of no {protocol} port of its pods, which have: {offered}'
        return Finding(cause, "correct targetPort, or give the containerPort that name")
    pod, number = max(targets, key=lambda each: is_ready(each[0]))
    if number in probed or service["spec"].get("clusterIP") == "None":  # A headless one's clients choose their port.
        return None
    if protocol == "TCP" and is_ready(pod) and (listening := await view.listeners(pod)) is not None:
        return _not_listening(pod, number, listening, declared)
    # A program may listen on a port without declaring it, so only pods that declare some are checked against them.
    if number in declared or not all(any(c.get("ports") for c in containers_and_sidecars(p["spec"])) for p in selected):
        return None
    cause = f"its targetPort {target} is no {protocol} port of its pods, which have: {offered}"
    return Finding(cause, "set targetPort to the port that the program listens on, and declare it as a containerPort")


def _not_listening(pod: Pod, number: int, listening: Mapping[int, bool], names: Mapping[int, str]) -> Finding | None:
    if listening.get(number):
        return None
    if number in listening:
        return Finding(f"its pods listen on port {number} only at localhost", "have the program listen on 0.0.0.0")
    if not listening:
        name, containers = key_of(pod).name, pod["spec"]["containers"]
        declaring = (each for each in containers if any(p["containerPort"] == number for p in each.get("ports", ())))
        container = next(declaring, containers[0])["name"]
        return Finding(
            f"its pods' program has not begun to listen, on port {number} or any other",
            f"see in its log what it is doing; {command(f'logs {name} -c {container}', pod)} has all of it",
            benign=is_recent((condition_of(pod, "Ready") or {}).get("lastTransitionTime")),
            log=LogSource(key_of(pod), container, previous=False),
            origin=repr(labels_of(pod)),
        )
    return Finding(
        f"nothing listens on its targetPort {number}",
        "set targetPort to the port that the program listens on",
        (f"pod/{key_of(pod).name} listens on: {_port_list(listening, names)}",),
        origin=repr(labels_of(pod)),
    )


def _port_list(numbers: Iterable[int], names: Mapping[int, str]) -> str:
    return listed(f"{number} ({names[number]})" if names.get(number) else number for number in sorted(numbers))


def _declared(pod: Pod, protocol: str) -> Iterator[tuple[int, str]]:
    for container in containers_and_sidecars(pod["spec"]):
        for port in container.get("ports", ()):
            if port.get("protocol", "TCP") == protocol:
                yield port["containerPort"], port.get("name", "")


def _probed(pod: Pod) -> Iterator[int]:
    """If nothing answered on one of these, the pod itself would fail its probe."""
    for container in containers_and_sidecars(pod["spec"]):
        for probe in (container.get("readinessProbe", {}), container.get("livenessProbe", {})):
            action = probe.get("httpGet") or probe.get("tcpSocket") or probe.get("grpc")
            if action and (number := find_port(pod["spec"], action["port"])):
                yield number
