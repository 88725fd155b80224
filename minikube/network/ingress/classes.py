"""Which Ingresses are ours."""

from __future__ import annotations

from typing import TYPE_CHECKING

from minikube.api.meta import annotations_of
from minikube.api.resource import Key
from minikube.api.well_known import DEFAULT_INGRESS_CLASS, INGRESS_CLASS, INGRESS_CONTROLLER
from minikube.client.informer import Informer

if TYPE_CHECKING:
    from minikube.api.types.networking import Ingress, IngressClass


def is_ours(ingress: Ingress, classes: Informer[IngressClass]) -> bool:
    """So many manifests say `nginx` that we stand in for it, until the real one is installed."""
    name = annotations_of(ingress).get(INGRESS_CLASS) or ingress["spec"].get("ingressClassName")
    if not name:
        return any(_is_default(candidate) and _names_us(candidate) for candidate in classes.all())
    found = classes.get(Key("", name))
    return _names_us(found) if found else name == "nginx"


def _is_default(ingress_class: IngressClass) -> bool:
    return annotations_of(ingress_class).get(DEFAULT_INGRESS_CLASS) == "true"


def _names_us(ingress_class: IngressClass) -> bool:
    return ingress_class.get("spec", {}).get("controller") == INGRESS_CONTROLLER
