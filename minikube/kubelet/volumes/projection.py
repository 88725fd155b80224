"""The files of a volume that is made from API objects: ConfigMaps, Secrets, the downward API and tokens."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from minikube.api import clock, pods
from minikube.api.errors import MkubeError
from minikube.api.resource import Key, Object, Resource
from minikube.api.resources import CONFIG_MAPS, SECRETS, SERVICE_ACCOUNTS
from minikube.client.protocol import Client
from minikube.kubelet.downward import DownwardApi
from minikube.kubelet.environment import Lookup
from minikube.kubelet.volumes.files import File

if TYPE_CHECKING:
    from minikube.api.types import core

DEFAULT_MODE = 0o644
LONGEST_TOKEN_USE = 24 * 3600
MANY_KEYS, MANY_BYTES = 8, 64 << 10
MISSING_KEY = {
    "ConfigMap": "configmap references non-existent config key",
    "Secret": "references non-existent secret key",
}


class Projection(NamedTuple):
    """Each of the four kinds of volume is a projected one with one source."""

    sources: Sequence[core.VolumeProjection]
    mode: int

    def token_projections(self) -> list[core.ServiceAccountTokenProjection]:
        return [source["serviceAccountToken"] for source in self.sources if "serviceAccountToken" in source]


class Token(NamedTuple):
    text: str
    renew_at: float
    expires: str


def projection_of(volume: core.Volume) -> Projection | None:
    if "projected" in volume:
        return Projection(volume["projected"].get("sources") or (), _mode(volume["projected"]))
    if "downwardAPI" in volume:
        items = volume["downwardAPI"].get("items", [])
        return Projection([{"downwardAPI": {"items": items}}], _mode(volume["downwardAPI"]))
    if "configMap" in volume:
        config = volume["configMap"]
        return Projection([{"configMap": _source(config.get("name", ""), config)}], _mode(config))
    if "secret" in volume:
        secret = volume["secret"]
        return Projection([{"secret": _source(secret.get("secretName", ""), secret)}], _mode(secret))
    return None


def files_of(
    projection: Projection, downward_api: DownwardApi, lookup: Lookup, tokens: Mapping[str, Token]
) -> dict[str, File]:
    """By path. `tokens` are by path too."""
    files: dict[str, File] = {}
    mode = projection.mode
    for source in projection.sources:
        if "configMap" in source:
            files |= _object_files(CONFIG_MAPS, source["configMap"], lookup, mode)
        elif "secret" in source:
            files |= _object_files(SECRETS, source["secret"], lookup, mode)
        elif "downwardAPI" in source:
            for item in source["downwardAPI"].get("items", ()):
                files[item["path"]] = File(_downward_value(item, downward_api).encode(), item.get("mode", mode))
        elif "serviceAccountToken" in source:
            path = source["serviceAccountToken"]["path"]
            owner = _common_run_as_user(downward_api.pod["spec"])
            private = owner is not None or "fsGroup" in downward_api.pod["spec"].get("securityContext", {})
            files[path] = File(tokens[path].text.encode(), 0o600 if private else mode, owner)
    return files


def is_large(projection: Projection, lookup: Lookup) -> bool:
    """Whether making its files would keep other work waiting."""
    objects: list[Object | None] = []
    for source in projection.sources:
        if "configMap" in source:
            objects.append(lookup(CONFIG_MAPS, source["configMap"].get("name", "")))
        elif "secret" in source:
            objects.append(lookup(SECRETS, source["secret"].get("name", "")))
    values = [v for each in objects if each for field in ("data", "binaryData") for v in each.get(field, {}).values()]
    return len(values) > MANY_KEYS or sum(len(value or "") for value in values) > MANY_BYTES


def nested_mounts(spec: core.PodSpec, volume: str) -> Iterator[str]:
    """The paths within a volume at which some container mounts another."""
    for container in pods.containers(spec):
        mounts = container.get("volumeMounts", ())
        paths = [os.path.normpath("/" + mount["mountPath"].lstrip("/")) for mount in mounts]
        for mount, outer in zip(mounts, paths, strict=True):
            if mount["name"] == volume and not mount.get("subPath") and not mount.get("subPathExpr"):
                within = outer.rstrip("/") + "/"
                yield from (
                    inner.removeprefix(within) for inner in paths if inner != outer and inner.startswith(within)
                )


async def request_token(client: Client, pod: core.Pod, requested: Mapping[str, Any]) -> Token:
    """A token that is invalid once the pod is gone, to be renewed after four fifths of its life."""
    metadata, asked_at = pod["metadata"], clock.now()
    spec = {
        "audiences": [requested["audience"]] if requested.get("audience") else [],
        "expirationSeconds": requested.get("expirationSeconds", 3600),
        "boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": metadata["name"], "uid": metadata["uid"]},
    }
    account = Key(metadata["namespace"], pod["spec"].get("serviceAccountName") or "default")
    request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": spec}
    status = (await client.subresource("POST", SERVICE_ACCOUNTS, account, "token", request))["status"]
    life = max(clock.parse(status["expirationTimestamp"]) - asked_at, 60)  # The server's clock may be behind.
    return Token(status["token"], asked_at + min(0.8 * life, LONGEST_TOKEN_USE), status["expirationTimestamp"])


def _common_run_as_user(spec: core.PodSpec) -> int | None:
    """The `runAsUser` of every container that the pod began with, if they agree."""
    shared = spec.get("securityContext", {}).get("runAsUser")
    containers = (*spec.get("initContainers", ()), *spec["containers"])
    users = {container.get("securityContext", {}).get("runAsUser", shared) for container in containers}
    return users.pop() if len(users) == 1 else None


def _mode(volume: Mapping[str, Any]) -> int:
    mode: int = volume.get("defaultMode", DEFAULT_MODE)
    return mode


def _source(name: str, volume: core.ConfigMapVolumeSource | core.SecretVolumeSource) -> core.SecretProjection:
    return {"name": name, "items": volume.get("items", []), "optional": volume.get("optional", False)}


def _downward_value(item: core.DownwardAPIVolumeFile, downward_api: DownwardApi) -> str:
    if "fieldRef" in item:
        return downward_api.field(item["fieldRef"]["fieldPath"])
    return downward_api.resource(item["resourceFieldRef"])


def _object_files(resource: Resource[Any], source: core.SecretProjection, lookup: Lookup, mode: int) -> dict[str, File]:
    name, optional = source.get("name", ""), source.get("optional", False)
    found = lookup(resource, name)
    if found is None:
        if optional:
            return {}
        raise MkubeError(f'{resource.kind.lower()} "{name}" not found')
    plain = found.get("data", {}) if resource is CONFIG_MAPS else {}
    encoded = found.get("binaryData" if resource is CONFIG_MAPS else "data", {})
    data = {key: text.encode() for key, text in plain.items()}
    data |= {key: base64.b64decode(text or "") for key, text in encoded.items()}
    files = {}
    for item in source.get("items") or [{"key": key, "path": key} for key in data]:
        if item["key"] in data:
            files[item["path"]] = File(data[item["key"]], item.get("mode", mode))
        elif not optional:
            raise MkubeError(f"{MISSING_KEY[resource.kind]}: {item['key']}")
    return files
