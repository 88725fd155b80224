"""What a request is aimed at, and how it is to be carried out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from minikube.api.resource import Key, Resource
from minikube.apiserver.admission import Request
from minikube.apiserver.registry.catalog import Served

FieldValidation = Literal["Ignore", "Warn", "Strict"]
Guard = Callable[[Request], None]


@dataclass(slots=True)
class Target:
    served: Served
    key: Key  # Either half may be empty, for a collection.
    subresource: str = ""
    resource: Resource[Any] = field(init=False)

    def __post_init__(self) -> None:
        self.resource = self.served.resource


@dataclass(slots=True)
class Options:
    manager: str
    dry_run: bool = False
    field_validation: FieldValidation = "Warn"
    # The part of authorization that needs the object, such as who may grant which role. It raises Forbidden.
    guard: Guard | None = None
    warnings: list[str] = field(default_factory=list)
