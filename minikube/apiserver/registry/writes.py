"""Create and update. Every other way of changing an object comes down to `modify`.

A write reads the stored object, works out the new one, and stores it only if nobody else has written
meanwhile. If somebody has, it starts again from what they wrote.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import orjson

from minikube.api import clock, names
from minikube.api import resources as built_in
from minikube.api.errors import AlreadyExists, BadRequest, Cause, Conflict, Invalid, MethodNotAllowed, NotFound
from minikube.api.kinds.rules import stored_only
from minikube.api.meta import is_deleting
from minikube.api.patch import only_times_differ, starting_fields
from minikube.api.resource import Json, Key
from minikube.api.schema import validate_custom
from minikube.apiserver.admission import Request
from minikube.apiserver.registry import commit, definitions, deletion, drafts
from minikube.apiserver.registry.request import Options, Target
from minikube.apiserver.registry.state import Registry
from minikube.store.protocol import Record, Stale

# From the stored record, if any, to a draft and its managed fields. None leaves those to be worked out.
Edit = Callable[[Record | None], tuple[Json, bytes | None]]

CREATED_BY_UPDATE = {
    *(built_in.ENDPOINTS, built_in.EVENTS, built_in.LEASES, built_in.LIMIT_RANGES, built_in.SERVICES),
    *(built_in.ROLES, built_in.ROLE_BINDINGS, built_in.CLUSTER_ROLES, built_in.CLUSTER_ROLE_BINDINGS),
}
UPDATED_ONLY_AT_A_REVISION = {
    *(built_in.CUSTOM_RESOURCE_DEFINITIONS, built_in.LEASES, built_in.POD_DISRUPTION_BUDGETS),
    *(built_in.MUTATING_WEBHOOK_CONFIGURATIONS, built_in.VALIDATING_WEBHOOK_CONFIGURATIONS),
    *(built_in.CSI_DRIVERS, built_in.RUNTIME_CLASSES),
}
PART_WARNINGS = {"resize": [stored_only("resize", "a running container keeps its limits; replace the pod")]}
SET_BY_SERVER = ("uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds")


async def create(registry: Registry, target: Target, sent: Any, options: Options) -> Record:
    await registry.store.sync()
    while True:
        with suppress(Stale):
            return await _create(registry, target, drafts.draft(target, sent, None, options), None, options)


async def update(registry: Registry, target: Target, sent: Any, options: Options) -> tuple[Record, bool]:
    def replace(record: Record | None) -> tuple[Json, None]:
        new = drafts.draft(target, sent, record.object if record else None, options)
        if record:
            _check_same_object(target, new, record.object["metadata"]["uid"])
        strict = target.served.definition or target.resource in UPDATED_ONLY_AT_A_REVISION
        if record and strict and new["metadata"].get("resourceVersion") in (None, "0"):
            why = "Invalid value: 0: must be specified for an update"
            cause = Cause("FieldValueInvalid", "metadata.resourceVersion", why)
            raise Invalid.of(target.resource.plural, target.resource.group, target.key.name, [cause])
        return new, None

    return await modify(registry, target, replace, options, may_create=target.served.stored in CREATED_BY_UPDATE)


async def modify(
    registry: Registry, target: Target, edit: Edit, options: Options, *, may_create: bool = False
) -> tuple[Record, bool]:
    """The record as the edit left it, and whether that created it."""
    while True:
        record = await registry.find(target)
        if record is None and (target.subresource or not may_create):
            raise NotFound.of(target.resource, target.key.name)
        new, managed = edit(record)
        with suppress(Stale):
            if record is not None:
                return await _update(registry, target, new, managed, record, options), False
            _check_same_object(target, new, "")
            new["metadata"].pop("resourceVersion", None)
            return await _create(registry, target, new, managed, options), True


async def _create(registry: Registry, target: Target, new: Json, managed: bytes | None, options: Options) -> Record:
    served, metadata = target.served, new["metadata"]
    if served.definition and is_deleting(served.definition):
        raise MethodNotAllowed("create not allowed while custom resource definition is terminating")
    for field in SET_BY_SERVER:
        metadata.pop(field, None)
    sent_fields = metadata.pop("managedFields", None)
    if managed is None:
        managed = drafts.tracked(target, None, new, starting_fields(sent_fields, b""), options)

    key = Key(target.key.namespace, metadata.get("name") or metadata.get("generateName", ""))
    request = Request("CREATE", served.stored, key, new, None, "", options.warnings)
    await registry.admission.mutate(request)
    generated = "name" not in metadata and "generateName" in metadata
    if generated:
        metadata["name"] = names.generate(key.name)
        request.key = key = Key(key.namespace, metadata["name"])
    metadata |= {"uid": names.uid(), "creationTimestamp": clock.timestamp()}
    revision = metadata.pop("resourceVersion", None)
    served.rules.prepare_create(new)
    target = Target(served, key)
    await _validate(registry, target, request, options)

    if revision and not options.dry_run:
        raise BadRequest("resourceVersion should not be set on objects to be created")
    if registry.store.get(served.collection, key):
        raise Stale if generated else _exists(registry, target)
    async with registry.admission.within_quota(request):
        record = await commit.put(registry, target, new, managed, None, options)
    await definitions.after_write(registry, target, options)
    return record


async def _update(
    registry: Registry, target: Target, new: Json, managed: bytes | None, record: Record, options: Options
) -> Record:
    served, old, metadata = target.served, target.served.up_to_date(record.object), new["metadata"]
    if metadata.get("resourceVersion") not in (None, "0", str(record.revision)):
        raise Conflict.of(target.resource, target.key.name)
    metadata["resourceVersion"] = str(record.revision)
    uid = metadata.get("uid", old["metadata"]["uid"])  # Another one is for validation to refuse.
    metadata |= {field: old["metadata"][field] for field in SET_BY_SERVER if field in old["metadata"]} | {"uid": uid}
    sent_fields = metadata.pop("managedFields", None)
    if managed is None and not target.subresource:
        # Before the server adds anything, such as a node port, which is then nobody's.
        managed = drafts.tracked(target, old, new, starting_fields(sent_fields, record.managed_fields), options)

    request = Request("UPDATE", served.stored, target.key, new, old, target.subresource, options.warnings)
    await registry.admission.mutate(request)
    served.rules.prepare_update(new, old, _part(target))
    await _validate(registry, target, request, options)

    changed = _share_unchanged(new, old)
    if managed is None:
        managed = record.managed_fields
        if changed:
            managed = drafts.tracked(target, old, new, managed, options)
    if not changed and (managed == record.managed_fields or only_times_differ(managed, record.managed_fields)):
        return record
    if deletion.is_finalized(served.collection, new):
        return await commit.remove(registry, target, new, record, options)
    async with registry.admission.within_quota(request):
        written = await commit.put(registry, target, new, managed, record, options)
    await definitions.after_write(registry, target, options)
    return written


async def _validate(registry: Registry, target: Target, request: Request, options: Options) -> None:
    served, new, old, part = target.served, request.object, request.old, _part(target)
    if served.resource is built_in.SERVICES and not part:
        registry.addresses.assign(new, old, options)
    causes = served.rules.validate(new) if old is None else served.rules.validate_update(new, old, part)
    if served.definition:
        causes += validate_custom(served.schema, served.show(new), old and served.show(old))
    if causes:
        raise Invalid.of(served.resource.kind, served.resource.group, new["metadata"].get("name", ""), causes)
    if options.guard:
        options.guard(request)
        # Only a caller from outside has anybody to show a warning to.
        options.warnings += PART_WARNINGS.get(part, ()) if part else served.rules.warnings(new)
    await registry.admission.validate(request)


def _part(target: Target) -> str:
    """Scaling is an update of the whole object, though it is recorded and authorized apart."""
    return "" if target.subresource == "scale" else target.subresource


def _check_same_object(target: Target, new: Json, uid: str) -> None:
    if (sent := new["metadata"].get("uid", uid)) != uid:
        why = f"Precondition failed: UID in precondition: {sent}, UID in object meta: {uid}"
        raise Conflict.of(target.resource, target.key.name, why)


def _exists(registry: Registry, target: Target) -> AlreadyExists:
    error = AlreadyExists.of(target.resource, target.key.name)
    record = registry.store.get(target.served.collection, target.key)
    if record and is_deleting(record.object):
        return AlreadyExists(f"object is being deleted: {error.message}", error.details)
    return error


def _share_unchanged(new: Json, old: Json) -> bool:
    """Make `new` hold the very parts of `old` that it equals, and say whether any differ.

    Revisions then share their memory, and whoever compares two of them can skip what is the same object.
    """
    changed = len(new) != len(old)
    for name, value in new.items():
        if name in old and (value is old[name] or (value == old[name] and _same_json(value, old[name]))):
            new[name] = old[name]
        else:
            changed = True
    return changed


def _same_json(one: object, other: object) -> bool:
    """To Python, 1 and true are equal."""
    return orjson.dumps(one, option=orjson.OPT_SORT_KEYS) == orjson.dumps(other, option=orjson.OPT_SORT_KEYS)
