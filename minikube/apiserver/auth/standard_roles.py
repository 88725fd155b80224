"""The roles and bindings that a cluster starts with, under Kubernetes' names, since charts bind to them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from minikube.api.resource import Resource
from minikube.api.resources import CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, ROLES
from minikube.api.well_known import MASTERS
from minikube.apiserver.auth.identity import AUTHENTICATED, SERVICE_ACCOUNTS, UNAUTHENTICATED

if TYPE_CHECKING:
    from minikube.api.types.rbac import PolicyRule

READ, WRITE = "get list watch", "create delete deletecollection patch update"
AGGREGATE_TO = "rbac.authorization.k8s.io/aggregate-to-"


def rule(verbs: str, resources: str, group: str = "") -> PolicyRule:
    return {"verbs": sorted(verbs.split()), "apiGroups": [group], "resources": resources.split()}


def paths(urls: str, verb: str = "get") -> PolicyRule:
    return {"verbs": [verb], "nonResourceURLs": urls.split()}


def with_status(resources: str) -> str:
    return " ".join(f"{resource} {resource}/status" for resource in resources.split())


SCALABLE = "deployments deployments/scale replicasets replicasets/scale statefulsets statefulsets/scale"
STREAMS = "pods/attach pods/exec pods/portforward pods/proxy services/proxy"
RECORD_EVENTS = [rule("create patch update", "events"), rule("create patch update", "events", "events.k8s.io")]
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
    "system:kubelet-api-admin": [
        rule(f"{READ} proxy", "nodes"),
        rule("*", "nodes/configz nodes/healthz nodes/log nodes/metrics nodes/pods nodes/proxy nodes/stats"),
    ],
    "system:monitoring": [
        paths("/healthz /healthz/* /livez /livez/* /metrics /metrics/slis /readyz /readyz/*"),
        rule("get", "nodes/metrics"),
    ],
    "system:node-bootstrapper": [rule(f"create {READ}", "certificatesigningrequests", "certificates.k8s.io")],
    "system:node-problem-detector": [rule("get", "nodes"), rule("patch", "nodes/status"), *RECORD_EVENTS],
    "system:node-proxier": [
        rule("list watch", "endpoints services"),
        rule(READ, "nodes"),
        rule("list watch", "servicecidrs", "networking.k8s.io"),
        rule("list watch", "endpointslices", "discovery.k8s.io"),
        *RECORD_EVENTS,
    ],
    "system:persistent-volume-provisioner": [
        rule(f"create delete {READ}", "persistentvolumes"),
        rule(f"update {READ}", "persistentvolumeclaims"),
        rule(READ, "storageclasses", "storage.k8s.io"),
        rule("watch", "events"),
        *RECORD_EVENTS,
    ],
    "system:public-info-viewer": [paths(HEALTH)],
    "system:service-account-issuer-discovery": [
        paths("/.well-known/openid-configuration /.well-known/openid-configuration/ /openid/v1/jwks /openid/v1/jwks/")
    ],
}
GROUPS_BOUND = {
    "cluster-admin": [MASTERS],
    "system:basic-user": [AUTHENTICATED],
    "system:discovery": [AUTHENTICATED],
    "system:monitoring": ["system:monitoring"],
    "system:public-info-viewer": [AUTHENTICATED, UNAUTHENTICATED],
    "system:service-account-issuer-discovery": [SERVICE_ACCOUNTS],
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
    for name, groups in GROUPS_BOUND.items():
        role = {"apiGroup": ROLES.group, "kind": "ClusterRole", "name": name}
        subjects = [{"apiGroup": ROLES.group, "kind": "Group", "name": group} for group in groups]
        yield CLUSTER_ROLE_BINDINGS, {"metadata": _metadata(name), "roleRef": role, "subjects": subjects}
    reader = {**_metadata("extension-apiserver-authentication-reader"), "namespace": "kube-system"}
    only_that = {**rule(READ, "configmaps"), "resourceNames": ["extension-apiserver-authentication"]}
    yield ROLES, {"metadata": reader, "rules": [only_that]}


def _metadata(name: str, aggregate_to: str = "") -> dict[str, Any]:
    labels = {AGGREGATE_TO + aggregate_to: "true"} if aggregate_to else {}
    return {"name": name, "labels": {"kubernetes.io/bootstrapping": "rbac-defaults", **labels}}
