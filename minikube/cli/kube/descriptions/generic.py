"""Any object, field by field."""

import re
from typing import Any

from minikube.api.resource import Object
from minikube.cli.kube.descriptions.layout import Lines, field, indented, labels_and_annotations, text
from minikube.cli.kube.session import ApiSession

SHOWN_ABOVE = ("name", "namespace", "labels", "annotations", "managedFields")
ACRONYMS = ("API", "URL", "UID", "OSB", "GUID")
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|-+")


def anything(_session: ApiSession, obj: Object) -> Lines:
    metadata = obj["metadata"]
    yield field("Name", metadata["name"])
    yield field("Namespace", metadata.get("namespace", ""))
    yield from labels_and_annotations(obj)
    yield from fields_of({**obj, "metadata": {name: metadata[name] for name in metadata.keys() - SHOWN_ABOVE}})


def fields_of(value: Any) -> Lines:
    if isinstance(value, list):
        for item in value:
            yield from fields_of(item)
    elif isinstance(value, dict):
        for name, member in sorted(value.items()):
            if isinstance(member, dict | list):
                yield f"{_title(name)}:"
                yield from indented(fields_of(member))
            else:
                yield field(_title(name), "<nil>" if member is None else member)
    else:
        yield text(value)


def _title(name: str) -> str:
    """apiVersion becomes API Version. A name with other signs in it is a key, and stays as it is."""
    if not re.fullmatch(r"[A-Za-z-]+", name):
        return name
    words = WORD.findall(name)
    return " ".join(word.upper() if word.upper() in ACRONYMS else word[0].upper() + word[1:] for word in words)
