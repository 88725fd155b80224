"""The parts of the API's HTTP form that the blocking and the async client share."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from minikube.api.errors import ApiError, MkubeError, NotFound
from minikube.api.resource import Resource

PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
    "apply": "application/apply-patch+yaml",
}
DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class DiscoveredResource(NamedTuple):
    resource: Resource[Any]
    singular: str
    verbs: tuple[str, ...]

    @property
    def is_stored(self) -> bool:
        return {"list", "watch", "delete"} <= set(self.verbs)


def served(discovery: Mapping[str, Any]) -> Iterator[DiscoveredResource]:
    """The resources in an aggregated discovery document, each group's preferred version first."""
    for group in discovery.get("items") or ():
        for version in group.get("versions") or ():
            api_version = "/".join(filter(None, (group["metadata"].get("name"), version["version"])))
            for entry in version.get("resources") or ():
                if not (kind := (entry.get("responseKind") or {}).get("kind")):
                    continue  # Only its subresources are served.
                resource: Resource[Any] = Resource(
                    api_version,
                    entry["resource"],
                    kind,
                    namespaced=entry["scope"] == "Namespaced",
                    short_names=tuple(entry.get("shortNames") or ()),
                    categories=tuple(entry.get("categories") or ()),
                )
                yield DiscoveredResource(resource, entry.get("singularResource", ""), tuple(entry.get("verbs") or ()))


def stale_versions(discovery: Mapping[str, Any]) -> Iterator[str]:
    for group in discovery.get("items") or ():
        for version in group.get("versions") or ():
            if version.get("freshness") == "Stale":
                yield f"{group['metadata'].get('name')}/{version['version']}"


def error_of(code: int, body: bytes) -> ApiError:
    """Most failures are a Status, but an unknown path or a proxy answers in plain text."""
    with suppress(orjson.JSONDecodeError):
        if isinstance(status := orjson.loads(body), dict) and status.get("kind") == "Status":
            return ApiError.from_status(status)
    if code == NotFound.code:
        return NotFound("the server could not find the requested resource")
    return ApiError.from_status({"code": code, "message": body.decode(errors="replace").strip() or f"HTTP {code}"})


def check_name(name: str) -> str:
    """A name becomes one segment of a URL, where an empty one would mean every object and ".." their parent."""
    if name in ("", ".", "..") or "/" in name:
        raise MkubeError(f'"{name}" cannot be a name: it may not be empty, "." or "..", nor contain "/"')
    return name


def names_of(resource: Resource[Any], singular: str = "") -> set[str]:
    """The words by which a user may name a resource: "deploy", "deployments.apps" and so on."""
    stems = {resource.plural, resource.kind.lower(), singular, *resource.short_names} - {""}
    endings = ("", f".{resource.group}", f".{resource.version}.{resource.group}")
    return {stem + ending for stem in stems for ending in endings}
