"""What names a collection of objects, and one object within it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

# An object of any kind. Those that come from a client or a cache are shared: copy before changing.
Object = Mapping[str, Any]
Json = dict[str, Any]  # A JSON object that its holder may change.
T = TypeVar("T", bound=Object)


class Key(NamedTuple):
    namespace: str  # Empty for a cluster-scoped object.
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


@dataclass(frozen=True)
class Resource(Generic[T]):
    """A collection at one API version. T is the type of its objects."""

    api_version: str
    plural: str
    kind: str = field(compare=False)
    namespaced: bool = field(default=True, compare=False)
    short_names: tuple[str, ...] = field(default=(), compare=False)
    categories: tuple[str, ...] = field(default=(), compare=False)

    @cached_property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @cached_property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]

    @cached_property
    def name(self) -> str:
        """The same at every version: "pods", "deployments.apps"."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        root = f"/apis/{self.api_version}" if self.group else f"/api/{self.api_version}"
        scope = f"namespaces/{namespace}" if namespace and self.namespaced else ""
        return "/".join(filter(None, (root, scope, self.plural, name, subresource)))
