"""PriorityClass."""

from minikube.api import resources
from minikube.api.kinds.columns import AGE, NAME, Column, at, count
from minikube.api.kinds.rules import Rules, fill
from minikube.api.validation.field import Field

HIGHEST_FOR_USERS = 1_000_000_000
SYSTEM_CLASSES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


def check(priority: Field) -> None:
    name = priority["metadata"]["name"].or_blank()
    if name.value.startswith("system-"):
        if SYSTEM_CLASSES.get(name.value) != priority.get("value") or priority.get("globalDefault"):
            name.forbidden(
                "priority class names with 'system-' prefix are reserved for system use only. "
                f"error: {name.value} is not a known system priority class"
            )
    elif priority.get("value", 0) > HIGHEST_FOR_USERS:
        priority["value"].forbidden(f"maximum allowed value of a user defined priority is {HIGHEST_FOR_USERS}")
    priority["preemptionPolicy"].required().one_of("PreemptLowerPriority", "Never")


def check_update(priority: Field, old: Field) -> None:
    if priority.get("value") != old.get("value"):
        priority["value"].forbidden("may not be changed in an update.")
    priority.unchanged(old, "preemptionPolicy")


RULES = (
    Rules(
        resources.PRIORITY_CLASSES,
        default=lambda priority: fill(priority, {"preemptionPolicy": "PreemptLowerPriority"}),
        generation=at("value"),
        check_create=check,
        check_update=check_update,
        columns=(
            NAME,
            count("Value", "value"),
            Column("Global-Default", at("globalDefault", False), "boolean"),
            AGE,
            Column("PreemptionPolicy", at("preemptionPolicy")),
        ),
    ),
)
