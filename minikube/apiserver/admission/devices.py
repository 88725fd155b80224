"""A ResourceClaim may ask for administrative access to devices only in a namespace that is labelled for it."""

from minikube.api.errors import Invalid
from minikube.api.meta import labels_of
from minikube.api.resources import NAMESPACES, RESOURCE_CLAIMS
from minikube.api.validation.field import Root
from minikube.apiserver.admission.request import Request, find
from minikube.store.protocol import Store

LABEL = "resource.kubernetes.io/admin-access"


def restrict_admin_access(request: Request, store: Store) -> None:
    if not request.creates(request.resource):  # The spec cannot change.
        return
    if labels_of(find(store, NAMESPACES, request.key.namespace) or {"metadata": {}}).get(LABEL) == "true":
        return
    root = Root(request.object if request.resource == RESOURCE_CLAIMS else request.object["spec"])
    for each in root["spec"]["devices"].each("requests"):
        if each["exactly"].get("adminAccess"):
            each["adminAccess"].forbidden(
                f"admin access to devices requires the `{LABEL}: true` label on the containing namespace"
            )
            raise Invalid.of(request.resource.kind, request.resource.group, request.name, root.causes)
