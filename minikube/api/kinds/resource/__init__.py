"""The kinds of dynamic resource allocation. They are stored; mkube allocates no devices."""

from collections.abc import Iterator

from minikube.api import resources
from minikube.api.kinds.columns import AGE, NAME, Column, at
from minikube.api.kinds.resource import claims, slices
from minikube.api.kinds.rules import Rules, by_path, spec_of, status, stored_only
from minikube.api.validation.field import Field


def _warn(obj: Field) -> Iterator[str]:
    yield stored_only(obj.value["kind"], "no devices are allocated, so a pod that needs a ResourceClaim stays Pending")


RULES = (
    Rules(resources.DEVICE_CLASSES, generation=spec_of, check=claims.check_class, warn=_warn),
    Rules(
        resources.RESOURCE_CLAIMS,
        default=lambda claim: claims.default_spec(claim["spec"]),
        check=lambda claim: claims.check_spec(claim["spec"]),
        check_update=lambda claim, old: claim.unchanged(old, "spec"),
        warn=_warn,
        subresources=status(claims.check_status),
        columns=(NAME, Column("State", claims.state), AGE),
    ),
    Rules(
        resources.RESOURCE_CLAIM_TEMPLATES,
        default=lambda template: claims.default_spec(template["spec"]["spec"]),
        check=claims.check_template,
        check_update=lambda template, old: template.unchanged(old, "spec"),
        warn=_warn,
    ),
    Rules(
        resources.RESOURCE_SLICES,
        generation=spec_of,
        check=slices.check,
        check_update=slices.check_update,
        warn=_warn,
        columns=(
            NAME,
            Column("Node", at("spec.nodeName")),
            Column("Driver", at("spec.driver")),
            Column("Pool", at("spec.pool.name")),
            AGE,
        ),
        selectable=by_path("spec.nodeName", "spec.driver"),
    ),
)
