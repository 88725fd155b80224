"""Checks of the rules by which a Job fails or succeeds early."""

import re

from minikube.api import names
from minikube.api.validation.field import Field

MAX_RULES = 20
INTERVAL = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10}))?")


def check_failure_policy(spec: Field) -> None:
    pod = spec["template"]["spec"]
    containers = [container.get("name") for container in (*pod.each("containers"), *pod.each("initContainers"))]
    spec["podFailurePolicy"]["rules"].no_more_than(MAX_RULES)
    for rule in spec["podFailurePolicy"].each("rules"):
        action = rule["action"].required('valid values: ["Count" "FailIndex" "FailJob" "Ignore"]')
        action.one_of("Count", "FailIndex", "FailJob", "Ignore")
        if action.value == "FailIndex" and "backoffLimitPerIndex" not in spec:
            action.invalid("requires the backoffLimitPerIndex to be set")
        if "onExitCodes" in rule:
            _check_exit_codes(rule["onExitCodes"], containers)
        for pattern in rule.each("onPodConditions"):
            pattern["type"].or_blank().follows(names.qualified_name)
            pattern["status"].one_of("False", "True", "Unknown")
        if "onExitCodes" in rule and "onPodConditions" in rule:
            rule.invalid("specifying both OnExitCodes and OnPodConditions is not supported")
        elif not rule.present("onExitCodes", "onPodConditions"):
            rule.invalid("specifying one of OnExitCodes and OnPodConditions is required")


def _check_exit_codes(codes: Field, containers: list[str]) -> None:
    codes["operator"].required('valid values: ["In" "NotIn"]').one_of("In", "NotIn")
    if "containerName" in codes and codes.get("containerName") not in containers:
        codes["containerName"].invalid("must be one of the container or initContainer names in the pod template")
    values, seen = codes["values"], set[int]()
    if not values.value:
        values.invalid("at least one value is required")
    elif values.value != sorted(values.value):
        values.invalid("must be ordered")
    values.no_more_than(255)
    for value in values:
        if value.value == 0 and codes.get("operator") == "In":
            value.invalid("must not be 0 for the In operator")
        value.unique(seen)


def check_success_policy(spec: Field) -> None:
    if "successPolicy" not in spec or spec.get("completionMode") != "Indexed":
        return
    rules, completions = spec["successPolicy"]["rules"], spec.get("completions", 0)
    rules.required("at least one rules must be specified when the successPolicy is specified").no_more_than(MAX_RULES)
    for rule in rules:
        if not rule.value:
            rule.missing("at least one of succeededCount or succeededIndexes must be specified")
        count = rule["succeededCount"]
        count.at_least(0)
        if count and count.value > completions:
            count.invalid(f"must be less than or equal to {completions} (the number of specified completions)")
        if indexes := rule["succeededIndexes"]:
            listed = _count_indexes(indexes, completions)
            if count and count.value > listed:
                count.invalid(
                    f"must be less than or equal to {listed} "
                    "(the number of indexes in the specified succeededIndexes field)"
                )


def _count_indexes(indexes: Field, completions: int) -> int:
    """Of a text such as "1,3-5"."""
    total, previous = 0, -1
    for fragment in indexes.value.split(",") if indexes.value else ():
        interval = INTERVAL.fullmatch(fragment)
        first, last = (int(interval[1]), int(interval[2] or interval[1])) if interval else (-1, -1)
        if not previous < first <= last < completions:
            indexes.invalid(f'error parsing succeededIndexes: "{fragment}" must be rising indexes below {completions}')
            return 0
        total, previous = total + last - first + 1, last
    return total
