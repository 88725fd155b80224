"""Why a Gateway or a route does not serve. Its controller's conditions say most of it, whichever controller that is."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from minikube.api.errors import Forbidden
from minikube.api.gateways import CLASSES, GATEWAYS, GROUP, by_backend, by_parent, service_key
from minikube.api.meta import condition_of, is_true, key_of
from minikube.api.resource import Object, Resource
from minikube.api.resources import SERVICES
from minikube.client.protocol import get_if_present
from minikube.diagnose import services
from minikube.diagnose.finding import Finding, did_you_mean, listed
from minikube.diagnose.view import ClusterView, is_new

FIXES = {
    "AddressNotAssigned": "free the listener's port, or choose another; below 1024 it needs root",
    "BackendNotFound": "create the Service, or correct the backendRef",
    "InvalidCertificateRef": "create the Secret, of type kubernetes.io/tls, or correct the certificateRef",
    "NoMatchingListenerHostname": "correct the route's hostnames or the listener's",
    "NoMatchingParent": "correct the parentRef",
    "NotAllowedByListeners": "widen the listener's allowedRoutes, or attach the route to another Gateway",
    "RefNotPermitted": "create that ReferenceGrant",
}
OTHER_FIX = "correct or remove that, or use a GatewayClass whose controller supports it"


def examiner(resource: Resource[Any]) -> Callable[[ClusterView, Object], Awaitable[list[Finding]]] | None:
    if resource.group == GROUP and resource.kind.endswith("Route"):
        return _route
    return _gateway if resource.name == GATEWAYS.name else None


async def _gateway(view: ClusterView, gateway: Object) -> list[Finding]:
    try:
        classes = {key_of(each).name: each["spec"]["controllerName"] for each in await view.all(CLASSES)}
    except Forbidden:  # A user may be allowed only a namespace.
        classes = {}
    if classes and (name := gateway["spec"]["gatewayClassName"]) not in classes:
        fix = f"set gatewayClassName to one of: {listed(classes)}"
        return [Finding(f'the GatewayClass "{name}" does not exist', fix).via(gateway, "has no controller")]
    status = gateway.get("status", {})
    findings = [
        finding.via(gateway, f"cannot serve its listener {listener['name']}")
        for listener in status.get("listeners", ())
        for finding in _failing(listener, "Accepted", "ResolvedRefs")
    ]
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
    findings = []
    for key in sorted(by_parent(route)):
        try:
            gateway = await get_if_present(view.client, GATEWAYS, key)
        except Forbidden:  # It is often in a namespace that the route's author may not read.
            continue
        if gateway is None:
            hint = did_you_mean(key.name, await view.in_namespace_of(route, GATEWAYS))
            finding = Finding(f"the Gateway {key} does not exist", f"create it, or correct the parentRef{hint}")
            findings.append(finding.via(route, "is not attached"))
        elif not is_true(gateway, "Programmed"):
            findings += [each.via(route, "is not served") for each in await _gateway(view, gateway)]
    for parent in route.get("status", {}).get("parents", ()):
        refused = [each.via(route, "is not accepted") for each in _failing(parent, "Accepted")]
        findings += refused or [each.via(route, "answers 500") for each in _failing(parent, "ResolvedRefs")]
    for key in sorted(by_backend(route)):
        if key.namespace == key_of(route).namespace and (service := await view.named(SERVICES, key.name, route)):
            findings += [each.via(route, "answers 503") for each in await services.examine(view, service)]
    return findings


def _failing(status: Object, *types: str) -> list[Finding]:
    """The first of those conditions that is false, if any is."""
    for type_ in types:
        if (condition := condition_of({"status": status}, type_)) and condition["status"] == "False":
            reason = condition["reason"]
            waiting = reason in ("Pending", "AddressNotAssigned")
            return [Finding(condition.get("message") or reason, FIXES.get(reason, OTHER_FIX), benign=waiting)]
    return []
