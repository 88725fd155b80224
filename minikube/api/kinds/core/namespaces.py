"""Namespace."""

from __future__ import annotations

from typing import TYPE_CHECKING

from minikube.api import names, resources
from minikube.api.kinds.columns import AGE, NAME, Column, at
from minikube.api.kinds.rules import Rules, Subresource, by_path, restore, status
from minikube.api.resource import Json, Object
from minikube.api.validation import metadata
from minikube.api.validation.field import Field

if TYPE_CHECKING:
    from minikube.api.types.core import Namespace


def default(namespace: Namespace) -> None:
    if name := namespace["metadata"].get("name"):
        namespace["metadata"].setdefault("labels", {})["kubernetes.io/metadata.name"] = name
    namespace.setdefault("status", {}).setdefault("phase", "Active")


def on_create(namespace: Namespace) -> None:
    default(namespace)  # A generated name is known only now.
    finalizers = namespace.setdefault("spec", {}).setdefault("finalizers", [])
    if "kubernetes" not in finalizers:
        finalizers.append("kubernetes")


def check(namespace: Field, _old: Field | None = None) -> None:
    finalizers = namespace["spec"]["finalizers"]
    for finalizer in finalizers.value or ():
        finalizers.holding(finalizer).follows(names.qualified_name).follows(metadata.finalizer_domain)


def _check_status(namespace: Field, _old: Field) -> None:
    deleting = "deletionTimestamp" in namespace["metadata"]
    phase, expected = namespace["status"]["phase"].called("Phase"), "Terminating" if deleting else "Active"
    if phase.value != expected:
        phase.invalid(f"may only be '{expected}' if `deletionTimestamp` is {'not ' if deleting else ''}empty")


def _keep_status(new: Json, old: Object) -> None:
    restore(new, old, "status")


NAMESPACE = Rules(
    resources.NAMESPACES,
    name=names.dns_label,
    default=default,
    on_create=on_create,
    on_update=lambda new, old: restore(new, old, "spec"),
    check=check,
    subresources={**status(_check_status), "finalize": Subresource(_keep_status, check)},
    columns=(NAME, Column("Status", at("status.phase")), AGE),
    selectable=by_path("status.phase"),
)
