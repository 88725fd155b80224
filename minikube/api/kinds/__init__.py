"""What is particular to each kind: its defaults, validation, warnings and columns, as one `Rules`.

A write goes: decode, `default`, mutating admission, `prepare_create` or `prepare_update`, `validate` or
`validate_update`, validating admission, store. Each API group's rules are imported when first asked for.
"""

from functools import cache
from importlib import import_module
from typing import Any

from minikube.api.kinds.columns import Column
from minikube.api.kinds.rules import Rules
from minikube.api.resource import Resource

__all__ = ["Column", "Rules", "rules_for"]


@cache
def rules_for(resource: Resource[Any]) -> Rules:
    """The rules of a built-in resource. Their module is named for the group's first label: apps, rbac, core..."""
    rows: tuple[Rules, ...] = import_module(f"{__name__}.{resource.group.partition('.')[0] or 'core'}").RULES
    return next(rules for rules in rows if rules.resource == resource)
