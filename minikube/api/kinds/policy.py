"""PodDisruptionBudget."""

from minikube.api import names, resources
from minikube.api.kinds.columns import AGE, NAME, Column, at, count
from minikube.api.kinds.formats import check_count_or_percent, check_counts
from minikube.api.kinds.rules import Rules, spec_of, status
from minikube.api.validation import metadata
from minikube.api.validation.field import Field

COUNTS = ("disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods")


def check(budget: Field) -> None:
    spec = budget["spec"]
    amounts = spec.present("minAvailable", "maxUnavailable")
    if len(amounts) > 1:
        spec.invalid("minAvailable and maxUnavailable cannot be both set")
    for amount in amounts:
        check_count_or_percent(amount)
    metadata.check_selector(spec["selector"])
    spec["unhealthyPodEvictionPolicy"].one_of("AlwaysAllow", "IfHealthyBudget")


def _check_status(budget: Field, _old: Field) -> None:
    metadata.check_conditions(budget["status"]["conditions"])
    check_counts(budget["status"], *COUNTS)


RULES = (
    Rules(
        resources.POD_DISRUPTION_BUDGETS,
        bare_finalizers=True,
        name=names.path_segment,
        generation=spec_of,
        initial_status=dict.fromkeys(COUNTS, 0),
        check=check,
        subresources=status(_check_status),
        columns=(
            NAME,
            Column("Min Available", lambda budget: str(at("spec.minAvailable", "N/A")(budget))),
            Column("Max Unavailable", lambda budget: str(at("spec.maxUnavailable", "N/A")(budget))),
            count("Allowed Disruptions", "status.disruptionsAllowed"),
            AGE,
        ),
    ),
)
