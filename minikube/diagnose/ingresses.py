"""Why an Ingress does not serve: its class, its annotations, its certificate, or a Service behind it."""

from __future__ import annotations

import base64
import re
import ssl
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from minikube.api.address_plan import DOMAIN
from minikube.api.errors import MkubeError
from minikube.api.htpasswd import secret_problem
from minikube.api.ingresses import (
    auth_secret,
    by_host,
    class_of,
    ignored,
    is_canary,
    is_ours,
    is_true,
    oldest_first,
    settings_of,
    unenforced,
)
from minikube.api.meta import key_of
from minikube.api.resource import Key
from minikube.api.resources import INGRESS_CLASSES, INGRESSES, SECRETS, SERVICES
from minikube.client.kubeconfig import load_key_pair
from minikube.diagnose import references, services
from minikube.diagnose.finding import Finding, command, listed
from minikube.diagnose.reachability import INGRESS, Peer
from minikube.diagnose.view import ClusterView, is_new

if TYPE_CHECKING:
    from minikube.api.types.networking import Ingress, IngressBackend, IngressServiceBackend


async def examine(view: ClusterView, ingress: Ingress) -> list[Finding]:
    findings: list[Finding] = []
    proxy = None
    addresses = ingress.get("status", {}).get("loadBalancer", {}).get("ingress")
    with suppress(MkubeError):
        if is_ours(ingress, await view.all(INGRESS_CLASSES)):
            proxy = INGRESS._replace(address=addresses[0].get("ip", "") if addresses else "")
    ours = (_annotations, _auth_secret, _auth_service, _unserved_paths, _taken_paths) if proxy else ()
    for check in (*ours, _certificates):
        with suppress(MkubeError):
            findings += await check(view, ingress)
    for route, backend in _backends(ingress):
        if service := backend.get("service"):
            causes = await _backend(view, ingress, service, proxy)
        else:
            causes = [Finding("its backend is a resource, which answers 503", "name a Service")] if proxy else []
        findings += [each.via(ingress, f"cannot serve {route}") for each in causes]
    with suppress(MkubeError):
        findings += [] if addresses else [(await _without_controller(view, ingress)).via(ingress, "has no address")]
    return findings


async def _certificates(view: ClusterView, ingress: Ingress) -> list[Finding]:
    findings = []
    for name in filter(None, (tls.get("secretName") for tls in ingress["spec"].get("tls", ()))):
        fix = f"create it again with {command(f'create secret tls {name} --cert=FILE --key=FILE', ingress)}"
        if (secret := await view.named(SECRETS, name, ingress)) is None:
            hint = await references.hint_for(view, SECRETS, name, ingress)
            findings.append(
                Finding(f'the Secret "{name}" does not exist', f"create it, of type kubernetes.io/tls{hint}")
            )
        elif not secret.get("data", {}).keys() >= {"tls.crt", "tls.key"}:
            findings.append(Finding(f'the Secret "{name}" lacks tls.crt or tls.key', fix))
        elif not _is_key_pair(secret["data"]["tls.crt"], secret["data"]["tls.key"]):
            findings.append(Finding(f'the Secret "{name}" does not hold a certificate and its key', fix))
    return [finding.via(ingress, "has no certificate") for finding in findings]


def _is_key_pair(*encoded: str) -> bool:
    with suppress(ValueError, ssl.SSLError):
        pem = b"\n".join(base64.b64decode(each or "") for each in encoded).decode(errors="replace")
        load_key_pair(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), pem)
        return True
    return False


async def _unserved_paths(view: ClusterView, ingress: Ingress) -> list[Finding]:
    """The proxy's event counts only while the path is still there, and is still a regular expression."""
    settings, findings = settings_of(ingress), []
    if settings.get("rewrite-target") or is_true(settings, "use-regex"):
        for (_, path, _), _ in _paths(ingress):
            if event := await view.event(ingress, "InvalidPath", saying=f"the path {path} is not"):
                findings.append(Finding(event.get("message", ""), "correct that rule").via(ingress, "skips a path"))
    return findings


async def _taken_paths(view: ClusterView, ingress: Ingress) -> list[Finding]:
    rivals = [each for each in await _sharing_a_host(view, ingress) if not is_canary(each)]
    if is_canary(ingress) or not rivals:
        return []
    holders = {route: (each, backend) for each in reversed(oldest_first(rivals)) for route, backend in _paths(each)}
    findings = []
    for (host, path, path_type), backend in _paths(ingress):
        holder, served = holders.get((host, path, path_type), (ingress, backend))
        if holder is not ingress and (key_of(holder).namespace, served) != (key_of(ingress).namespace, backend):
            cause = f"the older Ingress {key_of(holder)} has the same host and path"
            finding = Finding(cause, "change the host or the path, or delete one of the two")
            findings.append(finding.via(ingress, f"does not get {host}{path}"))
    return findings


async def _sharing_a_host(view: ClusterView, ingress: Ingress) -> list[Ingress]:
    """Those that mkube serves, itself included, of every namespace that may be read."""
    classes, hosts = await view.all(INGRESS_CLASSES), by_host(ingress)
    sharing = [each for host in hosts for each in await view.where(INGRESSES, by_host, host)]
    with suppress(MkubeError):
        sharing = [each for host in hosts for each in await view.where(INGRESSES, by_host, host, namespace="")]
    return [*{key_of(each): each for each in (*sharing, ingress) if is_ours(each, classes)}.values()]


async def _annotations(view: ClusterView, ingress: Ingress) -> list[Finding]:
    others = [each for each in await _sharing_a_host(view, ingress) if each is not ingress]
    fix = "correct or remove the annotation, or install the controller that it is meant for"
    findings = [Finding(str(guard), fix).via(ingress, "answers 503") for guard in unenforced(ingress)]
    for name, expected in ignored(ingress):
        if expected:
            invalid = Finding(f"the annotation {name} is invalid", f"give {expected}", benign=True)
            findings.append(invalid.via(ingress, "ignores an annotation"))
    for other in others:
        for guard in unenforced(other):
            if guard.whole_host:
                cause = Finding(str(guard), fix).via(other, "guards the whole host")
                findings.append(cause.via(ingress, "answers 503"))
    if is_canary(ingress) and all(map(is_canary, others)):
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
    if not (found := re.match(rf"[^/]+//([-\w]+)(?:\.([-\w]+)\.svc(\.{DOMAIN})?)?\.?(?::(\d+))?(?=[:/?$]|$)", url)):
        return []
    name, namespace, domain, port = found.groups()
    key = Key(namespace or ingress["metadata"]["namespace"], name)
    if not domain:
        fix = f"give the Service's full name, such as {name}.{key.namespace}.svc.{DOMAIN}"
        causes = [Finding("its host is looked up without a search list", fix)]
    elif service := await view.get(SERVICES, key):
        number, is_headless = (
            int(port or (443 if url.startswith("https") else 80)),
            service["spec"].get("clusterIP") == "None",
        )
        causes = await (
            services.examine(view, service) if is_headless else services.why_unusable(view, service, number)
        )
    else:
        causes = [Finding(f"the Service {key} does not exist", "create it, or correct the annotation")]
    return [cause.via(ingress, "cannot reach its auth-url, and answers 500") for cause in causes]


def service_keys(ingress: Ingress) -> set[Key]:
    named = (backend["service"] for _, backend in _backends(ingress) if "service" in backend)
    return {Key(key_of(ingress).namespace, service["name"]) for service in named}


def _backends(ingress: Ingress) -> Iterator[tuple[str, IngressBackend]]:
    if default := ingress["spec"].get("defaultBackend"):
        yield "its default backend", default
    yield from ((host + path, backend) for (host, path, _), backend in _paths(ingress))


def _paths(ingress: Ingress) -> Iterator[tuple[tuple[str, str, str], IngressBackend]]:
    """By host, path and path type."""
    for rule in ingress["spec"].get("rules", ()):
        for path in rule.get("http", {}).get("paths") or ():
            yield (rule.get("host", ""), path.get("path") or "/", path["pathType"]), path["backend"]


async def _backend(
    view: ClusterView, ingress: Ingress, backend: IngressServiceBackend, proxy: Peer | None
) -> list[Finding]:
    name, port = backend["name"], backend.get("port", {})
    if (service := await view.named(SERVICES, name, ingress)) is None:
        hint = await references.hint_for(view, SERVICES, name, ingress)
        fix = f"create it in this namespace, or correct the backend{hint}"
        return [Finding(f'the Service "{name}" does not exist', fix)]
    return await services.why_unusable(view, service, port.get("number") or port.get("name", ""), proxy)


async def _without_controller(view: ClusterView, ingress: Ingress) -> Finding:
    name = class_of(ingress)
    classes = [each["metadata"]["name"] for each in await view.all(INGRESS_CLASSES)]
    fix = f"set ingressClassName to a class whose controller runs; there are: {listed(classes)}"
    if name and name not in (*classes, "nginx"):  # mkube stands in for nginx.
        return Finding(f'the IngressClass "{name}" does not exist', fix)
    return Finding("no Ingress controller has taken it", fix, benign=is_new(ingress))
