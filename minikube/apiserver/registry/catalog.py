"""Which resources are served: the built-in ones, and one for each version of each established definition."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from minikube.api.errors import BadRequest, NotFound
from minikube.api.kinds import Rules, rules_for, rules_for_custom
from minikube.api.meta import is_true
from minikube.api.resource import Json, Resource
from minikube.api.resources import BINDINGS, BUILT_IN, CUSTOM_RESOURCE_DEFINITIONS, NAMESPACES
from minikube.api.schema import Schema, custom_schema, decode, schema_for
from minikube.apiserver.registry.computed import COMPUTED, METRICS_RULES
from minikube.apiserver.registry.views import BUILT_IN_VIEWS, View, at_version
from minikube.store.protocol import Change, Record, Store
from minikube.store.records import encode

ALL_VERBS = ("create", "delete", "deletecollection", "get", "list", "patch", "update", "watch")
UNKNOWN_RESOURCE = "the server could not find the requested resource"


@dataclass(frozen=True, eq=False)
class Served:
    """One resource at one version. Its schema and rules are compiled when a request first needs them."""

    resource: Resource[Any]
    stored: Resource[Any]  # Differs if this is a view of another resource.
    view: View | None = None
    definition: Any = None  # Of a custom resource.

    @cached_property
    def collection(self) -> str:
        return self.stored.name

    @cached_property
    def version(self) -> Any:
        """This version's entry in the definition."""
        return next(entry for entry in self.definition["spec"]["versions"] if entry["name"] == self.resource.version)

    @cached_property
    def rules(self) -> Rules:
        if self.definition:
            return rules_for_custom(self.definition, self.resource.version)
        return METRICS_RULES.get(self.resource) or rules_for(self.resource)

    @cached_property
    def schema(self) -> Schema:
        return (
            custom_schema(self.version["schema"]["openAPIV3Schema"]) if self.definition else schema_for(self.resource)
        )

    @cached_property
    def verbs(self) -> tuple[str, ...]:
        if self.definition is None and (self.resource.kind.endswith("Review") or self.resource == BINDINGS):
            return ("create",)
        if self.is_computed:
            return ("get", "list")
        return tuple(verb for verb in ALL_VERBS if (self.resource, verb) != (NAMESPACES, "deletecollection"))

    @cached_property
    def is_computed(self) -> bool:
        return self.resource in COMPUTED

    @cached_property
    def deprecation(self) -> tuple[str, ...]:
        """The Warning, if any, that every request for this version gets."""
        if not self.definition or not self.version.get("deprecated"):
            return ()
        return (
            self.version.get("deprecationWarning", f"{self.resource.api_version} {self.resource.kind} is deprecated"),
        )

    @property
    def singular(self) -> str:
        return self._named("singular", self.resource.kind.lower())

    @property
    def list_kind(self) -> str:
        return self._named("listKind", f"{self.resource.kind}List")

    def _named(self, field: str, usual: str) -> str:
        return str(self.definition["spec"]["names"].get(field, usual)) if self.definition else usual

    def show(self, obj: Json) -> Json:
        """A stored object, as this resource presents it."""
        if self.view is None:
            return obj
        obj = self.up_to_date(obj)
        return obj if obj["apiVersion"] == self.resource.api_version else self.view.show(obj)

    def up_to_date(self, obj: Json) -> Json:
        """A custom object that is older than its definition gains the new defaults and loses the removed fields."""
        written = obj["metadata"].get("resourceVersion") if self.definition else None
        if written and int(written) < int(self.definition["metadata"]["resourceVersion"]):
            with suppress(BadRequest):
                return decode(self.schema, obj)[0]
        return obj

    @cached_property
    def _versions(self) -> dict[Resource[Any], Served]:
        every = versions_of(self.definition) if self.definition else _built_in().values()
        return {served.resource: served for served in every if served.collection == self.collection}

    @cached_property
    def equivalents(self) -> tuple[Resource[Any], ...]:
        """The other resources that share this one's objects, served or not."""
        return tuple(resource for resource in self._versions if resource != self.resource)

    async def convert(self, stored: Json, resource: Resource[Any]) -> Json:
        """For admission: an object at this resource or one of its `equivalents`."""
        if stored["apiVersion"] == resource.api_version:
            return stored
        view = self._versions[resource].view
        return view.show(stored) if view else stored

    async def convert_back(self, obj: Json, resource: Resource[Any], before: Json) -> Json:
        view = self._versions[resource].view
        return view.store(obj, before) if view else obj

    def json(self, record: Record) -> bytes:
        if self.view is None:
            return record.json
        shown = self.show(record.object)
        return record.json if shown is record.object else encode(shown, record.managed_fields)


class Catalog:
    def __init__(self, store: Store) -> None:
        self.revision = 0  # Rises when what is served changes.
        self._served = dict(_built_in())
        self._on_redefinition: dict[Callable[[], None], str] = {}
        store.observe(CUSTOM_RESOURCE_DEFINITIONS.name, self._follow)

    def over(self, rehearsal: Store) -> Catalog:
        """A copy that also serves the definitions of a rehearsal."""
        layered = copy(self)
        layered._served, layered._on_redefinition = dict(self._served), {}
        rehearsal.observe(CUSTOM_RESOURCE_DEFINITIONS.name, layered._follow)
        return layered

    def __iter__(self) -> Iterator[Served]:
        return iter(list(self._served.values()))

    def find(self, api_version: str, plural: str) -> Served | None:
        return self._served.get((api_version, plural))

    def served(self, resource: Resource[Any]) -> Served:
        if served := self._served.get((resource.api_version, resource.plural)):
            return served
        raise NotFound(UNKNOWN_RESOURCE)

    def of_kind(self, api_version: str, kind: str) -> Served | None:
        return next((s for s in self if (s.resource.api_version, s.resource.kind) == (api_version, kind)), None)

    @contextmanager
    def on_redefinition(self, served: Served, callback: Callable[[], None]) -> Iterator[None]:
        """Call `callback` when the definition of a custom resource gets a new spec or is deleted."""
        self._on_redefinition[callback] = served.collection
        try:
            yield
        finally:
            del self._on_redefinition[callback]

    def _follow(self, change: Change) -> None:
        self.revision += 1
        if change.before and (change.deleted or change.before.object["spec"] != change.after.object["spec"]):
            for callback, collection in self._on_redefinition.items():
                if collection == change.after.key.name:
                    asyncio.get_running_loop().call_soon(callback)  # A reader's code never runs inside a commit.
        for served in versions_of(change.before.object) if change.before else ():
            if (place := (served.resource.api_version, served.resource.plural)) not in _built_in():
                self._served.pop(place, None)
        # A definition with a built-in resource's name could write that resource's objects unchecked.
        shadows_built_in = any(resource.name == change.after.key.name for resource in BUILT_IN)
        if not change.deleted and not shadows_built_in and is_true(change.after.object, "Established"):
            for served in versions_of(change.after.object):
                if served.version.get("served"):
                    self._served.setdefault((served.resource.api_version, served.resource.plural), served)


def versions_of(definition: Json) -> Iterator[Served]:
    spec = definition["spec"]
    names = {**spec["names"], **{k: v for k, v in definition.get("status", {}).get("acceptedNames", {}).items() if v}}

    def at(version: Json) -> Resource[Any]:
        return Resource(
            f"{spec['group']}/{version['name']}",
            spec["names"]["plural"],
            names["kind"],
            namespaced=spec["scope"] == "Namespaced",
            short_names=tuple(names.get("shortNames", ())),
            categories=tuple(names.get("categories", ())),
        )

    stored = at(next(version for version in spec["versions"] if version.get("storage")))
    for resource in map(at, spec["versions"]):
        yield Served(resource, stored, at_version(resource.api_version, stored.api_version), definition)


@cache
def _built_in() -> dict[tuple[str, str], Served]:
    rows = (*BUILT_IN, *METRICS_RULES)
    return {(row.api_version, row.plural): Served(row, *BUILT_IN_VIEWS.get(row, (row, None))) for row in rows}
