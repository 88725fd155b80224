"""Lease."""

from minikube.api import resources
from minikube.api.kinds.columns import AGE, NAME, Column, at
from minikube.api.kinds.rules import Rules
from minikube.api.validation.field import Field


def check(lease: Field) -> None:
    lease["spec"]["leaseDurationSeconds"].at_least(1, "must be greater than 0")
    lease["spec"]["leaseTransitions"].at_least(0)


RULES = (
    Rules(
        resources.LEASES,
        bare_finalizers=True,
        check=check,
        columns=(NAME, Column("Holder", at("spec.holderIdentity")), AGE),
    ),
)
