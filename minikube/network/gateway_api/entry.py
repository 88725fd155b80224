"""By which listener and host a client reaches a Gateway or an HTTPRoute, for `Cluster.url`."""

from typing import NamedTuple

from minikube.api.errors import MkubeError
from minikube.api.gateways import CLASSES, GATEWAYS, HTTP_ROUTES, by_parent, service_key
from minikube.api.meta import is_true, key_of
from minikube.api.resource import Key, Object
from minikube.client.context import Context
from minikube.network.gateway_api import hostnames, rules
from minikube.network.gateway_api.listeners import attached_to
from minikube.network.gateway_api.objects import GatewayObjects, watching
from minikube.network.ingress.model import BackendRef


class Entry(NamedTuple):
    service: Key  # The Gateway's.
    port: int
    host: str
    is_https: bool
    backends: set[BackendRef]


async def find(context: Context, kind: str, key: Key, port: int, host: str) -> Entry:
    """`port` and `host` may be empty. Raises ConnectionError for what may yet come right, and otherwise MkubeError."""
    async with watching(context, {each.plural: each for each in (CLASSES, GATEWAYS, HTTP_ROUTES)}) as objects:
        if (obj := (objects.gateways if kind == GATEWAYS.kind else objects.routes).get(key)) is None:
            raise ConnectionError("it does not exist")
        gateways = [obj] if kind == GATEWAYS.kind else list(filter(None, map(objects.gateways.get, by_parent(obj))))
        ours = sorted(filter(objects.class_of, gateways), key=key_of)
        if gateways and not ours:
            raise MkubeError(f"{kind.lower()}/{key.name} is of another class; ask for the URL of its Gateway's Service")
        entries = []
        for gateway in ours:
            routes = objects.routes.index(by_parent)[key] if obj is gateway else [obj]
            for route in sorted(routes, key=key_of):
                entries += _entries(gateway, route, host, objects)
        if not (entries := [each for each in entries if port in (0, each.port)]):
            raise ConnectionError("no accepted route is on a programmed listener with that port and host")
        return max(entries, key=lambda each: each.is_https)  # Plain HTTP often only redirects.


def _entries(gateway: Object, route: Object, host: str, objects: GatewayObjects) -> list[Entry]:
    statuses = gateway.get("status", {}).get("listeners", ())
    programmed = {each["name"] for each in statuses if is_true({"status": each}, "Programmed")}
    names = set() if rules.refusal(route, objects) else programmed & attached_to(route, gateway, objects)
    entries = []
    for listener in (each for each in gateway["spec"]["listeners"] if each["name"] in names):
        for hostname in route["spec"].get("hostnames") or [hostnames.ANY]:
            both = {hostname, listener.get("hostname", hostnames.ANY)}
            for candidate in [host] if host else sorted(both):
                if both <= set(hostnames.patterns_of(candidate)):
                    chosen, is_https = candidate.replace("*", "any"), listener["protocol"] == "HTTPS"
                    backends = rules.backends_of(route)
                    entries.append(Entry(service_key(key_of(gateway)), listener["port"], chosen, is_https, backends))
    return entries
