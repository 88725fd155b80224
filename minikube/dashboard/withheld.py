"""An object without the values that the page must not show: those of Secrets and of variables.

They turn up far from where they belong: in a pod template inside a custom resource, in a ControllerRevision, in an
annotation's copy of the manifest. So values are recognised by their shape, at any depth, and in doubt withheld.
"""

import re
from typing import Any

from minikube.api.resource import Object

WITHHELD = "(withheld)"
# A ConfigMap's values become variables through envFrom.
HOLDERS = ("Secret", "ConfigMap")
DATA = ("data", "binaryData")
VARIABLES = re.compile(r"(?:^|[-_])(?i:env|environment)|Env|(?i:variables|vars)$|^stringData$")
CREDENTIAL = re.compile(
    r"(?i)(password|passwd|passphrase|token|secret|credentials?|(api|access|private|secret)[-_]?key)$"
)
REFERENCES = ("envFrom", "valueFrom")
COPY_ANNOTATION = re.compile(r"(?i)applied|original")
# A manifest or a chart's values, kept as JSON or YAML in a string; or the same, packed.
EMBEDDED = re.compile(
    r"""(?i)(envs?|vars|variables|environment|stringData|password|token)\\*["']?\s*+:"""
    r"""|kind\\*["']?\s*+:\s*+\\*["']?(Secret|ConfigMap)|^[a-z0-9+/]{200}"""
)
URL_PASSWORD = re.compile(r"(://[^/:@\s]*+:)[^/@\s]++@")


def withheld(obj: Object) -> dict[str, Any]:
    metadata = {name: value for name, value in obj["metadata"].items() if name != "managedFields"}
    shown: dict[str, Any] = _walk({**obj, "metadata": metadata})
    if (obj["apiVersion"], obj["kind"]) == ("apiextensions.k8s.io/v1", "CustomResourceDefinition"):
        shown["spec"] = obj["spec"]  # It describes such fields, and holds none.
    return shown


def _walk(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _field(value, name, inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_walk(item) for item in value]
    if isinstance(value, str):
        return WITHHELD if EMBEDDED.search(value) else URL_PASSWORD.sub(rf"\1{WITHHELD}@", value)
    return value


def _field(holder: Object, name: str, value: Any) -> Any:
    if name in ("labels", "matchLabels", "nodeSelector", *REFERENCES):
        return value
    if name == "annotations" and isinstance(value, dict):
        return {key: WITHHELD if COPY_ANNOTATION.search(key) else _field(value, key, value[key]) for key in value}
    if name == "metadata" and holder.get("kind") == "Secret" and isinstance(value, dict) and "annotations" in value:
        return {**_walk(value), "annotations": _blank(value["annotations"])}
    if name in DATA and (holder.get("kind") in HOLDERS or _is_text_map(value)):
        return _blank(value)
    if name == "value" and not holder.keys().isdisjoint(("name", "op")):  # A variable, a header, a patch.
        return _blank(value)
    if VARIABLES.search(name):
        return _variables(value)
    return WITHHELD if CREDENTIAL.search(name) and type(value) in (str, int) else _walk(value)


def _variables(value: Any) -> Any:
    """Kubernetes' list of names and values, Docker's list of NAME=VALUE, or a map."""
    if isinstance(value, list):
        return [_variable(item) for item in value]
    if isinstance(value, str) and not re.search("[=:]", value):
        return value  # As in "environment: staging".
    return _blank(value)


def _variable(item: Any) -> Any:
    if isinstance(item, dict):
        return {name: inner if name in ("name", *REFERENCES) else _blank(inner) for name, inner in item.items()}
    return f"{item.partition('=')[0]}={WITHHELD}" if isinstance(item, str) and "=" in item else _blank(item)


def _is_text_map(value: Any) -> bool:
    """As in the template of a Secret, which names no kind."""
    return isinstance(value, dict) and all(isinstance(inner, str) for inner in value.values())


def _blank(value: Any) -> Any:
    """Of a map, the keys stay."""
    return dict.fromkeys(value, WITHHELD) if isinstance(value, dict) else WITHHELD
