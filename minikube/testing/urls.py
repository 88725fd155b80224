"""Which port or host of an object `Cluster.url` means."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from minikube.api import gateways, pods
from minikube.api.errors import MkubeError


class Destination(NamedTuple):
    scheme: str = "http"
    port: int = 0
    host: str = ""


def destination(target: str, obj: Mapping[str, Any], port: int | str | None, host: str | None) -> Destination:
    kind, spec = obj["kind"], obj.get("spec", {})
    if kind in ("Gateway", "HTTPRoute") and obj["apiVersion"].startswith(f"{gateways.GROUP}/"):
        if not str(port or 0).isdecimal():
            raise MkubeError(f"choose a listener of {target} by the number of its port")
        return Destination(port=int(port or 0), host=(host or "").lower())
    if kind not in ("Service", "Ingress", "Pod"):
        raise MkubeError(f"{target} has no URL; name a Service, an Ingress, a Gateway, an HTTPRoute or a pod")
    if kind == "Ingress":
        if port is not None:
            raise MkubeError(f"{target} has no ports to choose from; choose one of its rules with host=")
        first = (spec.get("rules") or [{}])[0].get("host", "")
        return Destination(host=(host or first).lower().replace("*", "any"))
    if host is not None:
        raise MkubeError(f"host= chooses a rule of an Ingress; choose a port of {target} with port=")
    if spec.get("type") == "ExternalName":
        raise MkubeError(f"{target} is only another name for {spec['externalName']}; use that")
    port = int(port) if isinstance(port, str) and port.isdecimal() else port
    if kind == "Service":
        return _choose(target, spec.get("ports", []), port)
    containers = pods.containers_and_sidecars(spec)
    declared = [
        {**each, "port": each["containerPort"]} for container in containers for each in container.get("ports", ())
    ]
    undeclared = [{"port": port}] if isinstance(port, int) and 0 < port < 65536 else []
    return _choose(target, [*declared, *undeclared], port)


def _choose(target: str, ports: list[dict[str, Any]], wanted: int | str | None) -> Destination:
    """Unless one is asked for: the only one, or else the one named http."""
    tcp = [port for port in ports if port.get("protocol", "TCP") == "TCP"]
    asked = "http" if wanted is None else wanted
    matching = tcp if wanted is None and len(tcp) == 1 else [p for p in tcp if asked in (p["port"], p.get("name"))]
    if not matching:
        choices = ", ".join(f"{port['port']} ({port['name']})" if "name" in port else str(port["port"]) for port in tcp)
        problem = (
            f"has no TCP port {wanted}"
            if wanted is not None
            else "has several ports"
            if tcp
            else "declares no TCP port"
        )
        raise MkubeError(f"{target} {problem}; give port=" + (f", one of {choices}" if tcp else ""))
    chosen = matching[0]
    return Destination(
        "https" if "https" in (chosen.get("name"), chosen.get("appProtocol")) else "http", chosen["port"]
    )
