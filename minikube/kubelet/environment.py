"""A container's variables and command line."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

from minikube.api.errors import MkubeError
from minikube.api.resource import Resource, T
from minikube.api.resources import CONFIG_MAPS, SECRETS
from minikube.images.image import ImageConfig
from minikube.kubelet.downward import DownwardApi

if TYPE_CHECKING:
    from minikube.api.types.core import Container, EnvVarSource, Service

REFERENCE = re.compile(r"\$(?:\$|\(([^)]*)\))")
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # The range is what `surrogateescape` makes of stray bytes.


class Lookup(Protocol):
    def __call__(self, resource: Resource[T], name: str) -> T | None: ...


def api_service(address: str) -> Service:
    """For a pod that starts before the API server has made its own Service."""
    return {
        "metadata": {"name": "kubernetes"},
        "spec": {"clusterIP": address, "ports": [{"name": "https", "port": 443}]},
    }


def expand(text: str, variables: Mapping[str, str]) -> str:
    """`$(NAME)` becomes its value if it has one, and `$$` becomes `$`."""
    return REFERENCE.sub(lambda found: "$" if found[1] is None else variables.get(found[1], found[0]), text)


def variables(
    container: Container, downward_api: DownwardApi, services: Iterable[Service], lookup: Lookup
) -> dict[str, str]:
    """Those of Services, then `envFrom`, then `env`, each of which may refer to all that came before it."""
    result: dict[str, str] = {}
    for service in services:
        result |= _service_variables(service)
    for source in container.get("envFrom", ()):
        if "configMapRef" in source:
            entries = _entries(CONFIG_MAPS, source["configMapRef"], lookup)
        else:
            entries = _entries(SECRETS, source["secretRef"], lookup)
        result |= {source.get("prefix", "") + name: value for name, value in entries.items()}
    for variable in container.get("env", ()):
        if "valueFrom" not in variable:
            result[variable["name"]] = expand(variable.get("value", ""), result)
        elif (value := _value_from(variable["valueFrom"], container, downward_api, lookup)) is not None:
            result[variable["name"]] = value
    for name, value in result.items():
        if _NOT_TEXT.search(value):
            raise MkubeError(f"the variable {name} holds a NUL byte or invalid UTF-8; mount it as a file instead")
    return result


def command_line(container: Container, image: ImageConfig, variables: Mapping[str, str]) -> list[str]:
    """`command` replaces the image's Entrypoint and Cmd, and `args` only its Cmd."""
    command = [expand(word, variables) for word in container.get("command", ())]
    arguments = [expand(word, variables) for word in container.get("args", ())]
    return [*command, *arguments] if command else [*image.entrypoint, *(arguments or image.cmd)]


def _value_from(source: EnvVarSource, container: Container, downward_api: DownwardApi, lookup: Lookup) -> str | None:
    if "fieldRef" in source:
        return downward_api.field(source["fieldRef"]["fieldPath"])
    if "resourceFieldRef" in source:
        return downward_api.resource(source["resourceFieldRef"], container["name"])
    resource: Resource[Any] = CONFIG_MAPS if "configMapKeyRef" in source else SECRETS
    reference = source.get("configMapKeyRef") or source["secretKeyRef"]
    value = _entries(resource, reference, lookup).get(reference["key"])
    if value is None and not reference.get("optional"):
        namespace = downward_api.pod["metadata"]["namespace"]
        raise MkubeError(f"couldn't find key {reference['key']} in {resource.kind} {namespace}/{reference['name']}")
    return value


def _entries(resource: Resource[Any], reference: Mapping[str, Any], lookup: Lookup) -> Mapping[str, str]:
    name = reference.get("name", "")
    found = lookup(resource, name)
    if found is None and not reference.get("optional"):
        raise MkubeError(f'{resource.kind.lower()} "{name}" not found')
    data: Mapping[str, str] = (found or {}).get("data", {})
    if resource is CONFIG_MAPS:
        return data
    return {key: base64.b64decode(value or "").decode(errors="surrogateescape") for key, value in data.items()}


def _service_variables(service: Service) -> dict[str, str]:
    address, ports = service["spec"].get("clusterIP", "None"), service["spec"].get("ports")
    if address in ("", "None") or not ports:
        return {}
    result = {"SERVICE_HOST": address, "SERVICE_PORT": str(ports[0]["port"])}
    for port in ports:
        number, protocol = port["port"], port.get("protocol", "TCP")
        url, link = f"{protocol.lower()}://{address}:{number}", f"PORT_{number}_{protocol}"
        if port.get("name"):
            result[f"SERVICE_PORT_{port['name']}"] = str(number)
        result.setdefault("PORT", url)
        result |= {link: url, f"{link}_PROTO": protocol.lower(), f"{link}_PORT": str(number), f"{link}_ADDR": address}
    prefix = service["metadata"]["name"]
    return {f"{prefix}_{name}".upper().replace("-", "_"): value for name, value in result.items()}
