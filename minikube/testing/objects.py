"""Applying objects and waiting for them."""

import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any

import httpx
import orjson

from minikube.api import yaml
from minikube.api.errors import BadRequest, Expired, MkubeError, Unreachable
from minikube.api.meta import condition_of
from minikube.api.resource import Key, Object, Resource
from minikube.api.resources import BUILT_IN
from minikube.client import wire
from minikube.client.http import HttpClient
from minikube.client.protocol import Scope

Manifest = str | os.PathLike[str] | Mapping[str, Any]

APPLY_SECONDS = 120
SUFFIXES = (".json", ".yaml", ".yml")
READY_WHEN = {
    "Pod": "Ready",
    "Node": "Ready",
    "Job": "Complete",
    "PersistentVolumeClaim": "Bound",
    "CustomResourceDefinition": "Established",
}


def read(manifests: Sequence[Manifest]) -> list[dict[str, Any]]:
    return yaml.objects(document for manifest in manifests for document in _documents(manifest))


def _documents(manifest: Manifest) -> Iterator[Any]:
    if isinstance(manifest, Mapping):
        yield dict(manifest)
    elif isinstance(manifest, str) and ("\n" in manifest or manifest.lstrip().startswith("{")):
        yield from _load(manifest.encode())
    else:
        path = Path(manifest)
        files = sorted(each for each in path.iterdir() if each.suffix in SUFFIXES) if path.is_dir() else [path]
        if not files:
            raise MkubeError(f"the folder {path} has no file that ends in {' or '.join(SUFFIXES)}")
        for file in files:
            try:
                yield from _load(file.read_bytes())
            except BadRequest as error:
                raise MkubeError(f"cannot read {file}: {error}") from None


def _load(text: bytes) -> Sequence[Any]:
    documents, repeated_keys = yaml.load(text)
    for warning in repeated_keys:
        warnings.warn(warning, stacklevel=1)
    return documents


def apply(socket: Path, namespace: str, objects: Sequence[Object]) -> tuple[list[dict[str, Any]], list[str]]:
    """The results, and the server's warnings. Objects that name no namespace go to this one."""
    items = []
    for each in objects:
        metadata = each.get("metadata") or {}
        items.append({**each, "metadata": {**metadata, "namespace": metadata.get("namespace") or namespace}})
    body = {"apiVersion": "v1", "kind": "List", "items": items}
    try:
        with httpx.Client(transport=httpx.HTTPTransport(uds=str(socket), verify=False), timeout=APPLY_SECONDS) as http:
            reply = http.post("http://mkube/apply", content=orjson.dumps(body), headers={"Accept": "application/json"})
    except httpx.TransportError as error:
        raise Unreachable(f"no answer from the cluster: {error}") from error
    if not reply.is_success:
        raise wire.error_of(reply.status_code, reply.content)
    quoted = (header.partition('"')[2].removesuffix('"') for header in reply.headers.get_list("Warning"))
    return [result["object"] for result in reply.json()["results"]], [re.sub(r"\\(.)", r"\1", text) for text in quoted]


async def locate(client: HttpClient, namespace: str, target: str) -> tuple[Resource[Any], Key]:
    """For a target like "deploy/web"."""
    word, _, name = target.partition("/")
    if not name:
        raise MkubeError(f'"{target}" names no object; write KIND/NAME, like deployment/web')
    resource = await resource_called(client, word)
    return resource, Key(namespace if resource.namespaced else "", wire.check_name(name))


async def resource_called(client: HttpClient, word: str) -> Resource[Any]:
    def among(resources: Sequence[Resource[Any]]) -> Resource[Any] | None:
        spelled = ((each, (each.kind.lower(), each.plural, each.name, *each.short_names)) for each in resources)
        return next((each for each, spellings in spelled if word.lower() in spellings), None)

    if (resource := among(BUILT_IN) or among(await client.resources())) is None:
        raise MkubeError(f'the cluster has no kind "{word}"; check the spelling, or apply its definition first')
    return resource


async def follow(
    client: HttpClient, resource: Resource[Any], key: Key, until: Callable[[dict[str, Any] | None], bool]
) -> Any:
    """The first state of the object that passes the test. While the object does not exist, its state is None."""
    scope = Scope(key.namespace, fields=f"metadata.name={key.name}")
    while True:
        listing = await client.list(resource, scope)
        if until(state := next(iter(listing.items), None)):
            return state
        with suppress(Expired):
            async with aclosing(client.watch(resource, scope, since=listing.revision)) as events:
                async for event in events:
                    if event.type != "BOOKMARK" and until(state := None if event.type == "DELETED" else event.object):
                        return state


def meets(obj: Object, wanted: str) -> bool:
    """`wanted` is a phase, a condition's type, or that with a status: "Succeeded", "Available", "Ready=False"."""
    status = obj.get("status") or {}
    type_, _, truth = wanted.partition("=")
    condition, generation = condition_of(obj, type_) or {}, obj["metadata"].get("generation", 0)
    # What a controller said of an earlier spec does not count.
    is_current = str(condition.get("observedGeneration", status.get("observedGeneration", generation))) == str(
        generation
    )
    return status.get("phase") == wanted or (is_current and condition.get("status") == (truth or "True"))


def is_ready(obj: Object) -> bool:
    if not any((each.api_version, each.kind) == (obj["apiVersion"], obj["kind"]) for each in BUILT_IN):
        return meets(obj, "Ready")
    status, generation = obj.get("status") or {}, obj["metadata"].get("generation", 0)
    is_current = status.get("observedGeneration", 0) >= generation

    def all_are(wanted: int, *counts: str) -> bool:
        return is_current and all(status.get(count, 0) == wanted for count in counts)

    match obj["kind"]:
        case "Deployment" | "StatefulSet":
            return all_are(obj["spec"]["replicas"], "replicas", "updatedReplicas", "availableReplicas")
        case "ReplicaSet" | "ReplicationController":
            return all_are(obj["spec"]["replicas"], "replicas", "availableReplicas")
        case "DaemonSet":
            return all_are(status.get("desiredNumberScheduled", 0), "updatedNumberScheduled", "numberAvailable")
        case kind:
            return kind not in READY_WHEN or meets(obj, READY_WHEN[kind])
