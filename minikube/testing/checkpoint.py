"""What it takes to bring a cluster's objects back to an earlier state. It only plans; `reset` acts.

The controllers go on working after a checkpoint: they bind its claims, scale its workloads and replace its pods. That
is not undone, unless a test's StatefulSet or autoscaler caused it. `managedFields` tells their work from the tests'.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple, cast

from minikube.api import resources
from minikube.api.meta import clone, controller_of, is_deleting, key_of
from minikube.api.resource import Json, Key, Object, Resource
from minikube.api.well_known import UNSCHEDULABLE

CONTROLLERS = {"kube-controller-manager", "kube-scheduler", "kubelet"}
TOOLS = ("mkube", "kubectl", "helm", "curl", "OpenAPI-Generator")  # How the field managers of fixtures and tests begin.
WITH_CA_BUNDLES = (
    resources.MUTATING_WEBHOOK_CONFIGURATIONS,
    resources.VALIDATING_WEBHOOK_CONFIGURATIONS,
    resources.API_SERVICES,
    resources.CUSTOM_RESOURCE_DEFINITIONS,
)
SET_BY_SERVER = ("uid", "resourceVersion", "creationTimestamp", "generation")
NODE_TAINT = "node.kubernetes.io/"


class Id(NamedTuple):
    resource: Resource[Any]
    key: Key

    def __str__(self) -> str:
        namespace, name = self.key
        return f"{self.resource.name}/{name}" + (f" in {namespace}" if namespace else "")


Objects = Mapping[Id, Object]


class Step(NamedTuple):
    verb: Literal["delete", "update", "create"]
    id: Id
    obj: Object  # As it is, for a deletion. Otherwise as it should be.


def plan(saved: Objects, current: Objects) -> Iterator[Step]:
    """An object is the same if its name is. Some steps succeed only after others, so plan again until none is left."""
    uids = {obj["metadata"]["uid"] for obj in current.values()}
    new_uids = {saved[id_]["metadata"]["uid"]: obj["metadata"]["uid"] for id_, obj in current.items() if id_ in saved}
    autoscaled = _autoscaled(saved)
    claims = set(_claims_of_stateful_sets({**saved, **{id_: current[id_] for id_ in autoscaled & current.keys()}}))
    for id_, obj in current.items():
        if _is_orphan(id_, obj, saved) or _has_lost_account(id_, obj, saved, current):
            yield Step("delete", id_, obj)
        elif id_ not in saved:
            if _is_left_over(id_, obj, saved, uids, claims):
                yield Step("delete", id_, obj)
        elif obj == saved[id_] and not obj["metadata"].get("ownerReferences"):
            continue
        elif is_deleting(obj):
            yield Step("delete", id_, obj)
        elif not _only_controllers_wrote(obj) or id_.resource == resources.NODES:
            wanted = _updated(id_.resource, _with_owners(saved[id_], new_uids), obj, id_ in autoscaled)
            if _content(wanted) != _content(obj):
                yield Step("update", id_, wanted)
    missing = {id_: obj for id_, obj in saved.items() if id_ not in current and _is_made_again(id_, obj)}
    missing_uids = {obj["metadata"]["uid"] for obj in missing.values()}
    for id_, obj in missing.items():
        if not any(owner["uid"] in missing_uids for owner in obj["metadata"].get("ownerReferences") or ()):
            yield Step("create", id_, _created(_with_owners(obj, new_uids)))


def _claims_of_stateful_sets(objects: Objects) -> Iterator[Key]:
    """Such a claim has no owner, and outlasts its pod."""
    for stateful_set in (cast(Any, obj) for id_, obj in objects.items() if id_.resource == resources.STATEFUL_SETS):
        from minikube.controllers.workloads.stateful_set.identity import claims_for, ordinals_of

        for ordinal in ordinals_of(stateful_set):
            yield from map(key_of, claims_for(stateful_set, ordinal).values())


def _autoscaled(saved: Objects) -> set[Id]:
    targets = {
        (obj["spec"]["scaleTargetRef"]["kind"], Key(id_.key.namespace, obj["spec"]["scaleTargetRef"]["name"]))
        for id_, obj in saved.items()
        if id_.resource == resources.HORIZONTAL_POD_AUTOSCALERS
    }
    return {id_ for id_ in saved if (id_.resource.kind, id_.key) in targets}


def _is_orphan(id_: Id, obj: Object, saved: Objects) -> bool:
    """A controller made it and has let it go. The test that removed its label left no trace in `managedFields`."""
    if id_.resource not in (resources.PODS, resources.REPLICA_SETS) or controller_of(obj):
        return False
    return id_ not in saved or bool(controller_of(saved[id_]))


def _has_lost_account(id_: Id, obj: Object, saved: Objects, current: Objects) -> bool:
    """A pod's token names its ServiceAccount's uid, so it is of no use once that is made anew."""
    if id_.resource != resources.PODS or obj["spec"].get("restartPolicy") != "Always":
        return False
    account = Id(resources.SERVICE_ACCOUNTS, Key(id_.key.namespace, obj["spec"].get("serviceAccountName", "")))
    return account in saved and account not in current


def _is_left_over(id_: Id, obj: Object, saved: Objects, uids: set[str], claims: set[Key]) -> bool:
    resource, (namespace, name) = id_
    if is_deleting(obj) or (namespace and Id(resources.NAMESPACES, Key("", namespace)) not in saved):
        return True
    if owner := controller_of(obj):
        return owner["uid"] not in uids or not _only_controllers_wrote(obj)
    if resource == resources.PERSISTENT_VOLUME_CLAIMS and id_.key not in claims:
        return True
    if resource == resources.PERSISTENT_VOLUMES and (claim := obj["spec"].get("claimRef")):
        return claim.get("uid") not in uids or not _only_controllers_wrote(obj)
    if resource == resources.API_SERVICES:
        return bool(obj.get("spec", {}).get("service"))  # The server keeps the local ones.
    return not (_only_controllers_wrote(obj) or (resource, name) == (resources.SERVICE_ACCOUNTS, "default"))


def _is_made_again(id_: Id, obj: Object) -> bool:
    """Work that was to be done once is not done again."""
    if id_.resource == resources.PODS and obj["spec"].get("restartPolicy") != "Always":
        return False
    return id_.resource != resources.JOBS and not _only_controllers_wrote(obj)


def _only_controllers_wrote(obj: Object) -> bool:
    managers = {entry.get("manager") for entry in obj["metadata"].get("managedFields") or ()}
    return bool(managers) and managers <= CONTROLLERS


def _with_owners(saved: Object, new_uids: Mapping[str, str]) -> Json:
    """A copy that names its owners by the uids they have now, so that it is not collected."""
    obj = clone(dict(saved))
    for owner in obj["metadata"].get("ownerReferences") or ():
        owner["uid"] = new_uids.get(owner["uid"], owner["uid"])
    return obj


def _updated(resource: Resource[Any], obj: Json, current: Object, is_autoscaled: bool) -> Json:
    taints = obj["spec"].get("taints") or () if resource == resources.NODES else ()
    for fields in _fields_of_controllers(current, with_scale=is_autoscaled):
        _copy(fields, current, obj)
    _copy({f"f:{name}": {} for name in SET_BY_SERVER}, current["metadata"], obj["metadata"])
    if resource in resources.BUILT_IN:
        _copy({"f:status": {}}, current, obj)
    if resource == resources.PODS:
        _copy({"f:nodeName": {}}, current["spec"], obj["spec"])  # A binding has no field manager.
    elif resource == resources.NODES:  # Its taints are one field, which tests and controllers share.
        own = [taint for taint in taints if not taint["key"].startswith(NODE_TAINT)]
        own += [taint for taint in current["spec"].get("taints") or () if _still_applies(taint["key"], obj)]
        _copy({"f:taints": {}}, {"taints": own} if own else {}, obj["spec"])
    elif resource == resources.LEASES:
        _copy({"f:spec": {}}, current, obj)  # Its holder goes on renewing it.
    elif resource in WITH_CA_BUNDLES and _operators_of_ca_bundles(obj) & _operators_of_ca_bundles(current):
        _copy_ca_bundles(current, obj)  # An operator that was restarted may serve a new certificate.
    return obj


def _operators_of_ca_bundles(obj: Object) -> set[str]:
    if not (entries := obj["metadata"].get("managedFields")):
        return {"unknown"}  # An object that was made empty never gets any, and kopf makes its own so.
    managers = {entry.get("manager", "") for entry in entries if "f:caBundle" in str(entry.get("fieldsV1"))}
    return {manager for manager in managers if not manager.startswith(TOOLS)}


def _copy_ca_bundles(source: Any, target: Any) -> None:
    if isinstance(source, list) and isinstance(target, list):
        for pair in zip(source, target, strict=False):
            _copy_ca_bundles(*pair)
    elif isinstance(source, dict) and isinstance(target, dict) and source.get("name") == target.get("name"):
        for field in source.keys() & target.keys():
            if field == "caBundle" and isinstance(source[field], str):
                target[field] = source[field]
            else:
                _copy_ca_bundles(source[field], target[field])


def _still_applies(taint_key: str, node: Object) -> bool:
    if taint_key == UNSCHEDULABLE:
        return bool(node["spec"].get("unschedulable"))
    return taint_key.startswith(NODE_TAINT)


def _created(obj: Json) -> Json:
    for fields in _fields_of_controllers(obj):
        _copy(fields, {}, obj)
    for name in SET_BY_SERVER:
        obj["metadata"].pop(name, None)
    return obj


def _fields_of_controllers(obj: Object, *, with_scale: bool = True) -> list[Object]:
    return [
        entry.get("fieldsV1") or {}
        for entry in obj["metadata"].get("managedFields") or ()
        if entry.get("manager") in CONTROLLERS and (with_scale or entry.get("subresource") != "scale")
    ]


def _copy(fields: Object, source: Object, target: Json) -> None:
    """Give the target the source's value, or lack of one, for each field of a `fieldsV1`. A list is one field."""
    for field, inner in fields.items():
        name = field.removeprefix("f:")
        if name == field:
            continue
        if any(each.startswith("f:") for each in inner):
            _copy(inner, source.get(name) or {}, target.setdefault(name, {}))
        elif name in source:
            target[name] = source[name]
        else:
            target.pop(name, None)


def _content(obj: Object) -> Object:
    return {**obj, "metadata": {**obj["metadata"], "managedFields": None}}
