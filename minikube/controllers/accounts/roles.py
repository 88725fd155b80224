"""Gives each ClusterRole with an aggregationRule the rules of the ClusterRoles that it selects."""

from collections.abc import Iterable

from minikube.api.meta import key_of, labels_of
from minikube.api.resource import Json
from minikube.api.resources import CLUSTER_ROLES
from minikube.api.selectors import from_label_selector
from minikube.api.types.rbac import ClusterRole, PolicyRule
from minikube.client.context import Context
from minikube.client.loop import reconciling


def by_aggregating(role: ClusterRole) -> tuple[bool]:
    return ("aggregationRule" in role,)


def aggregated_rules(role: ClusterRole, roles: Iterable[ClusterRole]) -> list[PolicyRule]:
    others = sorted((other for other in roles if key_of(other) != key_of(role)), key=key_of)
    rules: list[PolicyRule] = []
    for selector in map(from_label_selector, role["aggregationRule"].get("clusterRoleSelectors", ())):
        for other in others:
            if selector.matches(labels_of(other)):
                rules.extend(rule for rule in other.get("rules") or () if rule not in rules)
    return rules


async def run(context: Context) -> None:
    roles = await context.informer(CLUSTER_ROLES)
    matched: set[str] = set()  # The uids of the roles that last gathered some rules.

    async def reconcile(role: ClusterRole) -> None:
        if "aggregationRule" not in role:
            return
        rules, uid = aggregated_rules(role, roles.all()), role["metadata"]["uid"]
        if rules != (role.get("rules") or []):
            metadata = {name: role["metadata"].get(name) for name in ("name", "resourceVersion")}
            applied: Json = {"apiVersion": CLUSTER_ROLES.api_version, "kind": CLUSTER_ROLES.kind, "metadata": metadata}
            # Applying none removes only what was applied before, so with no match a role keeps its author's rules.
            # But gathered rules must go even if they were not applied, as those of the built-in roles were not.
            if rules or uid in matched:
                applied["rules"] = rules
            await context.client.patch(CLUSTER_ROLES, key_of(role), applied, how="apply")
        (matched.add if rules else matched.discard)(uid)

    loop = reconciling(context, roles, reconcile)
    loop.follow(roles, lambda _: map(key_of, roles.index(by_aggregating)[True]))
    await loop.run()
