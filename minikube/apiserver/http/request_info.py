"""The verb, resource and name in a request's method and URL, parsed before any lookup so that it can be authorized."""

from dataclasses import dataclass

from minikube.apiserver.auth import Attributes
from minikube.apiserver.http.request import HttpRequest

VERBS = {"GET": "get", "HEAD": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
STREAMS = ("attach", "exec", "log", "portforward", "proxy")


@dataclass(slots=True)
class RequestInfo:
    attributes: Attributes
    api_version: str = ""  # Empty unless the path names a resource.
    rest: tuple[str, ...] = ()  # What follows the subresource.
    is_long_running: bool = False
    is_served: bool = False  # Set once the resource and subresource are found to exist.


def request_info_of(request: HttpRequest) -> RequestInfo:
    steps = request.path.strip("/").split("/")
    if steps[0] == "api" and len(steps) > 2:
        group, api_version, steps = "", steps[1], steps[2:]
    elif steps[0] == "apis" and len(steps) > 3:
        group, api_version, steps = steps[1], f"{steps[1]}/{steps[2]}", steps[3:]
    else:
        steps = []
    if not steps or not all(steps[:5]):
        return RequestInfo(Attributes(request.user, request.method.lower(), path=request.path))

    verb = VERBS.get(request.method, request.method.lower())
    if steps[0] == "watch" and len(steps) > 1 and verb == "get":
        verb, steps = "watch", steps[1:]
    namespace = steps[1] if steps[0] == "namespaces" and len(steps) > 1 else ""
    if namespace and len(steps) > 2 and steps[2] not in ("status", "finalize"):
        steps = steps[2:]
    resource, name, subresource = (*steps, "", "")[:3]
    if not name and verb == "get":
        verb = "watch" if request.flag("watch") else "list"
    elif not name and verb == "delete":
        verb = "deletecollection"

    fields = request.text("fieldSelector")
    attributes = Attributes(request.user, verb, group, resource, subresource, namespace, name, fields=fields)
    return RequestInfo(attributes, api_version, tuple(steps[3:]), verb == "watch" or subresource in STREAMS)
