"""The routes of a host, made from its Ingresses. The router knows routes only, and no annotation."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from minikube.api.ingresses import ANY_HOST, by_host, is_canary, is_true, oldest_first, settings_of, unenforced
from minikube.api.resource import Key
from minikube.network.ingress.canaries import CanaryRule
from minikube.network.ingress.cors import Cors
from minikube.network.ingress.filters import RegexRewrite
from minikube.network.ingress.guards import closed_by, guard_of
from minikube.network.ingress.model import (
    DEFAULT_TIMEOUT_SECONDS,
    BackendRef,
    Canary,
    Guard,
    HttpRoute,
    RequestMatch,
    WeightedBackend,
)
from minikube.network.ingress.paths import PathMatch
from minikube.network.patterns import Pattern

if TYPE_CHECKING:
    from minikube.api.types.networking import HTTPIngressPath, Ingress, IngressBackend

SIZE_UNITS = {"k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


def secrets_by_host(ingress: Ingress) -> dict[str, str]:
    """A TLS entry that names no hosts covers those of the rules. A canary's entries do not count."""
    entries = () if is_canary(ingress) else [tls for tls in ingress["spec"].get("tls", ()) if tls.get("secretName")]
    return {host: tls["secretName"] for tls in reversed(entries) for host in tls.get("hosts") or by_host(ingress)}


def host_patterns(host: str) -> tuple[str, str, str]:
    """What a rule may say to match this host, best first. A wildcard stands for one label."""
    return host, f"*.{host.partition('.')[2]}", ANY_HOST


def routes_for(host: str, ingresses: Collection[Ingress]) -> list[HttpRoute]:
    """In the order to try them: longest first, exact before prefix, guarded before open, defaults last."""
    mains = oldest_first(ingress for ingress in ingresses if not is_canary(ingress))
    has_tls = any(ingress["spec"].get("tls") for ingress in mains)
    has_regex = any(_uses_regex(settings_of(ingress)) for ingress in mains)
    by_path: dict[tuple[str, str], HttpRoute] = {}  # Of two Ingresses with the same path, the older has it.
    for ingress in mains:
        guard = guard_of(ingress, has_tls=has_tls)
        for identity, backend in _backends(ingress, host):
            if identity not in by_path and (route := _route(ingress, *identity, guard, host_has_regex=has_regex)):
                by_path[identity] = replace(route, backends=[WeightedBackend(backend)])
    for ingress in oldest_first(filter(is_canary, ingresses)):
        with suppress(ValueError):  # The status controller reports it.
            rule, guard = CanaryRule(settings_of(ingress)), guard_of(ingress, has_tls=has_tls)
            for identity, backend in _backends(ingress, host):
                if (main := by_path.get(identity)) and not main.canary:
                    by_path[identity] = replace(
                        main, canary=Canary(rule, backend, guard, _uses_tls(settings_of(ingress)))
                    )
    routes = sorted(by_path.values(), key=_rank)
    for ingress in oldest_first(ingresses):
        if cause := next((each for each in unenforced(ingress) if each.whole_host), None):
            closed = closed_by(ingress, cause)
            return [replace(route, guard=closed) for route in (*routes, HttpRoute([RequestMatch(PathMatch("/"))]))]
    return routes


def paths_of(ingress: Ingress, host: str | None = None) -> Iterator[HTTPIngressPath]:
    for rule in ingress["spec"].get("rules", ()):
        if host in (None, rule.get("host", ANY_HOST)):
            yield from rule.get("http", {}).get("paths") or ()


def path_match(path: str, path_type: str, settings: Mapping[str, str]) -> PathMatch:
    """Raises ValueError. As with ingress-nginx, a rewrite makes the path a regular expression."""
    exact = path_type == "Exact"
    return PathMatch(path, exact, Pattern(f"^(?:{path})") if path and not exact and _uses_regex(settings) else None)


def backend_of(ingress: Ingress, backend: IngressBackend) -> BackendRef | None:
    if (service := backend.get("service")) is None:
        return None
    port = service.get("port", {})
    return BackendRef(Key(ingress["metadata"]["namespace"], service["name"]), port.get("name") or port.get("number", 0))


def _backends(ingress: Ingress, host: str) -> Iterator[tuple[tuple[str, str], BackendRef | None]]:
    """By path and path type, which are empty for the default backend."""
    for path in paths_of(ingress, host):
        yield (path.get("path") or "/", path["pathType"]), backend_of(ingress, path["backend"])
    if backend := ingress["spec"].get("defaultBackend"):
        yield ("", ""), backend_of(ingress, backend)


def _route(
    ingress: Ingress, path: str, path_type: str, guard: Guard | None, *, host_has_regex: bool
) -> HttpRoute | None:
    settings = settings_of(ingress)
    try:
        matches = [path_match(path, path_type, settings)]
    except ValueError:
        # The status controller reports it. What a guarded path would match is unknown, so nothing may get past it.
        everything = PathMatch(path, pattern=Pattern(""))
        closed = closed_by(ingress, f"its guarded path {path!r} is invalid")
        return HttpRoute([RequestMatch(everything)], guard=closed) if guard else None
    if guard and path and (host_has_regex or path_type == "ImplementationSpecific"):
        # ingress-nginx matches these more widely than mkube does, and a guard must cover no less than it would there.
        for text in (re.escape(path), path) if host_has_regex else (re.escape(path),):
            with suppress(ValueError):
                matches.append(PathMatch(path, pattern=Pattern(f"^(?:{text})", ignore_case=host_has_regex)))
    target, size = settings.get("rewrite-target", ""), settings.get("proxy-body-size", "0").lower()
    return HttpRoute(
        [RequestMatch(match) for match in matches],
        guard=guard,
        cors=Cors(settings) if is_true(settings, "enable-cors") else None,
        tls=_uses_tls(settings),
        filters=[RegexRewrite(target)] if path and target not in ("", path) else [],
        timeout_seconds=int(settings.get("proxy-read-timeout", DEFAULT_TIMEOUT_SECONDS)),
        max_body_bytes=int(size.rstrip("bkmg")) * SIZE_UNITS.get(size[-1], 1),
    )


def _uses_regex(settings: Mapping[str, str]) -> bool:
    return bool(settings.get("rewrite-target")) or is_true(settings, "use-regex")


def _uses_tls(settings: Mapping[str, str]) -> bool:
    return settings.get("backend-protocol", "").upper() == "HTTPS"


def _rank(route: HttpRoute) -> tuple[int, ...]:
    match = route.matches[0].path
    return route.is_default, -len(match.path.rstrip("/")), not match.exact, not route.guard
