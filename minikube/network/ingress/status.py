"""Tells each of our Ingresses where it answers, and what in it cannot be served."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from minikube.api.meta import annotations_of, key_of
from minikube.api.resources import INGRESS_CLASSES, INGRESSES
from minikube.client.context import Context
from minikube.client.loop import reconciling
from minikube.network.ingress.classes import is_ours
from minikube.network.ingress.routes import (
    NGINX,
    READ_TIMEOUT,
    REWRITE_TARGET,
    USE_REGEX,
    is_timeout,
    paths_of,
    route_of,
)

if TYPE_CHECKING:
    from minikube.api.types.networking import Ingress


def problems(ingress: Ingress) -> Iterator[tuple[str, str]]:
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


async def run(context: Context, address: str) -> None:
    ingresses, classes = await context.informer(INGRESSES), await context.informer(INGRESS_CLASSES)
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
            for reason, message in problems(ingress):
                context.events.warning(ingress, reason, message)

    loop = reconciling(context, ingresses, reconcile)
    loop.follow(classes, lambda _: map(key_of, ingresses.all()))
    await loop.run()
