"""From a request to the endpoints that may answer it. Tables are built on first use and dropped on change."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from minikube.api.ingresses import ANY_HOST, by_host, is_ours
from minikube.api.meta import key_of
from minikube.api.resource import Key
from minikube.client.informer import Informer
from minikube.network.ingress import paths
from minikube.network.ingress.errors import HttpError
from minikube.network.ingress.messages import ClientInfo, ProxiedRequest
from minikube.network.ingress.routes import BackendRef, HttpRoute, host_patterns, routes_for
from minikube.network.services.catalog import backends, by_service, usable
from minikube.runtime.namespaces import Address

if TYPE_CHECKING:
    from minikube.api.types.core import Service, ServicePort
    from minikube.api.types.discovery import EndpointSlice
    from minikube.api.types.networking import Ingress, IngressClass

ATTEMPTS = 3


class Destination(NamedTuple):
    endpoints: list[Address]  # To be tried in turn.
    path: str | None  # If it was rewritten.
    route: HttpRoute


@dataclass
class Router:
    ingresses: Informer[Ingress]
    classes: Informer[IngressClass]
    services: Informer[Service]
    slices: Informer[EndpointSlice]
    https_port: int
    _routes: dict[str, list[HttpRoute]] = field(default_factory=dict)
    _endpoints: dict[Key, dict[int | str, tuple[list[Address], Iterator[int]]]] = field(default_factory=dict)

    @contextmanager
    def following(self) -> Iterator[None]:
        def ingress_changed(old: Ingress | None, new: Ingress | None) -> None:
            for ingress in filter(None, (old, new)):
                for host in by_host(ingress):
                    self._routes.pop(host, None)

        def service_changed(old: Service | None, new: Service | None) -> None:
            for service in filter(None, (old, new)):
                self._endpoints.pop(key_of(service), None)

        def slice_changed(old: EndpointSlice | None, new: EndpointSlice | None) -> None:
            for endpoint_slice in filter(None, (old, new)):
                for key in by_service(endpoint_slice):
                    self._endpoints.pop(key, None)

        with (
            self.ingresses.subscription(ingress_changed),
            self.classes.subscription(lambda old, new: self._routes.clear()),
            self.services.subscription(service_changed),
            self.slices.subscription(slice_changed),
        ):
            yield

    def route(self, request: ProxiedRequest, origin: ClientInfo) -> Destination:
        """Raises HttpError."""
        host, path = request.host, request.path.decode(errors="surrogateescape")
        routes = next(filter(None, map(self._routes_for, host_patterns(host))), [])
        route, groups = _first_match(routes, paths.normalised(path))
        route = route or next((each for each in self._routes_for(ANY_HOST) if each.is_default), None)
        if route is None:
            raise HttpError(404, "no Ingress rule matches this host and path")
        # The backend gets the path as it was sent, and may read it as one that another route guards.
        others = paths.other_readings(path) if any(each.guard for each in routes) else ()
        for each in (route, *(_first_match(routes, other)[0] for other in others)):
            if each and each.guard:
                each.guard.check(request, origin, self.https_port)
        endpoints = self._pick(route.backend)
        if (canary := route.canary) and canary.rule.takes(request):
            if canary.guard:
                canary.guard.check(request, origin, self.https_port)
            with suppress(HttpError):  # As with ingress-nginx, a canary with no endpoints takes nothing.
                endpoints = self._pick(canary.backend)
        rewritten = paths.rewrite(route.rewrite_target, groups) if route.rewrite_target else None
        return Destination(endpoints, rewritten, route)

    def _routes_for(self, host: str) -> list[HttpRoute]:
        if host not in self._routes:
            if not (ingresses := self.ingresses.index(by_host)[host]):
                return []  # Not remembered: clients can invent any number of hosts.
            self._routes[host] = routes_for(host, [i for i in ingresses if is_ours(i, self.classes.all())])
        return self._routes[host]

    def _pick(self, backend: BackendRef | None) -> list[Address]:
        if backend is None:
            raise HttpError(503, "this backend is not a Service")
        known = self._endpoints.get(backend.service, {}).get(backend.port)
        if known is None:
            known = self._look_up(backend), itertools.count()
            self._endpoints.setdefault(backend.service, {})[backend.port] = known
        endpoints, turn = known[0], next(known[1])
        return [endpoints[(turn + step) % len(endpoints)] for step in range(min(ATTEMPTS, len(endpoints)))]

    def _look_up(self, backend: BackendRef) -> list[Address]:
        if (service := self.services.get(backend.service)) is None:
            raise HttpError(503, f"the Service {backend.service} does not exist")
        port = next((p for p in service["spec"].get("ports", ()) if _is_port(p, backend.port)), None)
        if port is None:
            raise HttpError(503, f"the Service {backend.service} has no TCP port {backend.port}")
        found = usable(backends(self.slices.index(by_service)[backend.service], port.get("name", ""), "TCP"))
        if not found:
            raise HttpError(503, f"the Service {backend.service} has no ready endpoint")
        return [endpoint.address for endpoint in found]


def _first_match(routes: Sequence[HttpRoute], path: str) -> tuple[HttpRoute | None, Sequence[str]]:
    for route in routes:
        for match in route.matches:
            try:
                if (groups := match.groups(path)) is not None:
                    return route, groups
            except TimeoutError:
                if route.guard:
                    raise HttpError(503, "a guarded path's regular expression took too long on this path") from None
    return None, ()


def _is_port(port: ServicePort, wanted: int | str) -> bool:
    return wanted in (port["port"], port.get("name")) and port.get("protocol", "TCP") == "TCP"
