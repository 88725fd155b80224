"""Who makes a write, and how they want it carried out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from minikube.api.resource import Json
from minikube.apiserver.auth import User
from minikube.apiserver.limits import OBJECT_BYTES

FieldValidation = Literal["Ignore", "Warn", "Strict"]


@dataclass(slots=True)
class Options:
    manager: str
    user: User
    verb: str = ""  # What the caller was authorized for. A write that turns out to need another verb asks again.
    dry_run: bool = False
    field_validation: FieldValidation = "Warn"
    parameters: Json = field(default_factory=dict)  # `fieldManager` and `fieldValidation`, if the caller gave them.
    warnings: list[str] = field(default_factory=list)
    audit_annotations: dict[str, str] = field(default_factory=dict)
    wants_warnings: bool = True
    size_limit: int | None = OBJECT_BYTES  # What an update may grow an object to.
    trusted: bool = False  # Exempt from authorization and NodeRestriction, but from no other admission.
    repeated: Sequence[str] = ()  # A message for each key that the body repeats, to go with its unknown fields.

    @classmethod
    def in_process(cls, manager: str, user: User) -> Self:
        return cls(manager, user, wants_warnings=False, size_limit=None, trusted=True)


@dataclass(frozen=True, slots=True)
class DeleteOptions:
    uid: str | None = None
    resource_version: str | None = None
    grace_seconds: int | None = None
    propagation: str | None = None

    def as_json(self) -> Json:
        fields = {"gracePeriodSeconds": self.grace_seconds, "propagationPolicy": self.propagation}
        preconditions = _without_none({"uid": self.uid, "resourceVersion": self.resource_version})
        return _without_none({**fields, "preconditions": preconditions or None})


def _without_none(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
