"""Why an Ingress does not serve: its class, its annotations, its certificate, or a Service behind it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from minikube.api.address_plan import DOMAIN
from minikube.api.errors import Forbidden
from minikube.api.htpasswd import secret_problem
from minikube.api.ingresses import auth_secret, by_host, class_of, ignored, is_canary, is_ours, settings_of, unenforced
from minikube.api.meta import key_of
from minikube.api.resource import Key
from minikube.api.resources import INGRESS_CLASSES, INGRESSES, SECRETS, SERVICES
from minikube.diagnose import services
from minikube.diagnose.finding import Finding, command, did_you_mean, listed
from minikube.diagnose.view import ClusterView, is_new

if TYPE_CHECKING:
    from minikube.api.types.networking import Ingress, IngressServiceBackend


async def examine(view: ClusterView, ingress: Ingress) -> list[Finding]:
    findings = []
    if is_ours(ingress, await view.all(INGRESS_CLASSES)):
        findings += await _annotations(view, ingress)
        findings += await _auth_secret(view, ingress)
        with suppress(Forbidden):  # The Service may be in a namespace that the user cannot read.
            findings += await _auth_service(view, ingress)
    for route, backend in _backends(ingress):
        findings += [each.via(ingress, f"cannot serve {route}") for each in await _backend(view, ingress, backend)]
    for name in filter(None, (tls.get("secretName") for tls in ingress["spec"].get("tls", ()))):
        if (secret := await view.named(SECRETS, name, ingress)) is None:
            hint = did_you_mean(name, await view.in_namespace_of(ingress, SECRETS))
            fix = f"create it, of type kubernetes.io/tls{hint}"
            findings.append(Finding(f'the Secret "{name}" does not exist', fix).via(ingress, "has no certificate"))
        elif not secret.get("data", {}).keys() >= {"tls.crt", "tls.key"}:
            fix = f"create it again with {command(f'create secret tls {name} --cert=FILE --key=FILE', ingress)}"
            cause = f'the Secret "{name}" lacks tls.crt or tls.key'
            findings.append(Finding(cause, fix).via(ingress, "has no certificate"))
    if message := await view.message(ingress, "InvalidPath", "UnsupportedBackend"):
        findings.append(Finding(message, "correct that rule", benign=True).via(ingress, "was warned about"))
    if not ingress.get("status", {}).get("loadBalancer", {}).get("ingress"):
        findings.append((await _without_controller(view, ingress)).via(ingress, "has no address"))
    return findings


async def _annotations(view: ClusterView, ingress: Ingress) -> list[Finding]:
    classes, hosts = await view.all(INGRESS_CLASSES), by_host(ingress)
    sharing = [each for host in hosts for each in await view.where(INGRESSES, by_host, host) if is_ours(each, classes)]
    others = {key_of(each): each for each in sharing if key_of(each) != key_of(ingress)}
    fix = "correct or remove the annotation, or install the controller that it is meant for"
    findings = [Finding(str(guard), fix).via(ingress, "answers 503") for guard in unenforced(ingress)]
    for name, expected in ignored(ingress):
        if expected:
            invalid = Finding(f"the annotation {name} is invalid", f"give {expected}", benign=True)
            findings.append(invalid.via(ingress, "ignores an annotation"))
    for other in others.values():
        for guard in unenforced(other):
            if guard.whole_host:
                cause = Finding(str(guard), fix).via(other, "guards the whole host")
                findings.append(cause.via(ingress, "answers 503"))
    if is_canary(ingress) and all(map(is_canary, others.values())):
        fix = "make an Ingress with the same host and path that is no canary, or remove the canary annotations"
        findings.append(Finding("it is a canary with no main Ingress", fix).via(ingress, "serves nothing"))
    return findings


async def _auth_secret(view: ClusterView, ingress: Ingress) -> list[Finding]:
    if (users := auth_secret(ingress)) is None:
        return []
    name = users.key.name
    if not (problem := secret_problem(await view.named(SECRETS, name, ingress), is_map=users.is_map)):
        return []
    source = "--from-literal=USER=HASH" if users.is_map else "--from-file=auth=FILE"
    fix = f"hash the passwords with htpasswd, then {command(f'create secret generic {name} {source}', ingress)}"
    return [Finding(f'the Secret "{name}" of the annotation auth-secret {problem}', fix).via(ingress, "refuses logins")]


async def _auth_service(view: ClusterView, ingress: Ingress) -> list[Finding]:
    """Only a host that is, or looks like, the name of a Service can be judged from the API."""
    url = settings_of(ingress).get("auth-url", "")
    if not (found := re.match(rf"[^/]+//([-\w]+)(?:\.([-\w]+)\.svc(\.{DOMAIN})?)?\.?(?=[:/?$]|$)", url)):
        return []
    name, namespace, domain = found.groups()
    key = Key(namespace or ingress["metadata"]["namespace"], name)
    theirs = view if view.namespace in ("", key.namespace) else ClusterView(view.client, key.namespace, view.listeners)
    if not domain:
        fix = f"give the Service's full name, such as {name}.{key.namespace}.svc.{DOMAIN}"
        causes = [Finding("its host is looked up without a search list", fix)]
    elif service := await theirs.named(SERVICES, name, {"metadata": key._asdict()}):
        causes = await services.examine(theirs, service)
    else:
        causes = [Finding(f"the Service {key} does not exist", "create it, or correct the annotation")]
    return [cause.via(ingress, "cannot reach its auth-url, and answers 500") for cause in causes]


def _backends(ingress: Ingress) -> Iterator[tuple[str, IngressServiceBackend]]:
    if default := ingress["spec"].get("defaultBackend", {}).get("service"):
        yield "its default backend", default
    for rule in ingress["spec"].get("rules", ()):
        for path in rule.get("http", {}).get("paths") or ():
            if backend := path["backend"].get("service"):
                yield rule.get("host", "") + path.get("path", "/"), backend


async def _backend(view: ClusterView, ingress: Ingress, backend: IngressServiceBackend) -> list[Finding]:
    name = backend["name"]
    if (service := await view.named(SERVICES, name, ingress)) is None:
        hint = did_you_mean(name, await view.in_namespace_of(ingress, SERVICES))
        fix = f"create it in this namespace, or correct the backend{hint}"
        return [Finding(f'the Service "{name}" does not exist', fix)]
    wanted = backend.get("port", {}).get("number") or backend.get("port", {}).get("name")
    ports = service["spec"].get("ports", ())
    if service["spec"].get("type") == "ExternalName" and isinstance(wanted, int):
        return []
    if any(wanted in (port["port"], port.get("name")) for port in ports):
        return await services.examine(view, service)
    offered = listed(f"{port['port']} ({port['name']})" if port.get("name") else port["port"] for port in ports)
    fix = "name the Service's own port in the backend, not its targetPort"
    return [Finding(f'the Service "{name}" has no port {wanted}; it has: {offered}', fix)]


async def _without_controller(view: ClusterView, ingress: Ingress) -> Finding:
    name = class_of(ingress)
    classes = [each["metadata"]["name"] for each in await view.all(INGRESS_CLASSES)]
    fix = f"set ingressClassName to a class whose controller runs; there are: {listed(classes)}"
    if name and name not in (*classes, "nginx"):  # mkube stands in for nginx.
        return Finding(f'the IngressClass "{name}" does not exist', fix)
    return Finding("no Ingress controller has taken it", fix, benign=is_new(ingress))
