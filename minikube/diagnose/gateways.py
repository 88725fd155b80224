"""Why a Gateway or a route does not serve. Its controller's conditions say most of it, whichever controller that is."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from minikube.api.errors import MkubeError
from minikube.api.gateways import CLASSES, CONTROLLER, GATEWAYS, GROUP, backend_key, by_parent, parent_key, service_key
from minikube.api.meta import condition_of, is_true, key_of
from minikube.api.resource import Key, Object, Resource
from minikube.api.resources import SERVICES
from minikube.diagnose import services
from minikube.diagnose.finding import Finding, did_you_mean, listed
from minikube.diagnose.reachability import INGRESS
from minikube.diagnose.view import ClusterView, is_new

FIXES = {
    "AddressNotAssigned": "free the listener's port, or choose another; below 1024 it needs root",
    "BackendNotFound": "correct the backendRef's name or port, or create that Service",
    "InvalidCertificateRef": "create the Secret, of type kubernetes.io/tls, or correct the certificateRef",
    "NoMatchingListenerHostname": "correct the route's hostnames or the listener's",
    "NoMatchingParent": "correct the parentRef",
    "NotAllowedByListeners": "widen the listener's allowedRoutes, or attach the route to another Gateway",
    "RefNotPermitted": "create that ReferenceGrant",
}
OTHER_FIX = "correct or remove that, or use a GatewayClass whose controller supports it"


def examiner(resource: Resource[Any]) -> Callable[[ClusterView, Object], Awaitable[list[Finding]]] | None:
    if resource.group != GROUP:
        return None
    by_kind = {"Gateway": _gateway, "GatewayClass": _accepted, "ListenerSet": _accepted, "BackendTLSPolicy": _policy}
    return _route if resource.kind.endswith("Route") else by_kind.get(resource.kind)


async def _gateway(view: ClusterView, gateway: Object) -> list[Finding]:
    classes = []
    with suppress(MkubeError):  # A user may be allowed only a namespace.
        classes = [key_of(each).name for each in await view.all(CLASSES)]
    if classes and (name := gateway["spec"]["gatewayClassName"]) not in classes:
        fix = f"set gatewayClassName to one of: {listed(classes)}"
        return [Finding(f'the GatewayClass "{name}" does not exist', fix).via(gateway, "has no controller")]
    status = gateway.get("status", {})
    findings = [finding for listener in status.get("listeners", ()) for finding in _of_listener(gateway, listener)]
    if findings:
        return findings
    if (condition_of(gateway, "Accepted") or {}).get("status", "Unknown") == "Unknown":
        fix = "start the controller of its class, or use the class mkube"
        return [Finding("no controller has taken it", fix, benign=is_new(gateway)).via(gateway, "has no address")]
    service = await view.named(SERVICES, service_key(key_of(gateway)).name, gateway)
    evidence = tuple(filter(None, [await view.message(service or gateway)]))
    is_starting = is_new(gateway) and not evidence
    return [
        replace(each, evidence=evidence, benign=each.benign and is_starting).via(gateway, "is not programmed")
        for each in _failing(status, "Accepted", "Programmed")
    ]


async def _route(view: ClusterView, route: Object) -> list[Finding]:
    findings, parents = [], route.get("status", {}).get("parents", ())
    spec, protocol = route.get("spec", {}), "UDP" if route["kind"] == "UDPRoute" else "TCP"
    if not (spec.get("parentRefs") or parents):
        return [Finding("it has no parentRefs", "name its Gateway there").via(route, "is not attached")]
    for key in sorted(by_parent(route)):
        with suppress(MkubeError):  # It is often in a namespace that the route's author may not read.
            findings += await _parent(view, route, key)
    for parent in parents:
        refused = [each.via(route, "is not accepted") for each in _failing(parent, "Accepted")]
        findings += refused or [each.via(route, "answers 500") for each in _failing(parent, "ResolvedRefs")]
    proxy = INGRESS if any(parent.get("controllerName") == CONTROLLER for parent in parents) else None
    for backend, port in _backends(route):
        with suppress(MkubeError):
            if service := await view.get(SERVICES, backend):
                causes = await services.why_unusable(view, service, port, proxy, protocol=protocol)
                # The route's own condition has already told of a port that the Service lacks.
                findings += [each.via(route, "answers 503") for each in causes if each.chain or not findings]
    if not all(map(_can_answer, spec.get("rules", ()))):
        fix = "give the rule a backendRef with a weight above 0, or a redirect"
        findings.append(Finding("one of its rules has no backend", fix).via(route, "answers 500"))
    return findings


def service_keys(route: Object) -> set[Key]:
    return {key for key, _ in _backends(route)}


def _backends(route: Object) -> Iterator[tuple[Key, int]]:
    """Each Service that gets a share, with its port."""
    for rule in route.get("spec", {}).get("rules", ()):
        for reference in rule.get("backendRefs", ()):
            if reference.get("weight") != 0 and (key := backend_key(reference, route)):
                yield key, reference.get("port", 0)


def _can_answer(rule: Object) -> bool:
    by_itself = any(each["type"] in ("RequestRedirect", "ExtensionRef") for each in rule.get("filters", ()))
    return by_itself or any(each.get("weight") != 0 for each in rule.get("backendRefs", ()))


async def _parent(view: ClusterView, route: Object, key: Key) -> list[Finding]:
    if (gateway := await view.get(GATEWAYS, key)) is None:
        hint = did_you_mean(key.name, await view.in_namespace(key.namespace, GATEWAYS))
        if namesakes := await view.where(GATEWAYS, _by_name, key.name, namespace=""):
            hint += f"; there is one in {listed(key_of(each).namespace for each in namesakes)}, so give that namespace"
        finding = Finding(f"the Gateway {key} does not exist", f"create it, or correct the parentRef{hint}")
        return [finding.via(route, "is not attached")]
    if not is_true(gateway, "Programmed"):
        return [each.via(route, "is not served") for each in await _gateway(view, gateway)]
    sections = {each.get("sectionName") for each in route["spec"]["parentRefs"] if parent_key(each, route) == key}
    listeners = gateway.get("status", {}).get("listeners", ())
    own = [each for each in listeners if None in sections or each["name"] in sections]
    if own and all(broken := [_of_listener(gateway, each) for each in own]):
        return [each.via(route, "is not served") for each in broken[0]]
    if not any(parent_key(each["parentRef"], route) == key for each in route.get("status", {}).get("parents", ())):
        finding = Finding(f"the controller of the Gateway {key} has not taken it", "see its log", benign=is_new(route))
        return [finding.via(route, "is not attached")]
    return []


def _by_name(obj: Object) -> tuple[str]:
    return (key_of(obj).name,)


def _of_listener(gateway: Object, listener: Object) -> list[Finding]:
    state = f"cannot serve its listener {listener['name']}"
    return [finding.via(gateway, state) for finding in _failing(listener, "Accepted", "ResolvedRefs")]


async def _accepted(_view: ClusterView, obj: Object) -> list[Finding]:
    return [each.via(obj, "is not accepted") for each in _failing(obj.get("status", {}), "Accepted")]


async def _policy(_view: ClusterView, policy: Object) -> list[Finding]:
    ancestors = policy.get("status", {}).get("ancestors", ())
    return [each.via(policy, "is not accepted") for ancestor in ancestors for each in _failing(ancestor, "Accepted")]


def _failing(status: Object, *types: str) -> list[Finding]:
    """The first of those conditions that is false, if any is."""
    for type_ in types:
        if (condition := condition_of({"status": status}, type_)) and condition["status"] == "False":
            reason = condition["reason"]
            waiting = reason in ("Pending", "AddressNotAssigned")
            return [Finding(condition.get("message") or reason, FIXES.get(reason, OTHER_FIX), benign=waiting)]
    return []
