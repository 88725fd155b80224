"""From a request to the endpoints that may answer it. Tables are built on first use and dropped on change."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from minikube.api.meta import key_of
from minikube.api.resource import Key
from minikube.client.informer import Informer
from minikube.network.ingress.classes import is_ours
from minikube.network.ingress.routes import ANY_HOST, Backend, Route, by_host, host_patterns, normalised, routes_for
from minikube.network.services.catalog import backends, by_service, usable
from minikube.runtime.namespaces import Address

if TYPE_CHECKING:
    from minikube.api.types.core import Service, ServicePort
    from minikube.api.types.discovery import EndpointSlice
    from minikube.api.types.networking import Ingress, IngressClass

ATTEMPTS = 3


class Refusal(Exception):
    """An answer that the Ingress gives by itself."""

    def __init__(self, status: int, explanation: str) -> None:
        super().__init__(explanation)
        self.status = status


class Destination(NamedTuple):
    endpoints: list[Address]  # To be tried in turn.
    path: str | None  # If it was rewritten.
    timeout_seconds: int


@dataclass
class Router:
    ingresses: Informer[Ingress]
    classes: Informer[IngressClass]
    services: Informer[Service]
    slices: Informer[EndpointSlice]
    _routes: dict[str, list[Route]] = field(default_factory=dict)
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

    def route(self, host: str, path: str) -> Destination:
        """Raises Refusal."""
        path = normalised(path)
        for route in next(filter(None, map(self._routes_for, host_patterns(host))), ()):
            if (groups := route.match(path)) is not None:
                rewritten = route.rewrite(groups) if route.rewrite_target else None
                return Destination(self._pick(route.backend), rewritten, route.timeout_seconds)
        for route in self._routes_for(ANY_HOST):
            if not route.path:  # The default backend of an Ingress that names no host.
                return Destination(self._pick(route.backend), None, route.timeout_seconds)
        raise Refusal(404, "no Ingress rule matches this host and path")

    def _routes_for(self, host: str) -> list[Route]:
        if host not in self._routes:
            if not (claimants := self.ingresses.index(by_host)[host]):
                return []  # Not remembered: clients can invent any number of hosts.
            self._routes[host] = routes_for(host, [i for i in claimants if is_ours(i, self.classes)])
        return self._routes[host]

    def _pick(self, backend: Backend | None) -> list[Address]:
        if backend is None:
            raise Refusal(503, "this backend is not a Service")
        known = self._endpoints.get(backend.service, {}).get(backend.port)
        if known is None:
            known = self._look_up(backend), itertools.count()
            self._endpoints.setdefault(backend.service, {})[backend.port] = known
        endpoints, turn = known[0], next(known[1])
        return [endpoints[(turn + step) % len(endpoints)] for step in range(min(ATTEMPTS, len(endpoints)))]

    def _look_up(self, backend: Backend) -> list[Address]:
        if (service := self.services.get(backend.service)) is None:
            raise Refusal(503, f"the Service {backend.service} does not exist")
        port = next((p for p in service["spec"].get("ports", ()) if _is_port(p, backend.port)), None)
        if port is None:
            raise Refusal(503, f"the Service {backend.service} has no TCP port {backend.port}")
        found = usable(backends(self.slices.index(by_service)[backend.service], port.get("name", ""), "TCP"))
        if not found:
            raise Refusal(503, f"the Service {backend.service} has no ready endpoint")
        return [endpoint.address for endpoint in found]


def _is_port(port: ServicePort, wanted: int | str) -> bool:
    return wanted in (port["port"], port.get("name")) and port.get("protocol", "TCP") == "TCP"
