"""The subresources that reach into a pod: logs, exec, attach, port-forward and the proxy paths."""

from collections.abc import Sequence

from minikube.api.errors import MethodNotAllowed
from minikube.apiserver.actions import NOT_ALLOWED
from minikube.apiserver.http.call import Call
from minikube.apiserver.http.replies import Reply
from minikube.apiserver.http.streams import logs, port_forward, proxy, sessions
from minikube.apiserver.registry.request import Target
from minikube.apiserver.registry.state import Registry


async def answer(registry: Registry, call: Call, target: Target, rest: Sequence[str]) -> Reply:
    match target.subresource, call.method:
        case "log", "GET":
            return await logs.answer(registry, call, target.key)
        case "exec" | "attach", "GET" | "POST":
            return await sessions.answer(registry, call, target)
        case "portforward", "GET" | "POST":
            return await port_forward.answer(registry, call, target.key)
        case "proxy", _:
            return await proxy.answer(registry, call, target, rest)
    raise MethodNotAllowed(NOT_ALLOWED)
