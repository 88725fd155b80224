"""Which verbs each subresource takes, and those that have a kind of their own: binding, eviction, scale, token."""

from collections.abc import Mapping
from typing import Any

from minikube.api.errors import BadRequest, Cause, Invalid, MethodNotAllowed
from minikube.api.resource import Json
from minikube.apiserver.admission import Request
from minikube.apiserver.auth import Auth, User
from minikube.apiserver.registry import drafts, placement, scale
from minikube.apiserver.registry.deletion import POLICY_FINALIZERS, Terms
from minikube.apiserver.registry.request import Options, Target
from minikube.apiserver.registry.state import Registry

# Subresource: its API version and kind.
KINDS = {
    "binding": ("v1", "Binding"),
    "eviction": ("policy/v1", "Eviction"),
    "scale": (scale.API_VERSION, scale.KIND),
    "token": ("authentication.k8s.io/v1", "TokenRequest"),
}
VERBS = {
    **dict.fromkeys(("binding", "eviction", "token"), ("create",)),
    **dict.fromkeys(("attach", "exec", "portforward"), ("create", "get")),
    "finalize": ("update",),
    "log": ("get",),
    "proxy": ("create", "delete", "get", "patch", "update"),
}
NOT_ALLOWED = "the server does not allow this method on the requested resource"


def verbs_of(subresource: str) -> tuple[str, ...]:
    return VERBS.get(subresource, ("get", "patch", "update"))


async def call(
    registry: Registry, auth: Auth, user: User, method: str, target: Target, sent: Any, options: Options
) -> Json:
    match method, target.subresource:
        case "GET", "scale":
            return scale.scale_of(target.served, (await registry.get(target)).object)
        case "PUT", "scale":
            return await scale.update(registry, target, sent, options)
        case "POST", "binding":
            await placement.bind(registry, target, _body(target, sent, options), options)
        case "POST", "eviction":
            terms = terms_of(_body(target, sent, options).get("deleteOptions", {}), options)
            await placement.evict(registry, target, terms, options)
        case "POST", "token":
            return auth.issue_token(user, (await registry.get(target)).object, _body(target, sent, options))
        case _:
            raise MethodNotAllowed(NOT_ALLOWED)
    return success(code=201)


def success(**fields: object) -> Json:
    return {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", **fields}


def terms_of(given: Mapping[str, Any], options: Options) -> Terms:
    """Read decoded DeleteOptions. They may also ask for a dry run, which is noted in `options`."""
    policy = given.get("propagationPolicy")
    if policy is not None and policy not in POLICY_FINALIZERS:
        why = f'Unsupported value: "{policy}": supported values: "Foreground", "Background", "Orphan", "nil"'
        raise invalid_option("DeleteOptions", Cause("FieldValueNotSupported", "propagationPolicy", why))
    if "orphanDependents" in given:
        if policy is not None:
            why = f'Invalid value: "{policy}": orphanDependents and deletionPropagation cannot be both set'
            raise invalid_option("DeleteOptions", Cause("FieldValueInvalid", "propagationPolicy", why))
        policy = "Orphan" if given["orphanDependents"] else "Background"
    options.dry_run |= is_dry_run("DeleteOptions", given.get("dryRun", []))
    required = given.get("preconditions", {})
    return Terms(required.get("uid"), required.get("resourceVersion"), given.get("gracePeriodSeconds"), policy)


def is_dry_run(kind: str, values: list[str]) -> bool:
    if set(values) - {"All"}:
        listed = ",".join(f'"{value}"' for value in values)
        why = f'Unsupported value: [{listed}]: supported values: "All"'
        raise invalid_option(kind, Cause("FieldValueNotSupported", "dryRun", why))
    return bool(values)


def invalid_option(kind: str, cause: Cause) -> Invalid:
    return Invalid.of(kind, "meta.k8s.io", "", [cause])


def _body(target: Target, sent: Any, options: Options) -> Json:
    body = drafts.decode_as(*KINDS[target.subresource], sent, options)
    if body["metadata"].get("name", target.key.name) != target.key.name:
        raise BadRequest(f"name in URL does not match name in {body['kind']} object")
    if options.guard:
        options.guard(Request("CREATE", target.resource, target.key, body, None, target.subresource))
    return body
