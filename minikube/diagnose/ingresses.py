"""Why an Ingress does not serve: its class, its certificate, or a Service behind it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from minikube.api.meta import annotations_of
from minikube.api.resources import INGRESS_CLASSES, SECRETS, SERVICES
from minikube.api.well_known import INGRESS_CLASS
from minikube.diagnose import services
from minikube.diagnose.finding import Finding, command, listed, perhaps
from minikube.diagnose.scene import Scene, is_new

if TYPE_CHECKING:
    from minikube.api.types.networking import Ingress, IngressServiceBackend


async def examine(scene: Scene, ingress: Ingress) -> list[Finding]:
    findings = []
    for route, backend in _backends(ingress):
        findings += [each.via(ingress, f"cannot serve {route}") for each in await _backend(scene, ingress, backend)]
    for name in filter(None, (tls.get("secretName") for tls in ingress["spec"].get("tls", ()))):
        if (secret := await scene.named(SECRETS, name, ingress)) is None:
            cure = f"make it, of type kubernetes.io/tls{perhaps(name, await scene.beside(ingress, SECRETS))}"
            findings.append(Finding(f'the Secret "{name}" does not exist', cure).via(ingress, "has no certificate"))
        elif not secret.get("data", {}).keys() >= {"tls.crt", "tls.key"}:
            cure = f"make it again with {command(f'create secret tls {name} --cert=FILE --key=FILE', ingress)}"
            cause = f'the Secret "{name}" lacks tls.crt or tls.key'
            findings.append(Finding(cause, cure).via(ingress, "has no certificate"))
    if complaint := await scene.message(ingress, "InvalidPath", "UnsupportedBackend"):
        findings.append(Finding(complaint, "correct that rule", benign=True).via(ingress, "was warned about"))
    if not ingress.get("status", {}).get("loadBalancer", {}).get("ingress"):
        findings.append((await _unclaimed(scene, ingress)).via(ingress, "has no address"))
    return findings


def _backends(ingress: Ingress) -> Iterator[tuple[str, IngressServiceBackend]]:
    if default := ingress["spec"].get("defaultBackend", {}).get("service"):
        yield "its default backend", default
    for rule in ingress["spec"].get("rules", ()):
        for path in rule.get("http", {}).get("paths") or ():
            if backend := path["backend"].get("service"):
                yield rule.get("host", "") + path.get("path", "/"), backend


async def _backend(scene: Scene, ingress: Ingress, backend: IngressServiceBackend) -> list[Finding]:
    name = backend["name"]
    if (service := await scene.named(SERVICES, name, ingress)) is None:
        cure = (
            f"make it in this namespace, or correct the backend{perhaps(name, await scene.beside(ingress, SERVICES))}"
        )
        return [Finding(f'the Service "{name}" does not exist', cure)]
    wanted = backend.get("port", {}).get("number") or backend.get("port", {}).get("name")
    ports = service["spec"].get("ports", ())
    if any(wanted in (port["port"], port.get("name")) for port in ports):
        return await services.examine(scene, service)
    offered = listed(f"{port['port']} ({port['name']})" if port.get("name") else port["port"] for port in ports)
    cure = "name the Service's own port in the backend, not its targetPort"
    return [Finding(f'the Service "{name}" has no port {wanted}; it has: {offered}', cure)]


async def _unclaimed(scene: Scene, ingress: Ingress) -> Finding:
    name = annotations_of(ingress).get(INGRESS_CLASS) or ingress["spec"].get("ingressClassName")
    classes = [each["metadata"]["name"] for each in await scene.all(INGRESS_CLASSES)]
    cure = f"set ingressClassName to a class whose controller runs; there are: {listed(classes)}"
    if name and name not in (*classes, "nginx"):  # mkube stands in for nginx.
        return Finding(f'the IngressClass "{name}" does not exist', cure)
    return Finding("no Ingress controller has taken it", cure, benign=is_new(ingress))
