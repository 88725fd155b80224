"""Which listeners of a Gateway are served, and which routes attach to them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from minikube.api.gateways import GROUP, parent_key, referent
from minikube.api.meta import is_deleting, key_of, labels_of
from minikube.api.resource import Key, Object
from minikube.api.selectors import from_label_selector
from minikube.network.gateway_api import hostnames
from minikube.network.gateway_api.objects import GatewayObjects, Problem
from minikube.network.ingress.certificates import context_of

if TYPE_CHECKING:
    from minikube.api.types.core import Secret

PROTOCOLS = ("HTTP", "HTTPS")


@dataclass(frozen=True)
class GatewayListener:
    spec: Object
    refused: Problem | None
    conflict: Problem | None
    unresolved: Problem | None
    secrets: Sequence[Secret]  # Empty unless all of them can be used.

    @property
    def hostname(self) -> str:
        return str(self.spec.get("hostname", hostnames.ANY))

    @property
    def is_https(self) -> bool:
        return bool(self.spec["protocol"] == "HTTPS")

    @property
    def is_served(self) -> bool:
        return not self.refused and takes_http_routes(self.spec) and (bool(self.secrets) or not self.is_https)


def class_problem(gateway_class: Object) -> Problem | None:
    if "parametersRef" in gateway_class["spec"]:
        name = key_of(gateway_class).name
        return Problem("InvalidParameters", f"mkube takes no parameters; remove parametersRef from the class {name}")
    return None


def gateway_problem(gateway: Object, objects: GatewayObjects) -> Problem | None:
    """Why none of it is served, whatever its listeners are."""
    spec = gateway["spec"]
    if "parametersRef" in spec.get("infrastructure", {}):
        return Problem("InvalidParameters", "mkube takes no parameters; remove infrastructure.parametersRef")
    if any(each.get("value") or each.get("type", "IPAddress") != "IPAddress" for each in spec.get("addresses", ())):
        return Problem("UnsupportedAddress", "mkube chooses a Gateway's address itself; remove spec.addresses")
    gateway_class = objects.class_of(gateway)
    return class_problem(gateway_class) if gateway_class else None


def listeners_of(gateway: Object, objects: GatewayObjects) -> list[GatewayListener]:
    listeners = []
    for spec in gateway["spec"]["listeners"]:
        conflict = _conflict(spec, gateway)
        secrets = _secrets(spec, gateway, objects) if spec["protocol"] == "HTTPS" else []
        unresolved, usable = (secrets, []) if isinstance(secrets, Problem) else (_unknown_kinds(spec), secrets)
        listeners.append(GatewayListener(spec, _unsupported(spec, gateway) or conflict, conflict, unresolved, usable))
    return listeners


def open_ports(gateway: Object, objects: GatewayObjects) -> dict[int, list[GatewayListener]]:
    """A port stays open while a certificate is missing, so that the address does not move when it comes."""
    listeners = [] if is_deleting(gateway) or gateway_problem(gateway, objects) else listeners_of(gateway, objects)
    accepted = sorted({each.spec["port"] for each in listeners if not each.refused})
    return {port: [each for each in listeners if each.spec["port"] == port] for port in accepted}


def by_secret(gateway: Object) -> set[Key]:
    listeners = gateway["spec"]["listeners"]
    return {referent(each, gateway) for spec in listeners for each in spec.get("tls", {}).get("certificateRefs", ())}


def takes_http_routes(listener: Object) -> bool:
    kinds = listener.get("allowedRoutes", {}).get("kinds")
    return listener["protocol"] in PROTOCOLS and (not kinds or any(map(_is_http_route, kinds)))


def attachment(route: Object, reference: Object, gateway: Object, objects: GatewayObjects) -> list[str] | Problem:
    """The names of the listeners to which one parentRef attaches an HTTPRoute."""
    key, namespace = key_of(gateway), key_of(route).namespace
    listeners = [
        each
        for each in gateway["spec"]["listeners"]
        if reference.get("sectionName", each["name"]) == each["name"]
        and reference.get("port", each["port"]) == each["port"]
    ]
    if not listeners:
        return Problem("NoMatchingParent", f"the Gateway {key} has no listener with that sectionName and port")
    listeners = [each for each in listeners if takes_http_routes(each) and _allows(each, gateway, namespace, objects)]
    if not listeners:
        message = f"the allowedRoutes of the Gateway {key} admit no HTTPRoute from the namespace {namespace}"
        return Problem("NotAllowedByListeners", message)
    wanted = route["spec"].get("hostnames") or [hostnames.ANY]
    names = [
        each["name"]
        for each in listeners
        if any(hostnames.intersect(each.get("hostname", hostnames.ANY), host) for host in wanted)
    ]
    return names or Problem("NoMatchingListenerHostname", f"no listener of the Gateway {key} has one of its hostnames")


def attached_to(route: Object, gateway: Object, objects: GatewayObjects) -> set[str]:
    """The names of the listeners, by all of its parentRefs."""
    references = [each for each in route["spec"].get("parentRefs", ()) if parent_key(each, route) == key_of(gateway)]
    outcomes = (attachment(route, reference, gateway, objects) for reference in references)
    return {name for outcome in outcomes if not isinstance(outcome, Problem) for name in outcome}


def _allows(listener: Object, gateway: Object, namespace: str, objects: GatewayObjects) -> bool:
    allowed = listener.get("allowedRoutes", {}).get("namespaces", {})
    match allowed.get("from", "Same"):
        case "All":
            return True
        case "Same":
            return namespace == key_of(gateway).namespace
        case "Selector" if (found := objects.namespaces.get(Key("", namespace))) and _is_valid(allowed.get("selector")):
            return from_label_selector(allowed["selector"]).matches(labels_of(found))
    return False


def _is_valid(selector: Object | None) -> bool:
    """The CRD does not check it, and a misspelt operator must admit nobody."""
    takes_values = {"In": True, "NotIn": True, "Exists": False, "DoesNotExist": False}
    return selector is not None and all(
        takes_values.get(each["operator"]) == bool(each.get("values")) for each in selector.get("matchExpressions", ())
    )


def _is_http_route(kind: Object) -> bool:
    return (kind.get("group", GROUP), kind["kind"]) == (GROUP, "HTTPRoute")


def _unknown_kinds(listener: Object) -> Problem | None:
    others = [each["kind"] for each in listener.get("allowedRoutes", {}).get("kinds", ()) if not _is_http_route(each)]
    return Problem("InvalidRouteKinds", f"mkube serves only HTTPRoute, not {', '.join(others)}") if others else None


def _unsupported(listener: Object, gateway: Object) -> Problem | None:
    if listener["protocol"] not in PROTOCOLS:
        return Problem("UnsupportedProtocol", f"mkube serves HTTP and HTTPS, not {listener['protocol']}")
    if listener["protocol"] == "HTTP":
        return None
    tls, frontend = listener.get("tls", {}), gateway["spec"].get("tls", {}).get("frontend", {})
    per_port = (each["tls"] for each in frontend.get("perPort", ()) if each["port"] == listener["port"])
    if "validation" in next(per_port, frontend.get("default", {})):
        return Problem("UnsupportedValue", "mkube cannot validate clients' certificates, as spec.tls.frontend asks")
    if tls.get("mode", "Terminate") != "Terminate" or tls.get("options"):
        return Problem("UnsupportedValue", "mkube serves only the TLS mode Terminate, with no tls.options")
    return None


def _conflict(listener: Object, gateway: Object) -> Problem | None:
    for other in gateway["spec"]["listeners"] if listener["protocol"] in PROTOCOLS else ():
        if other is not listener and other["port"] == listener["port"] and other["protocol"] in PROTOCOLS:
            if other["protocol"] != listener["protocol"]:
                return Problem("ProtocolConflict", f"the listener {other['name']} uses the port for another protocol")
            if other.get("hostname") == listener.get("hostname"):
                return Problem("HostnameConflict", f"the listener {other['name']} has the same port and hostname")
    return None


def _secrets(listener: Object, gateway: Object, objects: GatewayObjects) -> list[Secret] | Problem:
    secrets = []
    for reference in listener.get("tls", {}).get("certificateRefs", ()):
        key = referent(reference, gateway)
        if (reference.get("group", ""), reference.get("kind", "Secret")) != ("", "Secret"):
            return Problem("InvalidCertificateRef", f"the certificateRef {key.name} must name a core Secret")
        if problem := objects.not_permitted(gateway, "Secret", key):
            return problem
        if (secret := objects.secrets.get(key)) is None:
            return Problem("InvalidCertificateRef", f"the Secret {key} does not exist")
        if context_of(secret) is None:
            return Problem("InvalidCertificateRef", f"the Secret {key} holds no matching tls.crt and tls.key")
        secrets.append(secret)
    return secrets or Problem("InvalidCertificateRef", "an HTTPS listener needs tls.certificateRefs")
