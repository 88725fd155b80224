"""Checks of environment variables, and of the downward API that they share with volumes."""

import re

from minikube.api import names
from minikube.api.kinds.compute import is_huge_pages
from minikube.api.validation.field import Field

VOLUME_FIELDS = ("metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid")
VARIABLE_FIELDS = (
    *VOLUME_FIELDS[2:],
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
)
POD_FIELDS = {*VOLUME_FIELDS, *VARIABLE_FIELDS, "spec.restartPolicy", "spec.schedulerName", "status.phase"}
RESOURCES = tuple(
    f"{side}.{name}" for side in ("limits", "requests") for name in ("cpu", "ephemeral-storage", "memory")
)
CPU_DIVISORS = ("1m", "1")
BYTE_DIVISORS = ("1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei")
SUBSCRIPTED = re.compile(r"(.+?)\['(.*)'\]")


def check_variable(variable: Field) -> None:
    variable["name"].required().follows(names.env_name)
    if "valueFrom" not in variable:
        return
    origin = variable["valueFrom"]
    sources = origin.present("fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef")
    for source in sources:
        if source.name == "fieldRef":
            check_field_reference(source, VARIABLE_FIELDS)
        elif source.name == "resourceFieldRef":
            check_resource_reference(source)
        else:
            source["name"].or_blank().follows(names.dns_subdomain)
            source["key"].required().follows(names.config_key)
    if not sources:
        origin.holding("").invalid(
            "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`"
        )
    elif variable.get("value"):
        origin.holding("").invalid("may not be specified when `value` is not empty")
    elif len(sources) > 1:
        origin.holding("").invalid("may not have more than one field specified at a time")


def check_env_source(source: Field) -> None:
    source["prefix"].follows(names.env_name)
    references = source.present("configMapRef", "secretRef")
    for reference in references:
        reference["name"].required().follows(names.as_prefix(names.dns_subdomain))
    if source.parent is not None and len(references) != 1:
        source.parent.holding("").invalid(
            "may not have more than one field specified at a time"
            if references
            else "must specify one of: `configMapRef` or `secretRef`"
        )


def check_field_reference(reference: Field, allowed: tuple[str, ...]) -> None:
    path, version = reference["fieldPath"].required(), reference.get("apiVersion")
    if not path or (version == "v1" and path.value in allowed):
        return
    subscripted = SUBSCRIPTED.fullmatch(path.value)
    if version != "v1":
        path.invalid(f"error converting fieldPath: unsupported pod version: {version}")
    elif subscripted and subscripted[1] in ("metadata.labels", "metadata.annotations"):
        key = subscripted[2] if subscripted[1] == "metadata.labels" else subscripted[2].lower()
        reference.holding(key).follows(names.qualified_name)
    elif subscripted:
        path.invalid(f"error converting fieldPath: field label does not support subscript: {path.value}")
    elif path.value in POD_FIELDS:
        path.unsupported(*allowed)
    else:
        path.invalid(f"error converting fieldPath: field label not supported: {path.value}")


def check_resource_reference(reference: Field) -> None:
    resource = reference["resource"].required()
    side, _, name = (resource.value or "").partition(".")
    if not (side in ("limits", "requests") and is_huge_pages(name)):
        resource.one_of(*RESOURCES)
    divisor = reference.get("divisor", "0")
    if divisor == "0" or resource.value not in RESOURCES:
        return
    if name == "cpu" and divisor not in CPU_DIVISORS:
        reference["divisor"].holding(resource.value).invalid(
            "only divisor's values 1m and 1 are supported with the cpu resource"
        )
    elif name != "cpu" and divisor not in BYTE_DIVISORS:
        reference["divisor"].holding(resource.value).invalid(
            f"only divisor's values {', '.join(BYTE_DIVISORS)} are supported with the "
            f"{'memory' if name == 'memory' else 'local ephemeral storage'} resource"
        )
