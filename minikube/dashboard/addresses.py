"""Where a Service, an Ingress or a route answers. It is a link only if a browser would reach the cluster by it."""

import re
import shlex
from collections.abc import Iterator, Sequence
from urllib.parse import quote, urlsplit

from minikube.api import gateways, ingresses
from minikube.api.meta import is_true, key_of
from minikube.api.resource import Object
from minikube.api.resources import INGRESS_CLASSES
from minikube.dashboard.naming import Row
from minikube.diagnose.view import ClusterView
from minikube.network.gateway_api.hostnames import intersect

IngressUrls = tuple[str, str] | None

HOST = re.compile(r"[-.a-z0-9]+|[:.0-9a-f]+")
LOCALHOST = ("127.0.0.1", "::1")  # Where a browser sends every name that ends in .localhost.


def of_service(service: Object, urls: IngressUrls) -> Iterator[Row]:
    balanced = service.get("status", {}).get("loadBalancer", {}).get("ingress") or [{}]
    namespace, name = key_of(service)
    for port in service["spec"].get("ports", ()):
        if port.get("protocol", "TCP") != "TCP":
            continue
        is_secure = port["port"] == 443 or "https" in (port.get("name"), port.get("appProtocol"))
        scheme = "https" if is_secure else "http"
        if address := balanced[0].get("ip") or balanced[0].get("hostname"):
            yield from _address(scheme, address, port["port"])
        elif urls and port.get("nodePort"):
            yield from _address(scheme, urlsplit(urls[0]).hostname or "", port["nodePort"])
        else:
            inside = f"{name}.{namespace}:{port['port']}"
            yield {"text": inside, "command": f"mkube shell -- curl {scheme}://{inside}/"}


async def of_ingress(view: ClusterView, ingress: Object, urls: IngressUrls) -> list[Row]:
    spec = ingress["spec"]
    is_ours = ingresses.is_ours(ingress, await view.all(INGRESS_CLASSES))
    secured = {host for each in spec.get("tls", ()) for host in each.get("hosts", ())}
    found: list[Row] = []
    for rule in spec.get("rules") or [{}]:
        host = rule.get("host", "")
        for path in (each.get("path") or "/" for each in rule.get("http", {}).get("paths", [{}])):
            if urls and is_ours:
                url = urlsplit(urls[host in secured])
                start = re.split(r"[(\[*?+|$\\]", path)[0]  # It may be a regular expression.
                found += _address(url.scheme, url.hostname or "", url.port, host, start)
            else:
                found.append({"text": f"{host or '*'}{path}"})
    return found


async def of_route(view: ClusterView, route: Object) -> list[Row]:
    spec = route.get("spec", {})
    matches = [match for rule in spec.get("rules") or [{}] for match in rule.get("matches") or [{}]]
    paths = [match.get("path", {}) for match in matches]
    starts = [path.get("value", "/") for path in paths if path.get("type") != "RegularExpression"] or ["/"]
    found: list[Row] = []
    for parent in route.get("status", {}).get("parents", ()):
        reference, holder = parent.get("parentRef", {}), {"status": parent}
        if not (is_true(holder, "Accepted") and (key := gateways.parent_key(reference, route))):
            continue
        if gateway := await view.get(gateways.GATEWAYS, key):
            found += _through(gateway, reference, spec.get("hostnames") or [""], starts)
    return found or [{"text": host} for host in spec.get("hostnames", ())]


def _through(gateway: Object, reference: Object, hosts: Sequence[str], paths: Sequence[str]) -> Iterator[Row]:
    address = (gateway.get("status", {}).get("addresses") or [{}])[0].get("value", "")
    for listener in gateway["spec"]["listeners"]:
        name, port, own = listener["name"], listener["port"], listener.get("hostname", "")
        is_chosen = (reference.get("sectionName", name), reference.get("port", port)) == (name, port)
        if is_chosen and listener["protocol"] in ("HTTP", "HTTPS"):
            for host in (
                max(own, each, key=lambda text: len(text.strip("*"))) for each in hosts if intersect(own, each)
            ):
                for path in paths:
                    yield from _address(listener["protocol"].lower(), address, port, host, path)


def _address(scheme: str, address: str, port: object, host: str = "", path: str = "/") -> Iterator[Row]:
    """`address` is what to dial, and `host` the name to ask it for. Nothing, if either is no name or address."""
    name = host.replace("*", "www") or address
    if not (HOST.fullmatch(address) and HOST.fullmatch(name) and isinstance(port, int)):
        return
    text = f"{_bracketed(name)}:{port}/{quote(path.removeprefix('/'), safe='/%')}"
    url, text = f"{scheme}://{text}", text.removesuffix("/")
    if not host or (address in LOCALHOST and f".{name}".endswith(".localhost")):
        yield {"text": text, "url": url}
    else:
        yield {"text": text, "command": shlex.join(["curl", "--connect-to", f"::{_bracketed(address)}:", url])}


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
