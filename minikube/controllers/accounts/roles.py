"""Gives each ClusterRole with an aggregationRule the rules of the ClusterRoles that it selects."""

from collections.abc import Iterable

from minikube.api.meta import key_of, labels_of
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

    async def reconcile(role: ClusterRole) -> None:
        if "aggregationRule" in role and (rules := aggregated_rules(role, roles.all())) != (role.get("rules") or []):
            role = {**role, "rules": rules}
            await context.client.update(CLUSTER_ROLES, role)

    loop = reconciling(context, roles, reconcile)
    loop.follow(roles, lambda _: map(key_of, roles.index(by_aggregating)[True]))
    await loop.run()
