"""Translates an HTTPRoute to the proxy's routing model.

A route that asks for something unsupported is refused whole, and its matches answer 500. Were they left out, their
requests would reach a broader route, past a filter that may have been there to stop them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from minikube.api.gateways import backend_key
from minikube.api.meta import key_of
from minikube.api.resource import Object
from minikube.network.gateway_api.objects import GatewayObjects, Problem
from minikube.network.ingress import filters, paths
from minikube.network.ingress.endpoints import tcp_port
from minikube.network.ingress.model import BackendRef, Filter, HttpRoute, RequestMatch, ValueMatch, WeightedBackend
from minikube.network.patterns import Pattern

RULE_FIELDS = {"name", "matches", "filters", "backendRefs", "timeouts"}
PATH_TYPES = ("Exact", "RegularExpression", "PathPrefix")  # In order of precedence.
REDIRECT_CODES = (301, 302, 303, 307, 308)
OTHER_PROTOCOLS = {"kubernetes.io/h2c", "kubernetes.io/wss", "h2c", "http2", "grpc", "https", "wss", "tls"}
UNIT_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


class RankedRoute(NamedTuple):
    rank: tuple[Any, ...]  # The lowest has precedence.
    route: HttpRoute


def refusal(route: Object, objects: GatewayObjects) -> Problem | None:
    try:
        list(_translate(route, objects, listener_port=0))
    except ValueError as error:
        return Problem("UnsupportedValue", str(error))
    return None


def unresolved(route: Object, objects: GatewayObjects) -> Problem | None:
    """The first reference that leads nowhere."""
    for rule in _rules(route):
        references = rule.get("backendRefs", ())
        for reference in references:
            if isinstance(found := _resolve(reference, route, objects), Problem):
                return found
        if any(each["type"] == "ExtensionRef" for holder in (rule, *references) for each in holder.get("filters", ())):
            return Problem("InvalidKind", "mkube knows no kind that an ExtensionRef could name")
    return None


def backends_of(route: Object) -> set[BackendRef]:
    """Those that take a share of its requests."""
    references = [each for rule in _rules(route) for each in rule.get("backendRefs", ()) if each.get("weight", 1)]
    return {BackendRef(key, each.get("port", 0)) for each in references if (key := backend_key(each, route))}


def ranked_routes(route: Object, objects: GatewayObjects, listener_port: int) -> list[RankedRoute]:
    """One for each match."""
    age = route["metadata"]["creationTimestamp"], str(key_of(route))
    try:
        translated, is_refused = list(_translate(route, objects, listener_port)), False
    except ValueError as error:
        translated, is_refused = list(_refused(route, error)), True
    return [RankedRoute((*_precedence(each), is_refused, age, index), each) for index, each in enumerate(translated)]


def _precedence(route: HttpRoute) -> tuple[int, ...]:
    match = route.matches[0]
    path = match.path
    kind = PATH_TYPES.index("Exact" if path.exact else "RegularExpression" if path.pattern else "PathPrefix")
    return kind, -len(path.path.rstrip("/")), not match.method, -len(match.headers), -len(match.query)


def _rules(route: Object) -> Sequence[Object]:
    return route["spec"].get("rules") or [{}]


def _translate(route: Object, objects: GatewayObjects, listener_port: int) -> Iterator[HttpRoute]:
    """Raises ValueError."""
    for index, rule in enumerate(_rules(route)):
        try:
            if unknown := rule.keys() - RULE_FIELDS:
                raise ValueError(f"mkube does not support {min(unknown)}")
            matches = [_match(each) for each in rule.get("matches") or [{}]]
            backends = [_backend(each, route, objects, matches, listener_port) for each in rule.get("backendRefs", ())]
            shared = HttpRoute(
                (), [each for each in backends if each.weight > 0], _filters(rule, matches, listener_port)
            )
            if limits := [_seconds(text) for text in rule.get("timeouts", {}).values()]:
                # Nothing is retried once it was answered, so both limits cover the same exchange.
                shared = replace(shared, timeout_seconds=0, deadline_seconds=min(filter(None, limits), default=0))
        except ValueError as error:
            raise ValueError(f"spec.rules[{index}]: {error}") from None
        yield from (replace(shared, matches=[match]) for match in matches)


def _refused(route: Object, error: ValueError) -> Iterator[HttpRoute]:
    answer = filters.Refusal(500, f"the HTTPRoute {key_of(route)} is not accepted: {error}")
    for rule in _rules(route):
        for match in rule.get("matches") or [{}]:
            with suppress(ValueError):  # An invalid match matches nothing.
                yield HttpRoute([_match(match)], filters=[answer])


def _match(match: Object) -> RequestMatch:
    kind, value = match.get("path", {}).get("type", "PathPrefix"), match.get("path", {}).get("value", "/")
    _require(kind, PATH_TYPES, "the path type")
    if kind == "RegularExpression":
        path = paths.PathMatch(value, pattern=_whole(value))
    else:
        path = paths.PathMatch(paths.normalised(value), exact=kind == "Exact")
    headers = _value_matches({**each, "name": each["name"].lower()} for each in match.get("headers", ()))
    return RequestMatch(path, match.get("method", "").encode(), headers, _value_matches(match.get("queryParams", ())))


def _value_matches(entries: Iterable[Object]) -> list[ValueMatch]:
    """Of several with one name, the first counts."""
    found: dict[str, ValueMatch] = {}
    for entry in entries:
        _require(kind := entry.get("type", "Exact"), ("Exact", "RegularExpression"), "the match type")
        pattern = None if kind == "Exact" else _whole(entry["value"])
        found.setdefault(entry["name"], ValueMatch(entry["name"].encode(), entry["value"].encode(), pattern))
    return list(found.values())


def _whole(expression: str) -> Pattern:
    Pattern(expression)  # By itself too, or `a)|(b` would escape the anchors.
    return Pattern(rf"\A(?:{expression})\Z", ignore_case=False)


def _backend(
    reference: Object, route: Object, objects: GatewayObjects, matches: Sequence[RequestMatch], listener_port: int
) -> WeightedBackend:
    weight, own_filters = reference.get("weight", 1), _filters(reference, matches, listener_port)
    if isinstance(found := _resolve(reference, route, objects), Problem):
        return WeightedBackend(None, weight, [filters.Refusal(500, found.message)])
    return WeightedBackend(found, weight, own_filters)


def _resolve(reference: Object, route: Object, objects: GatewayObjects) -> BackendRef | Problem:
    if (key := backend_key(reference, route)) is None:
        return Problem("InvalidKind", f"the backend {reference['name']} must be a core Service")
    if problem := objects.not_permitted(route, "Service", key):
        return problem
    if (service := objects.services.get(key)) is None:
        return Problem("BackendNotFound", f"the Service {key} does not exist")
    if service["spec"].get("type") == "ExternalName":  # The specification advises against it: CVE-2021-25740.
        return Problem("InvalidKind", f"the Service {key} is an ExternalName; name one with endpoints")
    if (port := tcp_port(service, reference.get("port", 0))) is None:
        return Problem("BackendNotFound", f"the Service {key} has no TCP port {reference.get('port')}")
    if (protocol := port.get("appProtocol", "")).lower() in OTHER_PROTOCOLS:
        return Problem("UnsupportedProtocol", f"the Service {key} speaks {protocol}, and a Gateway sends HTTP/1.1")
    if policy := objects.tls_policy_of(key, port.get("name", "")):
        return Problem("UnsupportedProtocol", f"mkube cannot enforce the BackendTLSPolicy {key_of(policy)}")
    return BackendRef(key, port["port"])


def _filters(holder: Object, matches: Sequence[RequestMatch], listener_port: int) -> list[Filter]:
    """Of a rule or a backend. A redirect comes last, since it answers."""
    found: list[Filter] = []
    for entry in sorted(holder.get("filters", ()), key=lambda each: each["type"] == "RequestRedirect"):
        match entry:
            case {"type": "RequestHeaderModifier", "requestHeaderModifier": settings}:
                found.append(filters.RequestHeaderModifier(_header_changes(settings)))
            case {"type": "ResponseHeaderModifier", "responseHeaderModifier": settings}:
                found.append(filters.ResponseHeaderModifier(_header_changes(settings)))
            case {"type": "RequestRedirect", "requestRedirect": settings}:
                found.append(_redirect(settings, matches, listener_port))
            case {"type": "URLRewrite", "urlRewrite": settings}:
                if host := settings.get("hostname"):
                    found.append(filters.RequestHeaderModifier(filters.HeaderChanges(replace=[("Host", host)])))
                if path := settings.get("path"):
                    found.append(_path_rewrite(path, matches))
            case _:
                raise ValueError(f"mkube does not support the filter {entry['type']}")
    return found


def _header_changes(settings: Object) -> filters.HeaderChanges:
    def pairs(field: str) -> list[tuple[str, str]]:
        return [(each["name"], each["value"]) for each in settings.get(field, ())]

    return filters.HeaderChanges(pairs("set"), pairs("add"), settings.get("remove", ()))


def _redirect(settings: Object, matches: Sequence[RequestMatch], listener_port: int) -> filters.Redirect:
    _require(status := settings.get("statusCode", 302), REDIRECT_CODES, "the status code")
    _require(scheme := settings.get("scheme", ""), ("", *filters.DEFAULT_PORTS), "the scheme")
    port = settings.get("port") or filters.DEFAULT_PORTS.get(scheme, listener_port)
    path = _path_rewrite(settings["path"], matches) if "path" in settings else None
    return filters.Redirect(status, port, scheme, settings.get("hostname", ""), path)


def _path_rewrite(modifier: Object, matches: Sequence[RequestMatch]) -> filters.PathRewrite:
    _require(modifier["type"], ("ReplaceFullPath", "ReplacePrefixMatch"), "the path modifier")
    if modifier["type"] == "ReplaceFullPath":
        return filters.PathRewrite(modifier.get("replaceFullPath", ""))
    if any(match.path.exact or match.path.pattern for match in matches):
        raise ValueError("ReplacePrefixMatch needs a match of the type PathPrefix")
    return filters.PathRewrite(modifier.get("replacePrefixMatch", ""), prefix_only=True)


def _seconds(duration: str) -> float:
    if not re.fullmatch("([0-9]{1,5}(h|m|s|ms)){1,4}", duration):
        raise ValueError(f"the timeout {duration!r} is not a duration such as 1m30s")
    return sum(int(count) * UNIT_SECONDS[unit] for count, unit in re.findall("([0-9]+)(ms|h|m|s)", duration))


def _require(value: object, supported: Sequence[object], what: str) -> None:
    if value not in supported:
        raise ValueError(f"mkube does not support {what} {value}")
