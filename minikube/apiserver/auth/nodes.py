"""Kubernetes' Node authorizer. `admission/nodes.py` narrows a node's writes further, once the object is known.

A node may read only the Secrets, ConfigMaps and claims that its pods use. It also routes and filters traffic, so it
may read every pod, Service and NetworkPolicy.
"""

from functools import cached_property
from typing import Any

from minikube.api import pods
from minikube.api.resource import Key, Object
from minikube.api.resources import PERSISTENT_VOLUMES, PODS, VOLUME_ATTACHMENTS
from minikube.api.well_known import LEASE_NAMESPACE
from minikube.apiserver.auth.identity import Attributes, Decision
from minikube.apiserver.auth.policy_rules import READ, RECORD_EVENTS, RESOURCE, STORAGE, rule
from minikube.apiserver.auth.rbac import allows
from minikube.store.protocol import Change, Store

DNS_SETTINGS = Key("kube-system", "coredns")  # A ConfigMap. Every machine serves DNS to its own pods.
ANY_OBJECT = [
    rule(READ, "endpoints namespaces nodes pods services"),
    rule(READ, "endpointslices", "discovery.k8s.io"),
    rule(READ, "networkpolicies servicecidrs", "networking.k8s.io"),
    rule(READ, "runtimeclasses", "node.k8s.io"),
    rule(READ, "csidrivers", STORAGE),
    rule(f"create {READ}", "certificatesigningrequests", "certificates.k8s.io"),
    rule("create", "tokenreviews", "authentication.k8s.io"),
    rule("create", "subjectaccessreviews", "authorization.k8s.io"),
    *RECORD_EVENTS,
    # NodeRestriction narrows these.
    rule("create patch update", "nodes nodes/status"),
    rule("patch update", "pods/status"),
    rule("create delete", "pods"),
    rule("create", "pods/eviction"),
]
USED_BY_ITS_PODS = [
    rule(READ, "configmaps persistentvolumeclaims persistentvolumes secrets"),
    rule("get patch update", "persistentvolumeclaims/status"),
    rule("get", "serviceaccounts"),
    rule("create", "serviceaccounts/token"),
]
ITS_LEASE = rule("create delete get patch update", "leases", "coordination.k8s.io")
ITS_CSI_NODE = rule("create delete get patch update", "csinodes", STORAGE)
ITS_ATTACHMENTS = rule("get", "volumeattachments", STORAGE)
ITS_RESOURCE_SLICES = rule("deletecollection list watch", "resourceslices", RESOURCE)


class NodeAuthorizer:
    def __init__(self, store: Store) -> None:
        self._store = store

    def decide(self, node: str, request: Attributes) -> Decision:
        if any(allows(each, request) for each in ANY_OBJECT):
            return Decision(True)
        if allows(ITS_LEASE, request):
            if request.namespace == LEASE_NAMESPACE and (request.name == node or request.verb == "create"):
                return Decision(True)
            return Decision(False, "can only access node lease with the same name as the requesting node")
        if allows(ITS_CSI_NODE, request):
            if request.name == node or request.verb == "create":  # NodeRestriction checks the new one's name.
                return Decision(True)
            return Decision(False, "can only access CSINode with the same name as the requesting node")
        if allows(ITS_RESOURCE_SLICES, request):
            if request.fields == f"spec.nodeName={node}":
                return Decision(True)
            return Decision(False, "can only list/watch/deletecollection resourceslices with nodeName field selector")
        if not any(allows(each, request) for each in (ITS_ATTACHMENTS, *USED_BY_ITS_PODS)):
            return Decision(False)
        if not request.name:
            return Decision(False, "No Object name found")
        if self._uses(node, request.resource, Key(request.namespace, request.name)):
            return Decision(True)
        return Decision(False, f"no relationship found between node '{node}' and this object")

    def _uses(self, node: str, resource: str, key: Key) -> bool:
        if (resource, key) == ("configmaps", DNS_SETTINGS):
            return True
        if resource == VOLUME_ATTACHMENTS.plural:
            attachment = self._store.get(VOLUME_ATTACHMENTS.name, Key("", key.name))
            return attachment is not None and attachment.object["spec"].get("nodeName") == node
        if resource == PERSISTENT_VOLUMES.plural:
            volume = self._store.get(PERSISTENT_VOLUMES.name, Key("", key.name))
            claim = volume.object["spec"].get("claimRef", {}) if volume else {}
            resource, key = "persistentvolumeclaims", Key(claim.get("namespace", ""), claim.get("name", ""))
        if any(key.name in _used(pod, resource) for pod in self._pods.get((node, key.namespace), {}).values()):
            return True
        return resource == "secrets" and any(
            key in _node_secrets(volume.object) and self._uses(node, PERSISTENT_VOLUMES.plural, volume.key)
            for volume in self._store.list(PERSISTENT_VOLUMES.name)
        )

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


def _node_secrets(volume: Object) -> list[Key]:
    """Those that a node hands to a PersistentVolume's CSI driver."""
    source = volume["spec"].get("csi", {})
    references = filter(None, (source.get(f"node{step}SecretRef") for step in ("Stage", "Publish", "Expand")))
    return [Key(each.get("namespace", ""), each.get("name", "")) for each in references]


def _used(pod: Any, resource: str) -> set[str]:
    if resource == "secrets":
        return pods.secret_names(pod["spec"])
    if resource == "configmaps":
        return pods.config_map_names(pod["spec"])
    if resource == "serviceaccounts":
        return {pod["spec"].get("serviceAccountName")}
    return set(pods.claim_names(pod).values())
