"""Refuses to put a pod that a NetworkPolicy selects on a node where that cannot be enforced."""

from minikube.api import kubelets, network_policies, pods
from minikube.api.meta import labels_of
from minikube.api.resources import NETWORK_POLICIES, NODES, PODS
from minikube.apiserver.admission.request import Request, find, list_objects
from minikube.store.protocol import Store


def refuse_selected_pods(request: Request, store: Store) -> None:
    if request.operation != "CREATE":
        return
    new, namespace = request.object, request.key.namespace
    is_binding = request.subresource == "binding" or request.resource.name == "bindings"
    if is_binding:
        name = new.get("target", {}).get("name")
    elif request.creates(PODS) and not request.subresource and not pods.is_mirror(new):  # A static pod runs anyway.
        name = new["spec"].get("nodeName")
    else:
        return
    if not name or not kubelets.is_external(find(store, NODES, name) or {}):
        return
    if not (policies := list_objects(store, NETWORK_POLICIES, namespace)):
        return
    pod = find(store, PODS, new["metadata"].get("name", ""), namespace) if is_binding else new
    if pod and (policy := network_policies.first_selecting(policies, labels_of(pod), pod["spec"])):
        raise request.forbidden(f"{network_policies.not_enforced(policy, name)}; choose another node")
