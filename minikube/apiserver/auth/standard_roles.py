"""The roles and bindings that a cluster starts with, under Kubernetes' names, since charts bind to them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from minikube.api.resource import Json, Resource
from minikube.api.resources import CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, ROLE_BINDINGS, ROLES
from minikube.api.well_known import MASTERS
from minikube.apiserver.auth.autoupdate import AUTOUPDATE
from minikube.apiserver.auth.component_roles import COMPONENT_RULES, NAMESPACED_RULES
from minikube.apiserver.auth.controller_roles import CONTROLLER_RULES
from minikube.apiserver.auth.identity import AUTHENTICATED, SERVICE_ACCOUNTS, UNAUTHENTICATED
from minikube.apiserver.auth.policy_rules import READ, RESOURCE, WRITE, paths, rule

if TYPE_CHECKING:
    from minikube.api.types.rbac import PolicyRule

AGGREGATE_TO = "rbac.authorization.k8s.io/aggregate-to-"


def with_status(resources: str) -> str:
    return " ".join(f"{resource} {resource}/status" for resource in resources.split())


SCALABLE = "deployments deployments/scale replicasets replicasets/scale statefulsets statefulsets/scale"
STREAMS = "pods/attach pods/exec pods/portforward pods/proxy services/proxy"
VIEW = [
    rule(
        READ, "bindings configmaps endpoints events limitranges pods/log replicationcontrollers/scale serviceaccounts"
    ),
    rule(READ, with_status("namespaces persistentvolumeclaims pods replicationcontrollers resourcequotas services")),
    rule(READ, "endpointslices", "discovery.k8s.io"),
    rule(READ, with_status("daemonsets deployments replicasets statefulsets"), "apps"),
    rule(READ, "controllerrevisions deployments/scale replicasets/scale statefulsets/scale", "apps"),
    rule(READ, with_status("horizontalpodautoscalers"), "autoscaling"),
    rule(READ, with_status("cronjobs jobs"), "batch"),
    rule(READ, with_status("poddisruptionbudgets"), "policy"),
    rule(READ, "ingresses ingresses/status networkpolicies", "networking.k8s.io"),
    # This group was removed, but charts still grant it, and an `admin` can only grant what it holds.
    rule(READ, with_status("daemonsets deployments ingresses replicasets"), "extensions"),
    rule(READ, "deployments/scale networkpolicies replicasets/scale replicationcontrollers/scale", "extensions"),
    rule(READ, "resourceclaims resourceclaims/status resourceclaimtemplates", RESOURCE),
]
EDIT = [
    rule(f"{READ} {WRITE}", f"secrets {STREAMS}"),
    rule("impersonate", "serviceaccounts"),
    rule("create", "pods/eviction serviceaccounts/token"),
    rule(WRITE, "configmaps events persistentvolumeclaims pods serviceaccounts services"),
    rule(WRITE, "replicationcontrollers replicationcontrollers/scale"),
    rule(WRITE, f"daemonsets deployments/rollback {SCALABLE}", "apps"),
    rule(WRITE, "horizontalpodautoscalers", "autoscaling"),
    rule(WRITE, "cronjobs jobs", "batch"),
    rule(WRITE, "poddisruptionbudgets", "policy"),
    rule(WRITE, "ingresses networkpolicies", "networking.k8s.io"),
    rule(f"{READ} {WRITE}", "leases", "coordination.k8s.io"),
    rule(WRITE, "daemonsets deployments deployments/rollback deployments/scale ingresses", "extensions"),
    rule(WRITE, "networkpolicies replicasets replicasets/scale replicationcontrollers/scale", "extensions"),
    rule(WRITE, "resourceclaims resourceclaimtemplates", RESOURCE),
]
ADMINISTER = [
    rule("create", "localsubjectaccessreviews", "authorization.k8s.io"),
    rule(f"{READ} {WRITE}", "rolebindings roles", ROLES.group),
]
HEALTH = "/healthz /livez /readyz /version /version/"

CLUSTER_ROLE_RULES = {
    "cluster-admin": [rule("*", "*", "*"), paths("*", "*")],
    "system:auth-delegator": [
        rule("create", "tokenreviews", "authentication.k8s.io"),
        rule("create", "subjectaccessreviews", "authorization.k8s.io"),
    ],
    "system:basic-user": [
        rule("create", "selfsubjectaccessreviews selfsubjectrulesreviews", "authorization.k8s.io"),
        rule("create", "selfsubjectreviews", "authentication.k8s.io"),
    ],
    "system:discovery": [paths(f"/api /api/* /apis /apis/* /openapi /openapi/* {HEALTH}")],
    "system:monitoring": [
        paths("/healthz /healthz/* /livez /livez/* /metrics /metrics/slis /readyz /readyz/*"),
        rule("get", "nodes/metrics"),
    ],
    "system:public-info-viewer": [paths(HEALTH)],
    "system:service-account-issuer-discovery": [
        paths("/.well-known/openid-configuration /.well-known/openid-configuration/ /openid/v1/jwks /openid/v1/jwks/")
    ],
    **COMPONENT_RULES,
    **{f"system:controller:{name}": rules for name, rules in CONTROLLER_RULES.items()},
}


def subjects(kind: str, *names: str) -> list[Json]:
    """ServiceAccounts are those of kube-system."""
    where = {"namespace": "kube-system"} if kind == "ServiceAccount" else {"apiGroup": ROLES.group}
    return [{"kind": kind, "name": name, **where} for name in names]


CONTROLLER_MANAGER, SCHEDULER = subjects("User", "system:kube-controller-manager", "system:kube-scheduler")
# Each binding has the name of its role.
CLUSTER_SUBJECTS = {
    "cluster-admin": subjects("Group", MASTERS),
    "system:basic-user": subjects("Group", AUTHENTICATED),
    "system:discovery": subjects("Group", AUTHENTICATED),
    "system:monitoring": subjects("Group", "system:monitoring"),
    "system:public-info-viewer": subjects("Group", AUTHENTICATED, UNAUTHENTICATED),
    "system:service-account-issuer-discovery": subjects("Group", SERVICE_ACCOUNTS),
    "system:kube-controller-manager": [CONTROLLER_MANAGER],
    "system:kube-dns": subjects("ServiceAccount", "kube-dns"),
    "system:kube-scheduler": [SCHEDULER],
    "system:node": [],
    "system:node-proxier": subjects("User", "system:kube-proxy"),
    "system:volume-scheduler": [SCHEDULER],
    **{f"system:controller:{name}": subjects("ServiceAccount", name) for name in CONTROLLER_RULES},
}
NAMESPACED_SUBJECTS = {
    "extension-apiserver-authentication-reader": [CONTROLLER_MANAGER, SCHEDULER],
    "system::leader-locking-kube-controller-manager": [
        CONTROLLER_MANAGER,
        *subjects("ServiceAccount", "kube-controller-manager", "leader-election-controller"),
    ],
    "system::leader-locking-kube-scheduler": [SCHEDULER, *subjects("ServiceAccount", "kube-scheduler")],
    **{
        f"system:controller:{name}": subjects("ServiceAccount", name)
        for name in ("bootstrap-signer", "cloud-provider", "token-cleaner")
    },
}


def default_objects() -> Iterator[tuple[Resource[Any], dict[str, Any]]]:
    for name, rules in CLUSTER_ROLE_RULES.items():
        yield CLUSTER_ROLES, {"metadata": _metadata(name), "rules": rules}
    # Each of these aggregates the one before it. They start with those rules, so they work before any controller runs.
    aggregated: list[PolicyRule] = []
    for name, rules, above in (("view", VIEW, "edit"), ("edit", EDIT, "admin"), ("admin", ADMINISTER, "")):
        aggregated = rules + aggregated
        aggregation = {"clusterRoleSelectors": [{"matchLabels": {AGGREGATE_TO + name: "true"}}]}
        yield CLUSTER_ROLES, {"metadata": _metadata(f"system:aggregate-to-{name}", name), "rules": rules}
        yield CLUSTER_ROLES, {"metadata": _metadata(name, above), "aggregationRule": aggregation, "rules": aggregated}
    for name, bound in CLUSTER_SUBJECTS.items():
        yield CLUSTER_ROLE_BINDINGS, {"metadata": _metadata(name), **_binding("ClusterRole", name, bound)}
    for (namespace, name), rules in NAMESPACED_RULES.items():
        yield ROLES, {"metadata": {**_metadata(name), "namespace": namespace}, "rules": rules}
        metadata = {**_metadata(name if name.startswith("system:") else f"system::{name}"), "namespace": namespace}
        yield ROLE_BINDINGS, {"metadata": metadata, **_binding("Role", name, NAMESPACED_SUBJECTS[name])}


def _binding(kind: str, name: str, bound: list[Json]) -> Json:
    return {"roleRef": {"apiGroup": ROLES.group, "kind": kind, "name": name}, **({"subjects": bound} if bound else {})}


def _metadata(name: str, aggregate_to: str = "") -> dict[str, Any]:
    labels = {AGGREGATE_TO + aggregate_to: "true"} if aggregate_to else {}
    labels = {"kubernetes.io/bootstrapping": "rbac-defaults", **labels}
    return {"name": name, "labels": labels, "annotations": {AUTOUPDATE: "true"}}
