"""A short way to write PolicyRules: each list is one string of words."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from minikube.api.types.rbac import PolicyRule

READ, WRITE = "get list watch", "create delete deletecollection patch update"
CERTIFICATES, COORDINATION = "certificates.k8s.io", "coordination.k8s.io"
RESOURCE, STORAGE = "resource.k8s.io", "storage.k8s.io"


def rule(verbs: str, resources: str, group: str = "", *, names: str = "") -> PolicyRule:
    made: PolicyRule = {"verbs": _sorted_words(verbs), "apiGroups": _words(group), "resources": _words(resources)}
    return {**made, "resourceNames": _words(names)} if names else made


def paths(urls: str, verb: str = "get") -> PolicyRule:
    return {"verbs": [verb], "nonResourceURLs": urls.split()}


@cache  # Hundreds of rules share a few dozen lists.
def _words(text: str) -> list[str]:
    return text.split(" ")


def _sorted_words(text: str) -> list[str]:
    return _words(" ".join(sorted(text.split())))


RECORD_EVENTS = [rule("create patch update", "events"), rule("create patch update", "events", "events.k8s.io")]
