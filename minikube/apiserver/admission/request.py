"""What a step of admission is shown, and how it looks at the rest of the cluster."""

from dataclasses import dataclass, field
from typing import Any, Literal, cast

from minikube.api.errors import Forbidden
from minikube.api.resource import Key, Resource, T
from minikube.store.protocol import Store


@dataclass(slots=True)
class Request:
    operation: Literal["CREATE", "UPDATE", "DELETE"]
    resource: Resource[Any]
    key: Key
    object: Any = None  # Defaulted, and private to this request. None for a deletion.
    old: Any = None  # Shared and read-only. None for a creation.
    subresource: str = ""
    warnings: list[str] = field(default_factory=list)

    def creates(self, resource: Resource[Any]) -> bool:
        return self.old is None and self.resource.name == resource.name

    def writes(self, resource: Resource[Any]) -> bool:
        return self.object is not None and self.resource.name == resource.name

    def refusal(self, *reasons: str) -> Forbidden:
        why = reasons[0] if len(reasons) == 1 else f"[{', '.join(reasons)}]"
        return Forbidden.of(self.resource, self.key.name, why)


def find(store: Store, resource: Resource[T], name: str, namespace: str = "") -> T | None:
    record = store.get(resource.name, Key(namespace, name))
    return cast(T, record.object) if record else None


def every(store: Store, resource: Resource[T], namespace: str = "") -> list[T]:
    return [cast(T, record.object) for record in store.list(resource.name, namespace)]
