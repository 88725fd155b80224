"""Delegated authentication and authorization: the API server is asked about every request."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from minikube.api.errors import Forbidden, MkubeError, ServiceUnavailable, Unauthorized
from minikube.api.resource import Resource
from minikube.api.resources import SUBJECT_ACCESS_REVIEWS, TOKEN_REVIEWS
from minikube.api.well_known import MASTERS
from minikube.client.protocol import Client
from minikube.serving.request import Request
from minikube.serving.subjects import user_and_groups

if TYPE_CHECKING:
    from minikube.api.types.authentication import UserInfo

VERBS = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
# By a path's first segment: the subresources of `nodes` of which the caller needs one. Other paths need `proxy`.
SUBRESOURCES = {
    "stats": ("stats",),
    "metrics": ("metrics",),
    "logs": ("log",),
    "pods": ("pods", "proxy"),
    "healthz": ("healthz", "proxy"),
    "configz": ("configz", "proxy"),
}


async def authenticate(client: Client, request: Request) -> UserInfo:
    """By the client certificate, or else the bearer token. Nobody is anonymous."""
    name, groups = user_and_groups(request.connection.certificate)
    if name:
        return {"username": name, "groups": [*groups, "system:authenticated"]}
    scheme, _, token = request.header(b"authorization").strip().partition(" ")
    if scheme.lower() == "bearer" and token.strip():
        status = await _review(client, TOKEN_REVIEWS, {"token": token.strip()})
        if status.get("authenticated"):
            user: UserInfo = status["user"]
            return user
    raise Unauthorized("Unauthorized")


async def authorize(client: Client, request: Request, user: UserInfo, node: str) -> None:
    if MASTERS in user.get("groups", ()):  # No authorizer can refuse them, and the API server itself is one.
        return
    verb = VERBS.get(request.method, "")
    subresources = SUBRESOURCES.get(request.path.removeprefix("/").partition("/")[0], ("proxy",))
    caller = {"user" if field == "username" else field: value for field, value in user.items()}
    for subresource in subresources:
        about = {"verb": verb, "version": "v1", "resource": "nodes", "subresource": subresource, "name": node}
        if (await _review(client, SUBJECT_ACCESS_REVIEWS, {**caller, "resourceAttributes": about})).get("allowed"):
            return
    needed = " ".join(subresources)
    raise Forbidden(f"Forbidden (user={user['username']}, verb={verb}, resource=nodes, subresource(s)=[{needed}])")


async def _review(client: Client, resource: Resource[Any], spec: object) -> Any:
    try:
        return (await client.create(resource, {"metadata": {}, "spec": spec}))["status"]
    except MkubeError as error:
        raise ServiceUnavailable(f"cannot ask the API server about this request: {error}") from None
