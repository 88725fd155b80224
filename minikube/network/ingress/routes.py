"""Which backend a host and a path lead to."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from minikube.api.meta import annotations_of
from minikube.api.resource import Key
from minikube.network.patterns import Pattern

if TYPE_CHECKING:
    from minikube.api.types.networking import HTTPIngressPath, Ingress, IngressBackend

NGINX = "nginx.ingress.kubernetes.io/"
REWRITE_TARGET, USE_REGEX = f"{NGINX}rewrite-target", f"{NGINX}use-regex"
READ_TIMEOUT, DEFAULT_TIMEOUT_SECONDS = f"{NGINX}proxy-read-timeout", 60
PATH_CHARACTERS = "/:@!$&'()*+,;="
ANY_HOST = ""


@dataclass(frozen=True)
class Backend:
    service: Key
    port: int | str


@dataclass(frozen=True)
class Route:
    path: str
    exact: bool
    pattern: Pattern | None
    backend: Backend | None  # None for a resource, which cannot be served.
    timeout_seconds: int
    rewrite_target: str = ""

    def match(self, path: str) -> Sequence[str] | None:
        """The groups that a rewrite may use. A prefix is made of whole segments."""
        if self.pattern:
            return self.pattern.search(path)
        if self.exact:
            return (path,) if path == self.path else None
        return (path,) if f"{path}/".startswith(f"{self.path.rstrip('/')}/") else None

    def rewrite(self, groups: Sequence[str]) -> str:
        """Quoted, so that neither an annotation nor a client can break out of the request line."""

        def group(reference: re.Match[str]) -> str:
            number = int(reference[1] or reference[2])
            return quote(groups[number], PATH_CHARACTERS, errors="surrogateescape") if number < len(groups) else ""

        target = re.sub(r"\$(?:(\d)|%7B(\d)%7D)", group, quote(self.rewrite_target, f"{PATH_CHARACTERS}%?"))
        return target if target.startswith("/") else f"/{target}"


def by_host(ingress: Ingress) -> set[str]:
    spec = ingress.get("spec", {})
    hosts = {rule.get("host", ANY_HOST) for rule in spec.get("rules", ())}
    return hosts if hosts else {ANY_HOST}


def host_patterns(host: str) -> tuple[str, str, str]:
    """What a rule may say to match this host, best first. A wildcard stands for one label."""
    return host, f"*.{host.partition('.')[2]}", ANY_HOST


def routes_for(host: str, ingresses: Collection[Ingress]) -> list[Route]:
    """In the order to try them: longest first, exact before prefix, the older Ingress first, defaults last."""
    routes, defaults = [], []
    for ingress in oldest_first(ingresses):
        for path in paths_of(ingress, host):
            try:
                routes.append(route_of(ingress, path))
            except ValueError:
                continue  # It has been told in an event.
        if backend := ingress["spec"].get("defaultBackend"):
            defaults.append(Route("", False, None, backend_of(ingress, backend), timeout_of(ingress)))
    return sorted(routes, key=lambda route: (-len(route.path.rstrip("/")), not route.exact)) + defaults


def oldest_first(ingresses: Iterable[Ingress]) -> list[Ingress]:
    return sorted(ingresses, key=lambda i: [str(i["metadata"].get(f)) for f in ("creationTimestamp", "name")])


def paths_of(ingress: Ingress, host: str | None = None) -> Iterator[HTTPIngressPath]:
    for rule in ingress["spec"].get("rules", ()):
        if host in (None, rule.get("host", ANY_HOST)):
            yield from rule.get("http", {}).get("paths") or ()


def route_of(ingress: Ingress, path: HTTPIngressPath) -> Route:
    """Raises ValueError. As with ingress-nginx, a rewrite makes the path a regular expression."""
    annotations, text = annotations_of(ingress), path.get("path") or "/"
    target, exact = annotations.get(REWRITE_TARGET, ""), path.get("pathType") == "Exact"
    is_pattern = not exact and (target or annotations.get(USE_REGEX) == "true")
    pattern = Pattern(f"^(?:{text})") if is_pattern else None
    backend = backend_of(ingress, path["backend"])
    return Route(text, exact, pattern, backend, timeout_of(ingress), target if target != text else "")


def is_timeout(text: str) -> bool:
    return re.fullmatch(r"[1-9][0-9]{0,8}", text) is not None


def timeout_of(ingress: Ingress) -> int:
    text = annotations_of(ingress).get(READ_TIMEOUT, "")
    return int(text) if is_timeout(text) else DEFAULT_TIMEOUT_SECONDS


def backend_of(ingress: Ingress, backend: IngressBackend) -> Backend | None:
    if (service := backend.get("service")) is None:
        return None
    port = service.get("port", {})
    return Backend(Key(ingress["metadata"]["namespace"], service["name"]), port.get("name") or port.get("number", 0))


def normalised(path: str) -> str:
    """As a backend will understand it, so that /public/../private is routed as /private."""
    if "%" not in path and "/." not in path and "//" not in path:
        return path
    kept: list[str] = []
    segments = unquote(path, errors="surrogateescape").split("/")
    for segment in segments:
        if segment == "..":
            del kept[-1:]
        elif segment not in ("", "."):
            kept.append(segment)
    return "/" + "/".join(kept) + ("/" if kept and segments[-1] in ("", ".", "..") else "")
