"""From a request to the endpoints that may answer it. Tables are built on first use and dropped on change."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING

from minikube.api.ingresses import ANY_HOST, by_host, is_ours
from minikube.client.informer import Informer
from minikube.network.ingress import paths
from minikube.network.ingress.endpoints import EndpointPicker
from minikube.network.ingress.errors import HttpError
from minikube.network.ingress.messages import ClientInfo, ProxiedRequest
from minikube.network.ingress.model import Forwarding, HttpRoute
from minikube.network.ingress.routes import host_patterns, routes_for

if TYPE_CHECKING:
    from minikube.api.types.networking import Ingress, IngressClass

_guard_of = attrgetter("guard")  # On every request, this is cheaper than a generator.


@dataclass
class Router(ABC):
    """Ingresses and Gateways differ only in how they find a request's route."""

    endpoints: EndpointPicker
    https_port: int  # Where a guard sends plain HTTP.

    @abstractmethod
    def find(self, request: ProxiedRequest, origin: ClientInfo) -> tuple[HttpRoute, Sequence[str]]:
        """The route, whose guards the request has passed, and the groups of its match. Raises HttpError."""

    def route(self, request: ProxiedRequest, origin: ClientInfo) -> Forwarding:
        """Raises HttpError."""
        route, groups = self.find(request, origin)
        forwarding = Forwarding(request, origin, route, groups, [])
        try:
            for each in route.filters:
                each.apply(forwarding)
            if (backend := route.next_backend()) is None:
                raise HttpError(500, "the matching rule has no backend")
            for each in backend.filters:
                each.apply(forwarding)
            forwarding.endpoints = self.endpoints.pick(backend.ref)
        except HttpError as answer:
            for edit in forwarding.response_editors:
                answer.headers = edit(answer.headers)
            raise
        if (canary := route.canary) and canary.rule.takes(request):
            if canary.guard:
                canary.guard.check(request, origin, self.https_port)
            with suppress(HttpError):  # As with ingress-nginx, a canary with no endpoints takes nothing.
                forwarding.endpoints = self.endpoints.pick(canary.backend)
        return forwarding


@dataclass
class IngressRouter(Router):
    ingresses: Informer[Ingress]
    classes: Informer[IngressClass]
    _routes: dict[str, list[HttpRoute]] = field(default_factory=dict)

    @contextmanager
    def following(self) -> Iterator[None]:
        def ingress_changed(old: Ingress | None, new: Ingress | None) -> None:
            for ingress in filter(None, (old, new)):
                for host in by_host(ingress):
                    self._routes.pop(host, None)

        with (
            self.ingresses.subscription(ingress_changed),
            self.classes.subscription(lambda old, new: self._routes.clear()),
            self.endpoints.following(),
        ):
            yield

    def find(self, request: ProxiedRequest, origin: ClientInfo) -> tuple[HttpRoute, Sequence[str]]:
        host, path = request.host, request.path.decode(errors="surrogateescape")
        routes = self._routes.get(host) or next(filter(None, map(self._routes_for, host_patterns(host))), [])
        route, groups = first_match(routes, request, paths.normalised(path))
        route = route or next((each for each in self._routes_for(ANY_HOST) if each.is_default), None)
        if route is None:
            raise HttpError(404, "no Ingress rule matches this host and path")
        if route.guard:
            route.guard.check(request, origin, self.https_port)
        if any(map(_guard_of, routes)):
            # The backend gets the path as it was sent, and may read it as one that another route guards.
            for reading in paths.other_readings(path):
                if (other := first_match(routes, request, reading)[0]) and other.guard:
                    other.guard.check(request, origin, self.https_port)
        return route, groups

    def _routes_for(self, host: str) -> list[HttpRoute]:
        if host not in self._routes:
            if not (ingresses := self.ingresses.index(by_host)[host]):
                return []  # Not remembered: clients can invent any number of hosts.
            self._routes[host] = routes_for(host, [i for i in ingresses if is_ours(i, self.classes.all())])
        return self._routes[host]


def first_match(
    routes: Sequence[HttpRoute], request: ProxiedRequest, path: str
) -> tuple[HttpRoute | None, Sequence[str]]:
    for route in routes:
        for match in route.matches:
            try:
                if (groups := match.groups(request, path)) is not None:
                    return route, groups
            except TimeoutError:
                if route.guard:
                    raise HttpError(503, "a guarded path's regular expression took too long on this path") from None
    return None, ()
