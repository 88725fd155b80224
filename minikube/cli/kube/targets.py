"""Which objects a command means: TYPE NAME..., TYPE/NAME..., a selector, or those in files."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import click

from minikube.api.errors import MkubeError, NotFound
from minikube.api.resource import Object, Resource
from minikube.cli.kube.session import ApiSession
from minikube.client.wire import check_name


class ObjectRef(NamedTuple):
    """One object, or with no name all that the selectors match."""

    resource: Resource[Any]
    namespace: str
    name: str = ""
    labels: str = ""
    fields: str = ""

    @classmethod
    def of(cls, resource: Resource[Any], obj: Object) -> "ObjectRef":
        return cls(resource, obj["metadata"].get("namespace", ""), obj["metadata"].get("name", ""))

    def path(self, subresource: str = "") -> str:
        return self.resource.path(self.namespace, self.name, subresource)

    @property
    def collection(self) -> str:
        return self.resource.path(self.namespace)

    @property
    def selectors(self) -> dict[str, str]:
        """For a list or a watch of `collection`."""
        return {
            "labelSelector": self.labels,
            "fieldSelector": f"metadata.name={self.name}" if self.name else self.fields,
        }

    @property
    def kind(self) -> str:
        """As kubectl reports it: "pod", "deployment.apps"."""
        return ".".join(filter(None, (self.resource.kind.lower(), self.resource.group)))

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


class Selection(NamedTuple):
    """What the user typed, not yet looked up."""

    words: Sequence[str] = ()
    files: Sequence[str] = ()
    recursive: bool = False
    labels: str = ""
    fields: str = ""
    select_all: bool = False
    all_namespaces: bool = False

    def targets(self, session: ApiSession, *, bare_type: bool = False) -> list[ObjectRef]:
        """`bare_type` lets a type with no name or selector mean all of it, which is safe for verbs that only read."""
        if self.files:
            if self.words:
                raise click.UsageError("give either -f or the objects' names, not both")
            if self.fields:
                raise click.UsageError("--field-selector cannot be used with -f; choose among a file's objects with -l")
            return [target._replace(name=check_name(target.name)) for target, _ in self.manifests(session)]
        if not self.words:
            raise click.UsageError("name the objects, as in `pods`, `pod web` or `deployment/web`, or give -f FILE")
        named = _named(self.words)
        if any(name for _, name in named):
            if self.labels or self.fields or self.select_all:
                raise click.UsageError("name cannot be provided when a selector is specified")
        elif not (bare_type or self.labels or self.fields or self.select_all):
            raise click.UsageError("resource(s) were provided, but no name was specified; add a name, -l or --all")
        return [self._target(session, each, name) for word, name in named for each in session.resources(word)]

    def manifests(self, session: ApiSession) -> Iterator[tuple[ObjectRef, dict[str, Any]]]:
        """Each kind is looked up only when it is reached, since an earlier manifest may be its CRD."""
        for manifest in self.read():
            resource, metadata = session.resource_of(manifest), manifest.get("metadata") or {}
            namespace = namespace_for(session, manifest) if resource.namespaced else ""
            yield ObjectRef(resource, namespace, str(metadata.get("name") or "")), manifest

    def read(self) -> list[dict[str, Any]]:
        from minikube.cli.kube import manifests

        if not self.files:
            raise click.UsageError("must specify -f FILE")
        objects = manifests.read(self.files, recursive=self.recursive)
        if chosen := [each for each in objects if _matches(self.labels, _labels_in(each))]:
            return chosen
        raise MkubeError(f"no object in {', '.join(self.files)} has the labels {self.labels}")

    def objects(self, session: ApiSession, *, bare_type: bool = False) -> Iterator[tuple[ObjectRef, dict[str, Any]]]:
        return fetch(session, self.targets(session, bare_type=bare_type))

    def one(self, session: ApiSession) -> tuple[ObjectRef, dict[str, Any]]:
        targets = self.targets(session)
        found = [(ObjectRef.of(target.resource, obj), obj) for target in targets for obj in get(session, target)]
        if len(found) != 1:
            raise MkubeError(f"this command takes one object, and {len(found)} match; name it as TYPE/NAME")
        return found[0]

    def _target(self, session: ApiSession, resource: Resource[Any], name: str) -> ObjectRef:
        if name and self.all_namespaces and resource.namespaced:
            raise MkubeError("a resource cannot be retrieved by name across all namespaces")
        namespace = session.namespace if resource.namespaced and not self.all_namespaces else ""
        return ObjectRef(resource, namespace, name, self.labels, self.fields)


def namespace_for(session: ApiSession, manifest: Object) -> str:
    own = (manifest.get("metadata") or {}).get("namespace")
    if own and session.explicit_namespace not in (None, own):
        raise MkubeError(
            f'the namespace from the provided object "{own}" does not match the namespace "{session.namespace}". '
            f"You must pass '--namespace={own}' to perform this operation."
        )
    return check_name(str(own or session.namespace))


def get(session: ApiSession, target: ObjectRef) -> list[dict[str, Any]]:
    if target.name:
        return [session.rest.call("GET", target.path())]
    return with_kinds(target, session.rest.call("GET", target.collection, query=target.selectors))


def get_if_present(session: ApiSession, target: ObjectRef) -> dict[str, Any] | None:
    try:
        return get(session, target)[0]
    except NotFound:
        return None


def with_kinds(target: ObjectRef, listing: Object) -> list[dict[str, Any]]:
    kind = {"apiVersion": target.resource.api_version, "kind": target.resource.kind}
    return [kind | item for item in listing.get("items") or ()]


def fetch(session: ApiSession, targets: Sequence[ObjectRef]) -> Iterator[tuple[ObjectRef, dict[str, Any]]]:
    """One that is missing is reported, and the others are still fetched."""
    for target in targets:
        found = []
        with session.continue_on_error():
            found = get(session, target)
        yield from ((ObjectRef.of(target.resource, obj), obj) for obj in found)


def report_none_found(targets: Sequence[ObjectRef], what: str = "resources") -> None:
    namespace = next((target.namespace for target in targets if target.namespace), "")
    click.echo(f"No {what} found in {namespace} namespace." if namespace else f"No {what} found", err=True)


def _matches(selector: str, labels: dict[str, str]) -> bool:
    if not selector:
        return True
    from minikube.api.selectors import parse_labels

    return parse_labels(selector).matches(labels)


def _labels_in(manifest: Object) -> dict[str, str]:
    metadata = manifest.get("metadata") or {}
    if isinstance(metadata, dict) and isinstance(labels := metadata.get("labels") or {}, dict):
        return labels
    field = "metadata.labels" if isinstance(metadata, dict) else "metadata"
    raise MkubeError(f"the {field} of a {manifest.get('kind')} is not a mapping; check its indentation")


def _named(words: Sequence[str]) -> list[tuple[str, str]]:
    if not any("/" in word for word in words):
        names = [*map(check_name, words[1:])] or [""]
        return [(word, name) for word in words[0].split(",") for name in names]
    pairs = [word.split("/") for word in words]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise click.UsageError("write every object as TYPE/NAME, or give one TYPE and then the names")
    return [(word, check_name(name)) for word, name in pairs]
