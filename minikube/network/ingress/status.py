"""Tells each of our Ingresses where it answers, and what in it cannot be served."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from minikube.api.meta import annotations_of, key_of
from minikube.api.resource import Key
from minikube.api.resources import INGRESS_CLASSES, INGRESSES, SERVICES
from minikube.client.context import Context
from minikube.client.informer import Informer
from minikube.client.loop import reconciling
from minikube.network.ingress.classes import is_ours
from minikube.network.ingress.routes import (
    NGINX,
    READ_TIMEOUT,
    REWRITE_TARGET,
    USE_REGEX,
    backend_of,
    is_timeout,
    paths_of,
    route_of,
)

if TYPE_CHECKING:
    from minikube.api.types.core import Service
    from minikube.api.types.networking import Ingress


def problems(ingress: Ingress, services: Informer[Service]) -> Iterator[tuple[str, str]]:
    """(reason, message)."""
    for name, value in annotations_of(ingress).items():
        already_so = name.endswith("ssl-redirect") and value == "false"
        if name == READ_TIMEOUT:
            if not is_timeout(value):
                yield "InvalidAnnotation", f"the annotation {name} is ignored: give a whole number of seconds"
        elif name.startswith(NGINX) and name not in (REWRITE_TARGET, USE_REGEX) and not already_so:
            yield "UnsupportedAnnotation", f"the annotation {name} is not supported and is ignored"
    backends = [ingress["spec"].get("defaultBackend", {})]
    for path in paths_of(ingress):
        backends.append(path["backend"])
        try:
            route_of(ingress, path)
        except ValueError as error:
            yield "InvalidPath", f"the path {path.get('path')} is not served: {error}"
    if any("resource" in backend for backend in backends):
        yield "UnsupportedBackend", "a resource backend answers 503; name a Service instead"
    for key in sorted({found.service for backend in backends if (found := backend_of(ingress, backend))}):
        if (service := services.get(key)) and is_alias(service):
            yield "UnsupportedBackend", f"the Service {key} is an ExternalName and answers 503; name one with endpoints"


def is_alias(service: Service) -> bool:
    return service["spec"].get("type") == "ExternalName"


async def run(context: Context, address: str) -> None:
    ingresses, classes = await context.informer(INGRESSES), await context.informer(INGRESS_CLASSES)
    services = await context.informer(SERVICES)
    ours = [{"ip": address}]

    async def show(ingress: Ingress, addresses: object) -> None:
        patch = {"status": {"loadBalancer": {"ingress": addresses}}}
        await context.client.patch(INGRESSES, key_of(ingress), patch, subresource="status")

    async def reconcile(ingress: Ingress) -> None:
        shown = ingress.get("status", {}).get("loadBalancer", {}).get("ingress")
        if not is_ours(ingress, classes):
            if shown == ours:
                await show(ingress, None)
        elif shown != ours:
            await show(ingress, ours)
        else:
            for reason, message in problems(ingress, services):
                context.events.warning(ingress, reason, message)

    def near_alias(service: Service) -> list[Key]:
        return list(map(key_of, ingresses.in_namespace(key_of(service).namespace))) if is_alias(service) else []

    loop = reconciling(context, ingresses, reconcile)
    loop.follow(classes, lambda _: map(key_of, ingresses.all()))
    loop.follow(services, near_alias)
    await loop.run()
