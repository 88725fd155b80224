"""Pod Security: a namespace's labels say which standard its pods must meet, and which only warn or are audited."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from minikube.api.errors import Invalid
from minikube.api.meta import labels_of
from minikube.api.resource import Object
from minikube.api.resources import NAMESPACES, PODS
from minikube.api.validation.field import Field, Root
from minikube.api.wording import plural
from minikube.apiserver.admission.request import Request, find, list_objects
from minikube.apiserver.admission.standards import LATEST, violations
from minikube.apiserver.admission.templates import pod_in
from minikube.store.protocol import Store

PREFIX = "pod-security.kubernetes.io/"
ENFORCE_POLICY = f"{PREFIX}enforce-policy"
LEVELS = ("privileged", "baseline", "restricted")
MODES = ("enforce", "audit", "warn")
VERSION = re.compile(r"latest|v1\.(0|[1-9][0-9]{0,8})")
MAX_PODS_CHECKED = 300  # When a namespace's level is raised.


class Policy(NamedTuple):
    level: str
    version: str

    def violations(self, pod: Object) -> Mapping[str, str]:
        minor = LATEST if self.version == "latest" else int(self.version.removeprefix("v1."))
        return {} if self.level == "privileged" else violations(pod, self.level, minor)

    def message(self, pod: Object) -> str:
        found = ", ".join(f"{rule} ({detail})" for rule, detail in self.violations(pod).items())
        return found and f'PodSecurity "{self}": {found}'

    def __str__(self) -> str:
        return f"{self.level}:{self.version}"


def enforce(request: Request, store: Store) -> None:
    if request.writes(NAMESPACES):
        _check_labels(request)
        _warn_of_existing_pods(request, store)
        return
    namespace = find(store, NAMESPACES, request.key.namespace)
    annotations = request.options.audit_annotations
    if request.creates(PODS):
        annotations[ENFORCE_POLICY] = "privileged:latest"
    if namespace is None or not any(key.startswith(PREFIX) for key in labels_of(namespace)):
        return
    if (pod := pod_in(request)) is None:
        return
    if request.resource == PODS:
        if request.old and _images(request.old) == _images(request.object):
            return  # Nothing else that may change in a pod matters here, and its finalizers must stay removable.
        annotations[ENFORCE_POLICY] = str(_policy(namespace, "enforce"))
    if message := _policy(namespace, "audit").message(pod.value):
        annotations[f"{PREFIX}audit-violations"] = f"would violate {message}"
    if request.resource == PODS and (message := _policy(namespace, "enforce").message(pod.value)):
        raise request.forbidden(f"violates {message}")
    if message := _policy(namespace, "warn").message(pod.value):
        request.warnings.append(f"would violate {message}")


def _policy(namespace: Object, mode: str) -> Policy:
    labels = labels_of(namespace)
    if PREFIX + mode not in labels and mode == "warn":
        return _policy(namespace, "enforce")
    return Policy(labels.get(PREFIX + mode, "privileged"), labels.get(f"{PREFIX}{mode}-version", "latest"))


def _images(pod: Object) -> list[str]:
    lists = Field(pod["spec"]).present("initContainers", "containers", "ephemeralContainers")
    return [container.get("image") for containers in lists for container in containers]


def _check_labels(request: Request) -> None:
    root = Root(request.object)
    for key, label in root["metadata"]["labels"].entries():
        mode = key.removeprefix(PREFIX)
        if key != mode and mode in MODES and label.value not in LEVELS:
            label.invalid(f"must be one of {', '.join(LEVELS)}")
        elif key != mode and mode in (f"{each}-version" for each in MODES) and not VERSION.fullmatch(label.value):
            label.invalid('must be "latest" or "v1.x"')
    if root.causes:
        raise Invalid.of(NAMESPACES.kind, "", request.key.name, root.causes)


def _warn_of_existing_pods(request: Request, store: Store) -> None:
    policy = _policy(request.object, "enforce")
    if request.old is None or policy == _policy(request.old, "enforce"):
        return
    offenders: dict[str, list[str]] = {}
    pods = list_objects(store, PODS, request.key.name)
    for pod in pods[:MAX_PODS_CHECKED]:
        if broken := ", ".join(policy.violations(pod)):
            offenders.setdefault(broken, []).append(pod["metadata"]["name"])
    if len(pods) > MAX_PODS_CHECKED:
        request.warnings.append(
            "new PodSecurity enforce level only checked against "
            f"the first {MAX_PODS_CHECKED} of {len(pods)} existing pods"
        )
    if offenders:
        request.warnings.append(
            f'existing pods in namespace "{request.key.name}" violate the new PodSecurity enforce level "{policy}"'
        )
    for broken, (first, *others) in offenders.items():
        more = f" (and {len(others)} other {plural('pod', len(others))})" if others else ""
        request.warnings.append(f"{first}{more}: {broken}")
