"""The endpoints of each backend, in turn. They are looked up on first use and forgotten on change."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from minikube.api.meta import key_of
from minikube.api.resource import Key
from minikube.client.informer import Informer
from minikube.network.ingress.errors import HttpError
from minikube.network.ingress.model import BackendRef
from minikube.network.services.catalog import backends, by_service, usable
from minikube.runtime.namespaces import Address

if TYPE_CHECKING:
    from minikube.api.types.core import Service, ServicePort
    from minikube.api.types.discovery import EndpointSlice

ATTEMPTS = 3


@dataclass
class EndpointPicker:
    services: Informer[Service]
    slices: Informer[EndpointSlice]
    _endpoints: dict[Key, dict[int | str, tuple[list[Address], Iterator[int]]]] = field(default_factory=dict)

    @contextmanager
    def following(self) -> Iterator[None]:
        def service_changed(old: Service | None, new: Service | None) -> None:
            for service in filter(None, (old, new)):
                self._endpoints.pop(key_of(service), None)

        def slice_changed(old: EndpointSlice | None, new: EndpointSlice | None) -> None:
            for endpoint_slice in filter(None, (old, new)):
                for key in by_service(endpoint_slice):
                    self._endpoints.pop(key, None)

        with self.services.subscription(service_changed), self.slices.subscription(slice_changed):
            yield

    def pick(self, backend: BackendRef | None) -> list[Address]:
        """Raises HttpError."""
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
        port = tcp_port(service, backend.port)
        if service["spec"].get("type") == "ExternalName" and (number := _external_port(port, backend.port)):
            return [(service["spec"]["externalName"], number)]  # It is resolved for each new connection.
        if port is None:
            raise HttpError(503, f"the Service {backend.service} has no TCP port {backend.port}")
        found = usable(backends(self.slices.index(by_service)[backend.service], port.get("name", ""), "TCP"))
        if not found:
            raise HttpError(503, f"the Service {backend.service} has no ready endpoint")
        return [endpoint.address for endpoint in found]


def _external_port(port: ServicePort | None, wanted: int | str) -> int | None:
    """As with ingress-nginx, the targetPort is dialled, and a number need not be among the Service's ports."""
    candidates = (port.get("targetPort"), port["port"]) if port else (wanted,)
    return next((each for each in candidates if isinstance(each, int) and each), None)


def tcp_port(service: Service, wanted: int | str) -> ServicePort | None:
    for port in service["spec"].get("ports", ()):
        if wanted in (port["port"], port.get("name")) and port.get("protocol", "TCP") == "TCP":
            return port
    return None
