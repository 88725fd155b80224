"""Role-based access control. Bindings are indexed by subject, so a decision reads only the caller's own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from minikube.api.meta import key_of
from minikube.api.resource import Key, Object
from minikube.api.resources import CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, ROLE_BINDINGS, ROLES
from minikube.apiserver.auth.identity import Attributes, Decision, User, service_account_name
from minikube.store.protocol import Change, Store

if TYPE_CHECKING:
    from minikube.api.types.rbac import PolicyRule

# The binding's namespace (empty for the cluster), "User" or "Group", and the name.
SubjectKey = tuple[str, str, str]


class Rbac:
    def __init__(self, store: Store, base: Rbac | None = None) -> None:
        """In a trial, `base` has the real store's bindings, and this indexes only the trial's own."""
        self._store = store
        self._base = base
        self._replaced: set[Key] = set()  # The bindings of `base` that no longer count.
        # For each subject, by the binding's name: the binding and the subject in it.
        self._bindings: dict[SubjectKey, dict[str, tuple[Object, Object]]] = {}
        for resource in (CLUSTER_ROLE_BINDINGS, ROLE_BINDINGS):
            store.observe(resource.name, self._follow)

    def decide(self, request: Attributes) -> Decision:
        missing = []
        for binding, subject in self._bindings_of(request.user, request.namespace):
            rules = self.rules_of(binding)
            if rules is None:
                reference = binding["roleRef"]
                missing.append(f'{reference["kind"].lower()}.{ROLES.group} "{reference["name"]}" not found')
            elif any(allows(rule, request) for rule in rules):
                return Decision(True, f"RBAC: allowed by {_describe(binding, subject)}")
        listed = missing[0] if len(missing) == 1 else f"[{', '.join(missing)}]"
        return Decision(False, f"RBAC: {listed}" if missing else "")

    def rules_for(self, user: User, namespace: str) -> list[PolicyRule]:
        bindings = {id(binding): binding for binding, _ in self._bindings_of(user, namespace)}
        return [rule for binding in bindings.values() for rule in self.rules_of(binding) or ()]

    def rules_of(self, binding: Object) -> Sequence[PolicyRule] | None:
        """None if the role that it refers to does not exist."""
        reference = binding["roleRef"]
        if reference["kind"] == "Role":
            role = self._store.get(ROLES.name, Key(binding["metadata"].get("namespace", ""), reference["name"]))
        else:
            role = self._store.get(CLUSTER_ROLES.name, Key("", reference["name"]))
        return role.object.get("rules", ()) if role else None

    def _bindings_of(self, user: User, namespace: str) -> Iterator[tuple[Object, Object]]:
        for scope in ("", namespace) if namespace else ("",):
            for subject_key in ((scope, "User", user.name), *((scope, "Group", group) for group in user.groups)):
                if held := self._bindings.get(subject_key):
                    yield from held.values()
        if self._base:
            yield from (
                pair for pair in self._base._bindings_of(user, namespace) if key_of(pair[0]) not in self._replaced
            )

    def _follow(self, change: Change) -> None:
        namespace, name = change.after.key
        before = change.before
        if self._base and change.after.key not in self._replaced:
            self._replaced.add(change.after.key)
            before = None
        for subject_key in _subjects(namespace, before.object) if before else ():
            del self._bindings[subject_key][name]
            if not self._bindings[subject_key]:
                del self._bindings[subject_key]
        if not change.deleted:
            for subject_key, subject in _subjects(namespace, change.after.object).items():
                self._bindings.setdefault(subject_key, {})[name] = change.after.object, subject


def allows(rule: PolicyRule, request: Attributes) -> bool:
    if not has_verb(rule, request.verb):
        return False
    if not request.resource:
        return has_path(rule, request.path)
    return has_group(rule, request.group) and has_resource(rule, request.target) and has_name(rule, request.name)


def has_verb(rule: PolicyRule, verb: str) -> bool:
    verbs = rule.get("verbs", ())
    return verb in verbs or "*" in verbs


def has_group(rule: PolicyRule, group: str) -> bool:
    groups = rule.get("apiGroups", ())
    return group in groups or "*" in groups


def has_resource(rule: PolicyRule, target: str) -> bool:
    resources = rule.get("resources", ())
    return target in resources or "*" in resources or ("/" in target and "*/" + target.split("/", 1)[1] in resources)


def has_name(rule: PolicyRule, name: str | None) -> bool:
    """None stands for every name."""
    return not rule.get("resourceNames") or name in rule["resourceNames"]


def has_path(rule: PolicyRule, path: str) -> bool:
    urls = rule.get("nonResourceURLs", ())
    return any(url == path or (url.endswith("*") and path.startswith(url.rstrip("*"))) for url in urls)


def _subjects(namespace: str, binding: Object) -> dict[SubjectKey, Any]:
    subjects = {}
    for subject in binding.get("subjects", ()):
        if subject["kind"] != "ServiceAccount":
            subjects[namespace, subject["kind"], subject["name"]] = subject
        elif its_namespace := subject.get("namespace", namespace):
            subjects[namespace, "User", service_account_name(its_namespace, subject["name"])] = subject
    return subjects


def _describe(binding: Object, subject: Object) -> str:
    metadata, role = binding["metadata"], binding["roleRef"]
    name = "/".join(filter(None, (metadata["name"], metadata.get("namespace"))))
    subject_name = subject["name"]
    if subject["kind"] == "ServiceAccount":
        subject_name += "/" + subject.get("namespace", metadata.get("namespace"))
    return f'{binding["kind"]} "{name}" of {role["kind"]} "{role["name"]}" to {subject["kind"]} "{subject_name}"'
