"""What a step of admission is shown."""

from dataclasses import dataclass, field
from typing import Any, Literal

from minikube.api.errors import Forbidden
from minikube.api.resource import Key, Resource


@dataclass(slots=True)
class Request:
    operation: Literal["CREATE", "UPDATE", "DELETE"]
    resource: Resource[Any]
    key: Key
    object: Any = None  # Defaulted, and private to this request. None for a deletion.
    old: Any = None  # Shared and read-only. None for a creation.
    subresource: str = ""
    warnings: list[str] = field(default_factory=list)

    def refusal(self, why: str) -> Forbidden:
        return Forbidden.of(self.resource, self.key.name, why)
