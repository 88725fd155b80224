"""What a node's own certificate is good for: Kubernetes' Node authorizer and its NodeRestriction admission.

A node may change only itself, its lease and the pods bound to it, and may read only the Secrets, ConfigMaps and
claims that those pods use. It also routes and filters traffic, so it may read all that the network is made of.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from minikube.api import pods
from minikube.api.meta import labels_of
from minikube.api.resource import Key, Object
from minikube.api.resources import PERSISTENT_VOLUMES, PODS
from minikube.api.well_known import JOINED_LABEL, LEASE_NAMESPACE, MACHINE_LABEL
from minikube.apiserver.auth.identity import Attributes, Decision
from minikube.apiserver.auth.rbac import allows
from minikube.apiserver.auth.standard_roles import READ, RECORD_EVENTS, rule
from minikube.store.protocol import Change, Store

DNS_SETTINGS = Key("kube-system", "coredns")  # A ConfigMap. Every machine serves DNS to its own pods.
ANY_OBJECT = [
    rule(READ, "endpoints namespaces nodes pods services"),
    rule(READ, "endpointslices", "discovery.k8s.io"),
    rule(READ, "networkpolicies servicecidrs", "networking.k8s.io"),
    rule(READ, "runtimeclasses", "node.k8s.io"),
    rule(f"create {READ}", "certificatesigningrequests", "certificates.k8s.io"),
    rule("create", "tokenreviews", "authentication.k8s.io"),
    rule("create", "subjectaccessreviews", "authorization.k8s.io"),
    *RECORD_EVENTS,
    # `restrict` narrows these, once the object is known.
    rule("create patch update", "nodes nodes/status"),
    rule("patch update", "pods/status"),
    rule("delete", "pods"),
    rule("create", "pods/eviction"),
]
USED_BY_ITS_PODS = [
    rule(READ, "configmaps persistentvolumeclaims persistentvolumes secrets"),
    rule("get patch update", "persistentvolumeclaims/status"),
    rule("get", "serviceaccounts"),
    rule("create", "serviceaccounts/token"),
]
ITS_LEASE = rule("create delete get patch update", "leases", "coordination.k8s.io")
# Labels in Kubernetes' domains steer pods, and so Secrets, to a node. It may set only these on itself.
OWN_LABEL_DOMAINS = ("kubelet.kubernetes.io", "node.kubernetes.io")
WHEREABOUTS = "mkube.io/"  # Labels that keep local volumes with their machine. A node may not change them.
OWN_LABELS = {
    *(f"kubernetes.io/{name}" for name in ("hostname", "os", "arch")),
    *(f"beta.kubernetes.io/{name}" for name in ("instance-type", "os", "arch")),
    *(
        f"{domain}.kubernetes.io/{name}"
        for domain in ("topology", "failure-domain.beta")
        for name in ("zone", "region")
    ),
}


class NodeAuthority:
    def __init__(self, store: Store) -> None:
        self._store = store

    def decide(self, node: str, request: Attributes) -> Decision:
        if any(allows(each, request) for each in ANY_OBJECT):
            return Decision(True)
        if allows(ITS_LEASE, request):
            if request.namespace == LEASE_NAMESPACE and (request.name == node or request.verb == "create"):
                return Decision(True)
            return Decision(False, "can only access node lease with the same name as the requesting node")
        if not any(allows(each, request) for each in USED_BY_ITS_PODS):
            return Decision(False)
        if not request.name:
            return Decision(False, "No Object name found")
        if self._uses(node, request.resource, Key(request.namespace, request.name)):
            return Decision(True)
        return Decision(False, f"no relationship found between node '{node}' and this object")

    def restrict(self, node: str, request: Attributes, new: Object | None, old: Object | None) -> None:
        if why := next(self._objections(node, request, new or {}, old or {}), None):
            raise request.forbidden(f'node "{node}" {why}')
        if request.collection == "nodes" and new and not old:
            # Nodes beside the volumes run inside a daemon, and never register by certificate.
            labels = {name: value for name, value in labels_of(new).items() if name != MACHINE_LABEL}
            new["metadata"]["labels"] = {**labels, JOINED_LABEL: "true"}

    def _objections(self, node: str, request: Attributes, new: Object, old: Object) -> Iterator[str]:
        name = (new or old).get("metadata", {}).get("name", request.name)
        match request.collection, request.subresource:
            case "nodes", _:
                yield from _node_objections(node, name, new, old)
            case "leases.coordination.k8s.io", _ if (request.namespace, name) != (LEASE_NAMESPACE, node):
                yield "can only access the node lease with its own name"
            case "pods", "status" if new and old and labels_of(new) != labels_of(old):
                yield "cannot update labels through pod status"
            case "pods", _ if not self._is_bound(node, Key(request.namespace, request.name or name)):
                yield "can only change pods with spec.nodeName set to itself"
            case "serviceaccounts", "token":
                bound = new.get("spec", {}).get("boundObjectRef", {})
                if bound.get("kind") != "Pod" or not self._is_bound(
                    node, Key(request.namespace, bound.get("name", ""))
                ):
                    yield "can only request a token that is bound to one of its own pods"

    def _is_bound(self, node: str, pod: Key) -> bool:
        record = self._store.get(PODS.name, pod)
        return record is not None and record.object["spec"].get("nodeName") == node

    def _uses(self, node: str, resource: str, key: Key) -> bool:
        if (resource, key) == ("configmaps", DNS_SETTINGS):
            return True
        if resource == PERSISTENT_VOLUMES.plural:
            volume = self._store.get(PERSISTENT_VOLUMES.name, Key("", key.name))
            claim = volume.object["spec"].get("claimRef", {}) if volume else {}
            resource, key = "persistentvolumeclaims", Key(claim.get("namespace", ""), claim.get("name", ""))
        return any(key.name in _used(pod, resource) for pod in self._pods.get((node, key.namespace), {}).values())

    @cached_property
    def _pods(self) -> dict[tuple[str, str], dict[str, Object]]:
        """By node and namespace. Kept only once a node has asked: one in the server's own process never does."""
        index: dict[tuple[str, str], dict[str, Object]] = {}

        def follow(change: Change) -> None:
            pod, (namespace, name) = change.after.object, change.after.key
            if node := pod["spec"].get("nodeName"):
                neighbours = index.setdefault((node, namespace), {})
                neighbours[name] = pod
                if change.deleted:
                    del neighbours[name]
                if not neighbours:
                    del index[node, namespace]

        self._store.observe(PODS.name, follow)
        return index


def _used(pod: Any, resource: str) -> set[str]:
    if resource == "secrets":
        return pods.secret_names(pod["spec"])
    if resource == "configmaps":
        return pods.config_map_names(pod["spec"])
    if resource == "serviceaccounts":
        return {pod["spec"].get("serviceAccountName")}
    return set(pods.claim_names(pod).values())


def _node_objections(node: str, name: str, new: Object, old: Object) -> Iterator[str]:
    if name != node:
        yield f'is not allowed to modify node "{name}"'
    if not new:
        return
    if old and new["spec"].get("taints") != old["spec"].get("taints"):
        yield "is not allowed to modify taints"
    if old and new["metadata"].get("ownerReferences") != old["metadata"].get("ownerReferences"):
        yield "is not allowed to modify ownerReferences"
    touched = {label for label, _ in labels_of(new).items() ^ (labels_of(old) if old else {}).items()}
    if reserved := sorted(label for label in touched if _is_reserved(label) or (old and label.startswith(WHEREABOUTS))):
        yield f"is not allowed to {'modify' if old else 'set the following'} labels: {', '.join(reserved)}"


def _is_reserved(label: str) -> bool:
    domain = "." + label.rpartition("/")[0]
    is_own = label in OWN_LABELS or domain.endswith(tuple(f".{own}" for own in OWN_LABEL_DOMAINS))
    return domain.endswith((".kubernetes.io", ".k8s.io")) and not is_own
