"""Writes the address of each of our Ingresses to its status, and reports in events what cannot be served."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from minikube.api.htpasswd import secret_problem
from minikube.api.ingresses import auth_secret, ignored, is_ours, settings_of, unenforced
from minikube.api.meta import key_of
from minikube.api.resource import Key, Object
from minikube.api.resources import INGRESS_CLASSES, INGRESSES, SECRETS
from minikube.client.context import Context
from minikube.client.informer import Informer
from minikube.client.loop import reconciling
from minikube.network.ingress.canaries import CanaryRule
from minikube.network.ingress.routes import path_match, paths_of

if TYPE_CHECKING:
    from minikube.api.types.core import Secret
    from minikube.api.types.networking import Ingress


def problems(ingress: Ingress, secrets: Informer[Secret]) -> Iterator[tuple[str, str]]:
    """(reason, message)."""
    for guard in unenforced(ingress):
        yield "UnenforcedAnnotation", f"{guard}, so {guard.effect}"
    for name, expected in ignored(ingress):
        if expected:
            yield "InvalidAnnotation", f"the annotation {name} is ignored: give {expected}"
        else:
            yield "UnsupportedAnnotation", f"the annotation {name} is not supported and is ignored"
    if (users := auth_secret(ingress)) and (problem := secret_problem(secrets.get(users.key), is_map=users.is_map)):
        yield "InvalidAuthSecret", f"the Secret {users.key} of the annotation auth-secret {problem}"
    settings = settings_of(ingress)
    try:
        CanaryRule(settings)
    except ValueError as error:
        yield "InvalidAnnotation", f"the canary takes no traffic, because of its canary-by-header-pattern: {error}"
    backends = [ingress["spec"].get("defaultBackend", {})]
    for path in paths_of(ingress):
        backends.append(path["backend"])
        try:
            path_match(path.get("path", "/"), path["pathType"], settings)
        except ValueError as error:
            yield "InvalidPath", f"the path {path.get('path')} is not served: {error}"
    if any("resource" in backend for backend in backends):
        yield "UnsupportedBackend", "a resource backend answers 503; name a Service instead"


def by_auth_secret(ingress: Ingress) -> list[Key]:
    return [users.key] if (users := auth_secret(ingress)) else []


async def run(context: Context, address: str) -> None:
    ingresses, classes = await context.informer(INGRESSES), await context.informer(INGRESS_CLASSES)
    secrets = await context.informer(SECRETS)
    ours = [{"ip": address}]

    async def apply(ingress: Ingress, fields: Object) -> None:
        identity = {"apiVersion": INGRESSES.api_version, "kind": INGRESSES.kind, "metadata": key_of(ingress)._asdict()}
        await context.client.patch(
            INGRESSES, key_of(ingress), {**identity, **fields}, how="apply", subresource="status"
        )

    async def reconcile(ingress: Ingress) -> None:
        shown = ingress.get("status", {}).get("loadBalancer", {}).get("ingress")
        if not is_ours(ingress, classes.all()):
            if shown:  # Applying nothing removes what we applied before, and leaves what another controller wrote.
                await apply(ingress, {})
        elif shown != ours:
            await apply(ingress, {"status": {"loadBalancer": {"ingress": ours}}})
        else:
            for reason, message in problems(ingress, secrets):
                context.events.warning(ingress, reason, message)

    loop = reconciling(context, ingresses, reconcile)
    loop.follow(classes, lambda _: map(key_of, ingresses.all()))
    loop.follow(secrets, lambda secret: map(key_of, ingresses.index(by_auth_secret)[key_of(secret)]))
    await loop.run()
