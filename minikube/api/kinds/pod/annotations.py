"""The annotations that mean something on a pod. Most are older spellings of its security profiles."""

import re
from collections.abc import Iterator

from minikube.api.kinds.formats import check_relative_path
from minikube.api.resource import Json, Object
from minikube.api.validation.field import Field, show
from minikube.api.well_known import CONFIG_MIRROR, DELETION_COST

APPARMOR = "container.apparmor.security.beta.kubernetes.io/"
CONTAINER_SECCOMP = "container.seccomp.security.alpha.kubernetes.io/"
POD_SECCOMP = "seccomp.security.alpha.kubernetes.io/pod"
PROFILE_TYPES = {"runtime/default": "RuntimeDefault", "unconfined": "Unconfined"}
NO_APPARMOR = "mkube cannot enforce an AppArmor profile, so what asks for one will not start"
RETIRED = {
    "scheduler.alpha.kubernetes.io/critical-pod": 'non-functional in v1.16+; use the "priorityClassName" field instead',
    "security.alpha.kubernetes.io/sysctls": 'non-functional in v1.11+; use the "sysctls" field instead',
    "security.alpha.kubernetes.io/unsafe-sysctls": 'non-functional in v1.11+; use the "sysctls" field instead',
}


def copy_apparmor_to_fields(pod: Object) -> None:
    """A new pod's, unless the field already says so."""
    for key, text in pod["metadata"].get("annotations", {}).items():
        if key.startswith(APPARMOR) and (container := _container(Field(pod["spec"]), key)):
            profile = _profile(text)
            if profile and profile != pod["spec"]["securityContext"].get("appArmorProfile"):
                container.value.setdefault("securityContext", {}).setdefault("appArmorProfile", profile)


def check_annotations(annotations: Field, spec: Field) -> None:
    for key, text in (annotations.value or {}).items():
        if key == DELETION_COST:
            if not (re.fullmatch("0|-?[1-9][0-9]{0,9}", text) and -(2**31) <= int(text) < 2**31):
                annotations.key(key).invalid("must be a 32bit integer")
        elif key == CONFIG_MIRROR and "nodeName" not in spec:
            annotations.key(key).invalid("must set spec.nodeName if mirror pod annotation is set")
        elif key.startswith(APPARMOR):
            _check_apparmor(key, annotations.key(key), spec)
        elif key == POD_SECCOMP or key.startswith(CONTAINER_SECCOMP):
            _check_seccomp(key, annotations[key], spec)


def annotation_warnings(annotations: Field, spec: Field) -> Iterator[str]:
    for key, annotation in annotations.entries():
        if key in RETIRED:
            yield f"{annotation.path}: {RETIRED[key]}"
        elif key.startswith(APPARMOR):
            if _profile(annotation.value) != spec["securityContext"].get("appArmorProfile", {}):
                yield f'{annotation.path}: deprecated since v1.30; use the "appArmorProfile" field instead'
            if annotation.value != "unconfined":
                yield f"{annotation.path}: {NO_APPARMOR}"
        elif (key == POD_SECCOMP or key.startswith(CONTAINER_SECCOMP)) and not _seccomp_field(key, spec):
            yield f'{annotation.path}: non-functional in v1.27+; use the "seccompProfile" field instead'


def _check_apparmor(key: str, annotation: Field, spec: Field) -> None:
    container, text = _container(spec, key), annotation.value
    if not container:
        annotation.holding(key.removeprefix(APPARMOR)).invalid("container not found")
        return
    if text and text not in PROFILE_TYPES and not text.startswith("localhost/"):
        annotation.invalid(f"invalid AppArmor profile name: {show(text)}")
    own = container["securityContext"]["appArmorProfile"]
    _check_agreement(own or own.holding(spec["securityContext"].get("appArmorProfile")), text, "apparmor")


def _check_seccomp(key: str, annotation: Field, spec: Field) -> None:
    text = "runtime/default" if annotation.value == "docker/default" else annotation.value
    if text.startswith("localhost/"):
        check_relative_path(annotation.holding(text.removeprefix("localhost/")))
    elif text not in PROFILE_TYPES:
        annotation.invalid("must be a valid seccomp profile")
    _check_agreement(_seccomp_field(key, spec), text, "seccomp")


def _check_agreement(field: Field, text: str, system: str) -> None:
    annotated = _profile(text) or {}
    if field and field.get("type") != annotated.get("type"):
        field["type"].forbidden(f"{system} type in annotation and field must match")
    elif field and field.value != annotated:
        field["localhostProfile"].forbidden(f"{system} profile in annotation and field must match")


def _profile(text: str) -> Json | None:
    """As the field would spell it."""
    if text.startswith("localhost/") and (name := text.removeprefix("localhost/")):
        return {"type": "Localhost", "localhostProfile": name}
    return {"type": PROFILE_TYPES[text]} if text in PROFILE_TYPES else None


def _seccomp_field(key: str, spec: Field) -> Field:
    return (spec if key == POD_SECCOMP else _container(spec, key))["securityContext"]["seccompProfile"]


def _container(spec: Field, key: str) -> Field:
    """The one whose name ends the annotation's."""
    roles = spec.present("initContainers", "containers", "ephemeralContainers")
    return next((c for role in roles for c in role if c.get("name") == key.partition("/")[2]), Field(None))
