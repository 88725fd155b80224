"""The status that each object should have. Conditions and entries of other controllers are kept."""

from collections import Counter
from collections.abc import Iterable, Sequence

from minikube.api.gateways import CONTROLLER, GROUP, by_backend, by_parent, parent_key, service_key
from minikube.api.meta import is_true, key_of, with_condition
from minikube.api.resource import Object
from minikube.network.gateway_api import hostnames, listeners, rules
from minikube.network.gateway_api.listeners import GatewayListener
from minikube.network.gateway_api.objects import GatewayObjects, Problem, by_target
from minikube.network.services.catalog import cluster_ip

MAX_MESSAGE, MAX_ANCESTORS = 4096, 16
OVERLAPPING = "OverlappingTLSConfig"
FEATURES = (
    "Gateway",
    "GatewayAddressEmpty",
    "GatewayHTTPListenerIsolation",
    "GatewayHTTPSListenerDetectMisdirectedRequests",
    "GatewayInfrastructurePropagation",
    "GatewayPort8080",
    "HTTPRoute",
    "HTTPRoute303RedirectStatusCode",
    "HTTPRoute307RedirectStatusCode",
    "HTTPRoute308RedirectStatusCode",
    "HTTPRouteBackendProtocolWebSocket",
    "HTTPRouteBackendRequestHeaderModification",
    "HTTPRouteBackendTimeout",
    "HTTPRouteDestinationPortMatching",
    "HTTPRouteHostRewrite",
    "HTTPRouteMethodMatching",
    "HTTPRouteNamedRouteRule",
    "HTTPRouteParentRefPort",
    "HTTPRoutePathRedirect",
    "HTTPRoutePathRewrite",
    "HTTPRoutePortRedirect",
    "HTTPRouteQueryParamMatching",
    "HTTPRouteRequestTimeout",
    "HTTPRouteResponseHeaderModification",
    "HTTPRouteSchemeRedirect",
    "ReferenceGrant",
)


def of_class(gateway_class: Object, bundle_version: str) -> Object:
    message = f"mkube is written for the CRDs of v1.5, and these are of {bundle_version or 'no stated version'}"
    version = None if bundle_version.startswith("v1.") else Problem("UnsupportedVersion", message)
    conditions = [_holds("Accepted", listeners.class_problem(gateway_class)), _holds("SupportedVersion", version)]
    return {
        "conditions": _merged(gateway_class, gateway_class.get("status", {}), conditions),
        "supportedFeatures": [{"name": name} for name in FEATURES],
    }


def of_gateway(gateway: Object, objects: GatewayObjects) -> Object:
    before, found = gateway.get("status", {}), listeners.listeners_of(gateway, objects)
    refused = listeners.gateway_problem(gateway, objects)
    faults = "; ".join(
        f"listener {each.spec['name']}: {problem.message}"
        for each in found
        if (problem := each.refused or each.unresolved)
    )
    if refused or not any(each.refused for each in found):
        accepted = _holds("Accepted", refused)
    else:
        accepted = _condition("Accepted", not all(each.refused for each in found), "ListenersNotValid", faults)
    addresses = _addresses(gateway, objects)
    if refused or not any(each.is_served for each in found):
        unprogrammed: Problem | None = Problem("Invalid", refused.message if refused else faults)
    else:
        unprogrammed = addresses if isinstance(addresses, Problem) else None
    attached = Counter(
        name
        for route in objects.routes.index(by_parent)[key_of(gateway)]
        if _is_accepted(route)
        for name in listeners.attached_to(route, gateway, objects)
    )
    earlier = {each["name"]: each for each in before.get("listeners", ())}
    return {
        "addresses": None if isinstance(addresses, Problem) else [{"type": "IPAddress", "value": a} for a in addresses],
        "conditions": _merged(gateway, before, [accepted, _holds("Programmed", unprogrammed)]),
        "listeners": [
            {
                "name": (name := each.spec["name"]),
                "attachedRoutes": attached[name],
                "supportedKinds": [{"group": GROUP, "kind": "HTTPRoute"}] * listeners.takes_http_routes(each.spec),
                "conditions": _merged(gateway, earlier.get(name, {}), _of_listener(each, found, refused)),
            }
            for each in found
        ],
    }


def of_route(route: Object, objects: GatewayObjects) -> Object:
    """Of any kind."""
    references = route.get("spec", {}).get("parentRefs", ())
    ours = [(each, gateway) for each in references if (gateway := objects.our_gateway(parent_key(each, route)))]
    if route["kind"] != "HTTPRoute":
        problem = Problem("NotAllowedByListeners", f"mkube serves only HTTPRoute, not {route['kind']}")
        return _entries(route, "parents", "parentRef", [(each, [_holds("Accepted", problem)]) for each, _ in ours])
    refused, unresolved = (rules.refusal(route, objects), rules.unresolved(route, objects)) if ours else (None, None)
    entries = []
    for reference, gateway in ours:
        attachment = listeners.attachment(route, reference, gateway, objects)
        accepted = _holds("Accepted", attachment if isinstance(attachment, Problem) else refused)
        entries.append((reference, [accepted, _holds("ResolvedRefs", unresolved)]))
    return _entries(route, "parents", "parentRef", entries)


def of_tls_policy(policy: Object, objects: GatewayObjects) -> Object:
    routes = [route for service in by_target(policy) for route in objects.routes.index(by_backend)[service]]
    gateways = sorted({key for route in routes for key in by_parent(route) if objects.our_gateway(key)})
    refused = _holds("Accepted", Problem("Invalid", "mkube cannot enforce it, so its targets answer 500"))
    entries = [({"group": GROUP, "kind": "Gateway", **key._asdict()}, [refused]) for key in gateways[:MAX_ANCESTORS]]
    return _entries(policy, "ancestors", "ancestorRef", entries)


def of_listener_set(listener_set: Object, objects: GatewayObjects) -> Object:
    if not objects.our_gateway(parent_key(listener_set["spec"]["parentRef"], listener_set)):
        return {}
    problem = Problem("NotAllowed", "mkube does not support ListenerSets; add the listeners to the Gateway")
    conditions = [_holds("Accepted", problem), _holds("Programmed", problem)]
    return {"conditions": _merged(listener_set, listener_set.get("status", {}), conditions)}


def _of_listener(listener: GatewayListener, found: Sequence[GatewayListener], refused: Problem | None) -> list[Object]:
    cause = refused or (None if listener.is_served else listener.refused or listener.unresolved)
    conditions = [
        _holds("Accepted", listener.refused),
        _condition("Conflicted", bool(listener.conflict), *(listener.conflict or ("NoConflicts", ""))),
        _holds("ResolvedRefs", listener.unresolved),
        _holds("Programmed", Problem("Invalid", cause.message) if cause else None),
    ]
    for other in found if listener.is_https else ():
        is_beside = other is not listener and other.is_https and other.spec["port"] == listener.spec["port"]
        if is_beside and hostnames.intersect(other.hostname, listener.hostname):
            message = f"its hostname overlaps that of the listener {other.spec['name']}"
            return [*conditions, _condition(OVERLAPPING, True, "OverlappingHostnames", message)]
    return conditions


def _addresses(gateway: Object, objects: GatewayObjects) -> list[str] | Problem:
    """The machine's, and then the one for pods."""
    name = service_key(key_of(gateway))
    if (service := objects.service_of(gateway)) is None:
        if objects.services.get(name):
            return Problem("AddressNotAssigned", f"it needs the name of the Service {name}; rename one of them")
        return Problem("Pending", f"its Service {name} has not been made yet")
    if {port["port"] for port in service["spec"]["ports"]} < listeners.open_ports(gateway, objects).keys():
        return Problem("Pending", f"its Service {name} lacks a port yet")
    points = service.get("status", {}).get("loadBalancer", {}).get("ingress", ())
    if outside := [point["ip"] for point in points if "ip" in point]:
        return [*outside, *filter(None, [cluster_ip(service)])]
    return Problem("AddressNotAssigned", f"its Service {name} has no address; that Service's events say why")


def _is_accepted(route: Object) -> bool:
    parents = route.get("status", {}).get("parents", ())
    return any(each["controllerName"] == CONTROLLER and is_true({"status": each}, "Accepted") for each in parents)


def _entries(obj: Object, field: str, name: str, ours: Iterable[tuple[Object, Sequence[Object]]]) -> Object:
    """A list that controllers share, with ours in their places. Each of `ours` is a reference and its conditions."""
    before, entries, new = obj.get("status", {}).get(field, []), [], list(ours)

    def entry(reference: Object, conditions: Sequence[Object], old: Object) -> Object:
        return {name: reference, "controllerName": CONTROLLER, "conditions": _merged(obj, old, conditions)}

    for old in before:
        if old["controllerName"] != CONTROLLER:
            entries.append(old)
        elif same := next((each for each in new if each[0] == old[name]), None):
            new.remove(same)
            entries.append(entry(*same, old))
    entries += [entry(*each, {}) for each in new]
    return {field: entries} if entries or before else {}


def _holds(type_: str, problem: Problem | None) -> Object:
    return _condition(type_, problem is None, *(problem or (type_, "")))


def _condition(type_: str, holds: bool, reason: str, message: str) -> Object:
    return {"type": type_, "status": str(holds), "reason": reason, "message": message[:MAX_MESSAGE]}


def _merged(obj: Object, before: Object, conditions: Sequence[Object]) -> list[Object]:
    overlaps = any(each["type"] == OVERLAPPING for each in conditions)  # That one is present only while it is true.
    merged = [each for each in before.get("conditions", ()) if overlaps or each["type"] != OVERLAPPING]
    for condition in conditions:
        merged = with_condition(merged, {**condition, "observedGeneration": obj["metadata"]["generation"]})
    return merged
