"""NamespaceLifecycle: nothing is created in a missing or terminating namespace, and system ones cannot be deleted."""

from minikube.api.errors import NotFound
from minikube.api.meta import is_deleting
from minikube.api.resources import NAMESPACES
from minikube.apiserver.admission.request import Request, find
from minikube.store.protocol import Store

IMMORTAL = ("default", "kube-system", "kube-public")


def check_lifecycle(request: Request, store: Store) -> None:
    if request.operation == "DELETE" and request.resource == NAMESPACES and request.key.name in IMMORTAL:
        raise request.forbidden("this namespace may not be deleted")
    name = request.key.namespace
    if request.operation != "CREATE" or not name:
        return
    namespace = find(store, NAMESPACES, name)
    if namespace is None:
        raise NotFound.of(NAMESPACES, name)
    if is_deleting(namespace):
        error = request.forbidden(f"unable to create new content in namespace {name} because it is being terminated")
        message = f"namespace {name} is being terminated"
        error.details["causes"] = [
            {"reason": "NamespaceTerminating", "message": message, "field": "metadata.namespace"}
        ]
        raise error
