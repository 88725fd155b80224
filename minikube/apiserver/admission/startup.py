"""The writes that a stored webhook or policy must not block while a cluster starts.

A whole cluster stops and starts here, which Kubernetes seldom does.
"""

from minikube.api import resources as built_in
from minikube.apiserver.admission.request import Request
from minikube.apiserver.auth import API_SERVER

# By resource and subresource.
TO_RUN_NODES = {
    (built_in.NODES, ""),
    (built_in.NODES, "status"),
    (built_in.LEASES, ""),
    (built_in.SERVICE_ACCOUNTS, ""),
}
TO_REACH_PODS = {
    *((built_in.PODS, "status"), (built_in.SERVICE_ACCOUNTS, "token")),
    *((built_in.ENDPOINTS, ""), (built_in.ENDPOINT_SLICES, "")),
}
SYSTEM_OBJECTS = (built_in.NAMESPACES, built_in.SERVICES)  # Which the API server creates where they are missing.


def starts_cluster(request: Request) -> bool:
    """The daemon makes these itself, and `up` waits for them."""
    is_needed = request.user is API_SERVER or (request.resource, request.subresource) in TO_RUN_NODES
    return request.options.trusted and is_needed


def revives_webhook(request: Request) -> bool:
    """A webhook in a pod cannot answer until its node has reported, its pod is Ready and its Service has endpoints."""
    if not (request.options.trusted or request.user.node):
        return False
    if request.resource in SYSTEM_OBJECTS:
        return request.operation == "CREATE" and request.user is API_SERVER
    write = request.resource, request.subresource
    return write in TO_RUN_NODES or write in TO_REACH_PODS
