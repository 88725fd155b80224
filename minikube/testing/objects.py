"""Applying objects and waiting for them."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import aclosing
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson

from minikube.api import yaml
from minikube.api.errors import BadRequest, MkubeError
from minikube.api.resource import Key, Object, Resource
from minikube.api.resources import BUILT_IN
from minikube.client import encoding, wire
from minikube.client.http import HttpClient
from minikube.client.informer import list_and_watch
from minikube.client.kubeconfig import ClientConfig
from minikube.client.protocol import Listing, Scope
from minikube.client.rest import RestClient
from minikube.client.watcher import WatchState

Manifest = str | os.PathLike[str] | Mapping[str, Any]

APPLY_SECONDS = 120
SUFFIXES = (".json", ".yaml", ".yml")
BUILT_IN_BY_NAME = {name: resource for resource in reversed(BUILT_IN) for name in wire.names_of(resource)}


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
    reported: list[str] = []
    rest = RestClient(ClientConfig(socket=socket), on_warning=reported.append, timeout=APPLY_SECONDS)
    return [result["object"] for result in rest.call("POST", "/apply", body)["results"]], reported


def locate(rest: RestClient, namespace: str, target: str) -> tuple[Resource[Any], Key]:
    """For a target like "deploy/web"."""
    word, _, name = target.partition("/")
    if not name:
        raise MkubeError(f'"{target}" names no object; write KIND/NAME, like deployment/web')
    resource = find_resource(rest, word)
    return resource, Key(namespace if resource.namespaced else "", wire.check_name(name))


def find_resource(rest: RestClient, word: str) -> Resource[Any]:
    name = word.lower()
    if (resource := BUILT_IN_BY_NAME.get(name) or _named(name, _discovery(rest, "/apis"))) is None:
        raise MkubeError(f'the cluster has no kind "{word}"; check the spelling, or apply its definition first')
    return resource


def stored_resources(rest: RestClient) -> list[Resource[Any]]:
    """In each of their versions, the preferred one first."""
    return [resource for root in ("/api", "/apis") for resource in _stored(_discovery(rest, root))]


def _discovery(rest: RestClient, root: str) -> bytes:
    """It is fetched every time, since a test may have changed it, but is parsed only if that is so."""
    with rest.open("GET", root, headers={"Accept": wire.DISCOVERY}) as response:
        return response.read()


@lru_cache(maxsize=4)
def _stored(discovery: bytes) -> list[Resource[Any]]:
    return [each.resource for each in wire.served(orjson.loads(discovery)) if each.is_stored]


@lru_cache(maxsize=16)
def _named(name: str, discovery: bytes) -> Resource[Any] | None:
    return next((each for each in _stored(discovery) if name in wire.names_of(each)), None)


def listed(rest: RestClient, resource: Resource[Any], namespace: str = "", labels: str = "") -> list[dict[str, Any]]:
    reply = rest.call("GET", resource.path(namespace), query={"labelSelector": labels})
    return list(encoding.listing(resource, reply).items)


async def wait_until(
    client: HttpClient, resource: Resource[Any], key: Key, until: Callable[[dict[str, Any] | None], bool]
) -> Any:
    """The first state of the object that passes the test. While the object does not exist, its state is None."""
    scope = Scope(key.namespace, fields=f"metadata.name={key.name}")
    async with aclosing(list_and_watch(client, resource, scope, WatchState())) as changes:
        while True:
            if isinstance(change := await anext(changes), Listing):
                state = next(iter(change.items), None)
            elif change.type == "BOOKMARK":
                continue
            else:
                state = None if change.type == "DELETED" else change.object
            if until(state):
                return state
