"""NodeRestriction: a node may change only itself, its lease and the pods that are bound to it."""

from collections.abc import Iterator
from typing import Any

from minikube.api import pods
from minikube.api.meta import labels_of
from minikube.api.resource import Object
from minikube.api.resources import CSI_DRIVERS, NODES, PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES, PODS
from minikube.api.well_known import JOINED_LABEL, LEASE_NAMESPACE, MACHINE_LABEL
from minikube.apiserver.admission.request import Request, find
from minikube.apiserver.auth.service_accounts import AUDIENCES
from minikube.store.protocol import Store

# Labels in Kubernetes' domains steer pods, and so Secrets, to a node. It may set only these on itself.
OWN_LABEL_DOMAINS = ("kubelet.kubernetes.io", "node.kubernetes.io")
LOCATION_PREFIX = "mkube.io/"  # Labels that keep local volumes with their machine. A node may not change them.
EXPANSION_STATUS = ("capacity", "conditions", "allocatedResources", "allocatedResourceStatuses")
OWN_LABELS = {
    *(f"kubernetes.io/{name}" for name in ("hostname", "os", "arch")),
    *(f"beta.kubernetes.io/{name}" for name in ("instance-type", "os", "arch")),
    *(
        f"{domain}.kubernetes.io/{name}"
        for domain in ("topology", "failure-domain.beta")
        for name in ("zone", "region")
    ),
}


def restrict(request: Request, store: Store) -> None:
    if request.options.trusted or (node := request.user.node) is None or request.operation == "CONNECT":
        return
    # On reinvocation, what has changed is the doing of a webhook and not of the node.
    if not request.is_reinvocation and (why := next(_violations(node, request, store), None)):
        raise request.forbidden(f'node "{node}" {why}')
    if request.creates(NODES):
        # Nodes on the machine that has the volumes run inside a daemon, and never register by certificate.
        labels = {name: value for name, value in labels_of(request.object).items() if name != MACHINE_LABEL}
        request.object["metadata"]["labels"] = {**labels, JOINED_LABEL: "true"}


def _violations(node: str, request: Request, store: Store) -> Iterator[str]:
    new, old, namespace = request.object or {}, request.old or {}, request.key.namespace
    name = old["metadata"]["name"] if old else request.name

    def is_own(pod_name: str) -> bool:
        pod = find(store, PODS, pod_name, namespace)
        return pod is not None and pod["spec"].get("nodeName") == node

    match request.resource.name, request.subresource:
        case "nodes", _:
            yield from _node_violations(node, name, new, old)
        case "leases.coordination.k8s.io", _ if (namespace, name) != (LEASE_NAMESPACE, node):
            yield "can only access the node lease with its own name"
        case "csinodes.storage.k8s.io", _ if name != node:
            yield "can only access CSINode with the same name as the requesting node"
        case "pods", "" if request.operation == "CREATE":
            yield from _mirror_pod_violations(node, new, store)
        case "pods", "status" if labels_of(new) != labels_of(old):
            yield "cannot update labels through pod status"
        case "pods", _ if not is_own(name):
            yield "can only change pods with spec.nodeName set to itself"
        case "serviceaccounts", "token":
            bound = new.get("spec", {}).get("boundObjectRef", {})
            if bound.get("kind") != "Pod" or not is_own(bound.get("name", "")):
                yield "can only request a token that is bound to one of its own pods"
            elif unknown := set(new["spec"].get("audiences", ())) - _audiences(
                find(store, PODS, bound["name"], namespace), store
            ):
                yield f'may not request this token: audience "{min(unknown)}" not found in pod spec volume'
        case "persistentvolumeclaims", "status" if _outside_expansion(new) != _outside_expansion(old):
            yield "is not allowed to update fields other than status.quantity and status.conditions"


def _mirror_pod_violations(node: str, pod: Any, store: Store) -> Iterator[str]:
    if not pods.is_mirror(pod):
        yield "can only create mirror pods"
    if pod["spec"].get("nodeName") != node:
        yield "can only create pods with spec.nodeName set to itself"
    owners = [
        (each["kind"], each["name"], each["uid"], each.get("controller"))
        for each in pod["metadata"].get("ownerReferences", ())
    ]
    if (own := find(store, NODES, node)) is None or owners != [("Node", node, own["metadata"]["uid"], True)]:
        yield "can only create pods with a single controller owner reference set to itself"
    if referred := pods.api_reference(pod):
        yield f"can not create pods that reference {referred}"


def _csi_audiences(pod: Any, store: Store) -> Iterator[str]:
    holders = list(pod["spec"].get("volumes", ()))
    for name in pods.claim_names(pod).values():
        claim = find(store, PERSISTENT_VOLUME_CLAIMS, name, pod["metadata"]["namespace"])
        if claim and (volume := find(store, PERSISTENT_VOLUMES, claim["spec"].get("volumeName", ""))):
            holders.append(volume["spec"])
    for holder in holders:
        if "csi" in holder and (driver := find(store, CSI_DRIVERS, holder["csi"]["driver"])):
            yield from (each.get("audience", "") for each in driver["spec"].get("tokenRequests", ()))


def _audiences(pod: Any, store: Store) -> set[str]:
    """Those of the tokens that the pod mounts or its CSI drivers ask for, and the API server's own."""
    sources = (s for volume in pod["spec"].get("volumes", ()) for s in volume.get("projected", {}).get("sources") or ())
    return {
        *AUDIENCES,
        *_csi_audiences(pod, store),
        *(source.get("serviceAccountToken", {}).get("audience", "") for source in sources),
    }


def _outside_expansion(claim: Object) -> object:
    """All that a node which expands the claim's volume must leave alone."""
    status = {name: value for name, value in claim.get("status", {}).items() if name not in EXPANSION_STATUS}
    return status, [claim["metadata"].get(name) for name in ("labels", "annotations", "finalizers", "ownerReferences")]


def _node_violations(node: str, name: str, new: Object, old: Object) -> Iterator[str]:
    if name != node:
        yield f'is not allowed to modify node "{name}"'
    if not new:
        return
    if old and new["spec"].get("taints") != old["spec"].get("taints"):
        yield "is not allowed to modify taints"
    if old and new["metadata"].get("ownerReferences") != old["metadata"].get("ownerReferences"):
        yield "is not allowed to modify ownerReferences"
    touched = {label for label, _ in labels_of(new).items() ^ (labels_of(old) if old else {}).items()}
    if reserved := sorted(
        label for label in touched if _is_reserved(label) or (old and label.startswith(LOCATION_PREFIX))
    ):
        yield f"is not allowed to {'modify' if old else 'set the following'} labels: {', '.join(reserved)}"


def _is_reserved(label: str) -> bool:
    domain = "." + label.rpartition("/")[0]
    is_own = label in OWN_LABELS or domain.endswith(tuple(f".{own}" for own in OWN_LABEL_DOMAINS))
    return domain.endswith((".kubernetes.io", ".k8s.io")) and not is_own
