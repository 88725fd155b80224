"""The two admission steps: mutating webhooks one after another, and validating ones all at once."""

import asyncio
import math
from dataclasses import dataclass, field
from typing import Any

import orjson

from minikube.api.errors import ApiError
from minikube.api.patch import json_patch, starting_fields
from minikube.api.resource import Json, Resource
from minikube.api.resources import MUTATING_WEBHOOK_CONFIGURATIONS
from minikube.apiserver.admission import Admission, matching
from minikube.apiserver.admission.request import Request
from minikube.apiserver.admission.webhooks.review import with_managed_fields
from minikube.apiserver.admission.webhooks.webhook import Webhook, internal_error
from minikube.apiserver.outbound import Outbound
from minikube.store.protocol import Change, Store

WebhookId = tuple[str, str]


@dataclass(slots=True)
class Reinvocation:
    """The `IfNeeded` webhooks of one request. One is due again if the object changed after it was called."""

    called: set[WebhookId] = field(default_factory=set)
    due: set[WebhookId] = field(default_factory=set)
    output: bytes = b""  # The object after the first round, to tell whether built-in plugins then change it.


class Webhooks:
    """Those of one of the two kinds of configuration, in the order of the configurations' names."""

    def __init__(self, resource: Resource[Any], admission: Admission, outbound: Outbound) -> None:
        self._collection = resource.name
        self._outbound = outbound
        self._by_configuration: dict[str, list[Webhook]] = {}
        self._ordered: list[Webhook] = []  # Replaced and never changed, since requests are walking it.
        if resource == MUTATING_WEBHOOK_CONFIGURATIONS:
            admission.mutating.append(self.mutate)
        else:
            admission.validating.append(self.validate)

    @property
    def waiting(self) -> int:
        return sum(webhook.waiting for webhook in self._ordered)

    def follow(self, change: Change, *, at_start: bool) -> None:
        record = change.after
        # An operator may rewrite its configuration, with a new CA, before it can be reached.
        recovering = {each.name: each.recovering_until for each in self._by_configuration.pop(record.key.name, ())}
        usual = math.inf if at_start else 0
        if not change.deleted:
            self._by_configuration[record.key.name] = [
                Webhook(record, spec, self._outbound, recovering_until=recovering.get(spec["name"], usual))
                for spec in record.object.get("webhooks", ())
            ]
        self._ordered = [each for _, webhooks in sorted(self._by_configuration.items()) for each in webhooks]

    async def mutate(self, request: Request, store: Store) -> None:
        if not request.is_reinvocation:
            request.reinvocation = Reinvocation()
        state: Reinvocation = request.reinvocation or Reinvocation()
        if request.is_reinvocation:
            if not state.called:
                return
            if orjson.dumps(request.object) != state.output:
                state.due |= state.called
        for index, webhook in enumerate(self._ordered):
            if request.is_reinvocation and webhook.id not in state.due:
                continue
            resource = self._match(webhook, request, store)
            if resource is None or not await webhook.conditions_hold(request, resource):
                continue
            if await _call_mutating(webhook, request, resource, f"round_{request.is_reinvocation:d}_index_{index}"):
                state.due |= state.called
            if webhook.spec.get("reinvocationPolicy") == "IfNeeded":
                state.called.add(webhook.id)
        if state.called:
            state.output = orjson.dumps(request.object)

    async def validate(self, request: Request, store: Store) -> None:
        calls = []
        for webhook in self._ordered:
            resource = self._match(webhook, request, store)
            if resource is not None and await webhook.conditions_hold(request, resource):
                calls.append((webhook, resource, *await matching.objects_at(request, resource)))
        errors: list[ApiError] = []  # In the order in which they came.

        async def call(index: int) -> None:
            webhook, resource, new, old = calls[index]
            try:
                if await webhook.call(request, resource, new, old) is None:
                    key = f"failed-open.validating.webhook.admission.k8s.io/round_0_index_{index}"
                    request.options.audit_annotations[key] = webhook.name
            except ApiError as error:
                errors.append(error)

        if len(calls) == 1:
            await call(0)
        elif calls:
            await asyncio.gather(*map(call, range(len(calls))))
        if errors:
            raise errors[0]

    def _match(self, webhook: Webhook, request: Request, store: Store) -> Resource[Any] | None:
        if matching.is_exempt(request):
            return None
        configuration = webhook.configuration
        if request.dry_run:  # During the trial run of /apply, a configuration that its file has changed is ignored.
            current = store.get(self._collection, configuration.key)
            if current is None or current.json != configuration.json:
                return None
        return webhook.matcher.match(request, store)


async def _call_mutating(webhook: Webhook, request: Request, resource: Resource[Any], place: str) -> bool:
    """Whether it changed the object."""
    annotations, changed = request.options.audit_annotations, False
    about = {"configuration": webhook.configuration.key.name, "webhook": webhook.name}
    new, old = await matching.objects_at(request, resource)
    try:
        verdict = await webhook.call(request, resource, new, old)
        if verdict is None:
            annotations[f"failed-open.mutation.webhook.admission.k8s.io/{place}"] = webhook.name
        elif verdict.patch:
            if new is None:
                why = "attempted to modify the object, which is not supported for this operation"
                raise internal_error(f'admission webhook "{webhook.name}" {why}')
            described = orjson.dumps({**about, "patch": verdict.patch, "patchType": "JSONPatch"}).decode()
            changed = await _apply(webhook, request, resource, new, verdict.patch, "managedFields" in described)
            annotations[f"patch.webhook.admission.k8s.io/{place}"] = described
    finally:
        annotations[f"mutation.webhook.admission.k8s.io/{place}"] = orjson.dumps(about | {"mutated": changed}).decode()
    return changed


async def _apply(
    webhook: Webhook, request: Request, resource: Resource[Any], sent: Json, operations: Any, sees_managers: bool
) -> bool:
    before = request.object
    if sees_managers := sees_managers and bool(request.managed_fields):
        sent = orjson.loads(orjson.dumps(with_managed_fields(sent, request.managed_fields)))
    try:
        patched = json_patch(sent, operations)
    except ApiError as error:
        why = error.message.partition(": ")[2]
        raise internal_error(f'the patch of the admission webhook "{webhook.name}" does not apply: {why}') from None
    if sees_managers:
        _take_managed_fields(request, patched)
    if resource != request.resource and not request.has_own_kind:
        patched = await request.versions.convert_back(patched, resource)
    request.mutate(patched)
    if request.object == before:
        request.object = before
    return request.object is not before


def _take_managed_fields(request: Request, patched: Json) -> None:
    metadata = patched.get("metadata")
    entries = metadata.pop("managedFields", None) if isinstance(metadata, dict) else None
    managed = starting_fields(entries, b"")
    if managed or entries in (None, [], [{}]):
        request.managed_fields = managed
    else:
        request.warnings.append(
            ".metadata.managedFields was in an invalid state after admission; this could be caused by an outdated "
            "mutating admission controller; please fix your requests"
        )
