"""Choosing what to examine, and merging the findings into one for each root cause."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from minikube.api import resources as kinds
from minikube.api.errors import ApiError, Forbidden, MkubeError, NotFound
from minikube.api.meta import condition_of, controller_of, is_deleting
from minikube.api.resource import Key, Object, Resource
from minikube.client.informer import by_node
from minikube.client.protocol import Client
from minikube.diagnose import deletion, extensions, gateways, ingresses, pods, scheduling, services, storage, workloads
from minikube.diagnose.finding import Finding
from minikube.diagnose.view import ClusterView, Listeners, unknown

LOG_LINES = 5
LONGEST_LINE = 240
LOG_SECONDS = 3
OBJECTS_PER_YIELD = 10

Examiner = Callable[[ClusterView, Any], Awaitable[list[Finding]]]

# In the order of a report, where a cause that several objects share is reported under the first.
EXAMINERS: dict[Resource[Any], Examiner] = {
    kinds.NODES: scheduling.examine_node,
    kinds.DEPLOYMENTS: workloads.examine,
    kinds.STATEFUL_SETS: workloads.examine,
    kinds.DAEMON_SETS: workloads.examine,
    kinds.REPLICA_SETS: workloads.examine,
    kinds.REPLICATION_CONTROLLERS: workloads.examine,
    kinds.CRON_JOBS: workloads.examine_cron_job,
    kinds.JOBS: workloads.examine_job,
    kinds.PODS: pods.examine,
    kinds.PERSISTENT_VOLUME_CLAIMS: storage.examine_claim,
    kinds.PERSISTENT_VOLUMES: storage.examine_volume,
    kinds.SERVICES: services.examine,
    kinds.INGRESSES: ingresses.examine,
    kinds.HORIZONTAL_POD_AUTOSCALERS: workloads.examine_autoscaler,
}
# Kinds that a user need not be allowed to read.
OPTIONAL_EXAMINERS: dict[Resource[Any], Examiner] = {
    kinds.API_SERVICES: extensions.examine_api_service,
    kinds.MUTATING_WEBHOOK_CONFIGURATIONS: extensions.examine_webhooks,
    kinds.VALIDATING_WEBHOOK_CONFIGURATIONS: extensions.examine_webhooks,
}
EXAMINED = {(resource.api_version, resource.kind) for resource in EXAMINERS}


async def why(client: Client, namespace: str = "", listeners: Listeners = unknown) -> list[Finding]:
    """Everything that is unhealthy in the namespace, or in the whole cluster."""
    if namespace:
        with suppress(Forbidden):  # A user may be allowed a namespace's contents, but not the Namespace.
            await client.get(kinds.NAMESPACES, Key("", namespace))  # A misspelt one must not look healthy.
    view = ClusterView(client, namespace, listeners)
    return await _merge_findings(view, await _survey(view))


async def why_object(
    client: Client, resource: Resource[Any], key: Key, listeners: Listeners = unknown
) -> list[Finding]:
    """Empty if it is well. Raises NotFound."""
    resource = next((each for each in EXAMINERS if each.name == resource.name), resource)
    obj = await client.get(resource, key)
    view = ClusterView(client, key.name if resource == kinds.NAMESPACES else key.namespace, listeners)
    findings = await _examine(view, resource, obj)
    if resource == kinds.NAMESPACES and not findings:
        findings = await _survey(view)
    elif resource == kinds.NODES and not findings:
        hosted = await pods.examine_all(view, await view.where(kinds.PODS, by_node, key.name))
        findings = [finding.via(obj, "is Ready") for finding in hosted if not finding.benign]
    elif resource not in EXAMINERS:
        findings += await _owned(view, obj)
    return await _merge_findings(view, [finding for finding in findings if not finding.benign] or findings)


async def _survey(view: ClusterView) -> list[Finding]:
    others = [each for each in await view.client.resources() if each not in EXAMINERS and each != kinds.EVENTS]
    findings: list[Finding] = []
    for resource in (*EXAMINERS, *others):
        if view.namespace and not resource.namespaced:
            continue
        try:
            objects = await view.all(resource)
        except (Forbidden, NotFound):
            if resource in EXAMINERS:
                raise
            continue  # A definition was deleted just now, or the kind is not this user's to see.
        except ApiError as error:
            if not error.message.startswith("conversion webhook for "):
                raise
            finding = Finding(error.message, "start or repair the server that its spec.conversion.webhook names")
            definition = {"kind": kinds.CUSTOM_RESOURCE_DEFINITIONS.kind, "metadata": {"name": resource.name}}
            findings.append(finding.via(definition, "has objects that cannot be read"))
            continue
        for count, obj in enumerate(objects):
            if is_deleting(obj) or not _is_reported_by_owner(obj):
                findings += await _examine(view, resource, obj)
            if count % OBJECTS_PER_YIELD == 0:
                await asyncio.sleep(0)  # In the daemon, nothing else here would let other work run.
    return [finding for finding in findings if not finding.benign]


def _is_reported_by_owner(obj: Object) -> bool:
    owner = controller_of(obj)
    made_by_workload = owner is not None and (owner["apiVersion"], owner["kind"]) in EXAMINED
    return made_by_workload and obj["kind"] in ("Pod", "ReplicaSet", "Job")


async def _examine(view: ClusterView, resource: Resource[Any], obj: Object) -> list[Finding]:
    if is_deleting(obj) and resource != kinds.PODS:
        held = await _left_in(view.client, obj) if resource == kinds.NAMESPACES else []
        return [finding.via(obj, "is Terminating") for finding in held or [await deletion.why_terminating(view, obj)]]
    if examine := EXAMINERS.get(resource) or OPTIONAL_EXAMINERS.get(resource) or gateways.examiner(resource):
        return await examine(view, obj)
    return _by_conditions(obj)


async def _left_in(client: Client, namespace: Object) -> list[Finding]:
    inside = await _survey(ClusterView(client, namespace["metadata"]["name"]))
    return [finding for finding in inside if finding.chain[0].state.startswith("is Terminating")]


async def _owned(view: ClusterView, owner: Object) -> list[Finding]:
    """What an operator made for its object."""
    return [
        finding.via(owner, "owns something unhealthy")
        for resource in EXAMINERS
        if resource.namespaced or not view.namespace
        for child in await view.children(owner, resource)
        for finding in await _examine(view, resource, child)
    ]


def _by_conditions(obj: Object) -> list[Finding]:
    """For kinds that are known only by convention. A custom resource's status may have any shape at all."""
    for type_ in ("Ready", "Available", "Established"):
        try:
            condition = condition_of(obj, type_) or {}
        except (AttributeError, TypeError):
            return []
        if condition.get("status") == "False":
            message = ": ".join(str(condition[field]) for field in ("reason", "message") if condition.get(field))
            finding = Finding(message or "its controller gives no reason", "see the log of the controller of this kind")
            return [finding.via(obj, f"is not {type_}")]
    return []


async def _merge_findings(view: ClusterView, findings: Iterable[Finding]) -> list[Finding]:
    sharing: dict[tuple[str, ...], list[Finding]] = {}
    for finding in findings:
        sharing.setdefault(finding.root, []).append(finding)
    distinct = []
    for first, *rest in sharing.values():
        reported = {symptom.name for symptom in first.chain}
        others = dict.fromkeys(each.chain[0].name for each in rest if each.chain[0].name not in reported)
        distinct.append(replace(first, affects=tuple(others)))
    return await asyncio.gather(*(_with_log(view.client, finding) for finding in distinct))


async def _with_log(client: Client, finding: Finding) -> Finding:
    if (log := finding.log) is None:
        return finding
    printed = b""
    with suppress(MkubeError, TimeoutError):  # The rest of the finding holds without it.
        async with asyncio.timeout(LOG_SECONDS):
            printed = await client.logs(log.pod, log.container, tail=LOG_LINES, previous=log.previous)
    lines = (line[:LONGEST_LINE] for line in printed.decode(errors="replace").splitlines()[-LOG_LINES:])
    fresh = [line for line in lines if line.strip() and line not in finding.evidence]
    return replace(finding, evidence=(*finding.evidence, *fresh))
