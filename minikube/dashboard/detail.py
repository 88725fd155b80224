"""One object's stream: its diagnosis and events, and for a pod its usage and log."""

import asyncio
from functools import partial
from typing import Any

from pydantic import BaseModel

from minikube import diagnose
from minikube.api import clock, pods
from minikube.api.errors import MkubeError, NotFound
from minikube.api.meta import uid_on_node
from minikube.api.resource import Key, Object, Resource
from minikube.api.resources import EVENTS, NODES, POD_METRICS, PODS
from minikube.api.selectors import from_label_selector
from minikube.client.protocol import Client, Scope
from minikube.dashboard import rows
from minikube.dashboard.polling import Emit, poll

SECONDS = 1
USAGE_SECONDS = 2
LOG_LINES = 500
LOG_BYTES = 256 << 10
PODS_SHOWN = 110  # As many as a node holds.


class DetailQuery(BaseModel):
    """The object to show, and for a pod which log."""

    kind: str = ""
    namespace: str = ""
    name: str = ""
    container: str = ""
    previous: bool = False


async def follow(client: Client, subject: DetailQuery, emit: Emit) -> None:
    kind, key = subject.kind, Key(subject.namespace, subject.name)
    resource = next((each for each in await client.resources() if each.kind == kind), None)
    if resource is None:
        await emit({"error": f'the cluster has no kind "{kind}"'})
        return
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(poll(partial(_about, client, resource, key), emit, SECONDS))
        if resource == PODS:
            read_log = partial(_log, client, key, subject.container, previous=subject.previous)
            tasks.create_task(poll(read_log, emit, SECONDS))
            tasks.create_task(poll(partial(_usage, client, key), emit, USAGE_SECONDS))


async def _about(client: Client, resource: Resource[Any], key: Key) -> rows.Row:
    obj = await client.get(resource, key)
    events = await client.list(EVENTS, Scope(key.namespace, fields=f"involvedObject.uid={uid_on_node(obj)}"))
    return {
        "error": "",
        "findings": [rows.of_finding(finding) for finding in await diagnose.why_object(client, resource, key)],
        "events": [rows.of_event(event) for event in events.items],
        "containers": [each["name"] for each in pods.containers(obj["spec"])] if resource == PODS else [],
        "pods": await _selected(client, resource, obj),
    }


async def _selected(client: Client, resource: Resource[Any], obj: Object) -> list[rows.Row]:
    if resource.group in ("apps", "batch") and (selector := obj.get("spec", {}).get("selector")):
        scope = Scope(obj["metadata"]["namespace"], labels=str(from_label_selector(selector)))
    elif resource == NODES:
        scope = Scope(fields=f"spec.nodeName={obj['metadata']['name']}")
    else:
        return []
    return [rows.of_pod(pod) for pod in (await client.list(PODS, scope)).items[:PODS_SHOWN]]


async def _log(client: Client, key: Key, container: str, *, previous: bool) -> rows.Row:
    try:
        container = container or (await client.get(PODS, key))["spec"]["containers"][0]["name"]
        printed = await client.logs(key, container, tail=LOG_LINES, previous=previous)
    except MkubeError as error:
        return {"log": {"container": container, "problem": str(error)}}
    return {"log": {"container": container, "text": printed[-LOG_BYTES:].decode(errors="replace")}}


async def _usage(client: Client, key: Key) -> rows.Row:
    try:
        return {"usage": {"time": clock.now(), "used": rows.of_usage(await client.get(POD_METRICS, key))}}
    except NotFound:
        return {}  # None of its containers runs.
