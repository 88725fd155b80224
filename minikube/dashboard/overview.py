"""The main page's stream: every row once, then the rows that change. Its watches last as long as the visit."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import Any

from minikube.api import clock, resources
from minikube.api.meta import controller_of
from minikube.api.resource import Object, Resource
from minikube.client.informer import Informer
from minikube.client.protocol import Client
from minikube.dashboard import findings, rows, tables
from minikube.dashboard.naming import Row, identity
from minikube.dashboard.polling import Emit, poll, readings
from minikube.dashboard.source import Source

SECONDS = 2
GATHER_SECONDS = 0.1
ROWS_AT_ONCE = 500


def _unless_of_deployment(replica_set: Object) -> Row | None:
    return None if (controller_of(replica_set) or {}).get("kind") == "Deployment" else rows.of_workload(replica_set)


# What is watched, the page's table for it, and how an object becomes a row. The other tables are polled.
WATCHED: dict[Resource[Any], tuple[str, Callable[[Any], Row | None]]] = {
    resources.NODES: ("nodes", rows.of_node),
    resources.PODS: ("pods", rows.of_pod),
    resources.DEPLOYMENTS: ("workloads", rows.of_workload),
    resources.STATEFUL_SETS: ("workloads", rows.of_workload),
    resources.DAEMON_SETS: ("workloads", rows.of_workload),
    resources.REPLICA_SETS: ("workloads", _unless_of_deployment),
    resources.REPLICATION_CONTROLLERS: ("workloads", rows.of_workload),
    resources.PERSISTENT_VOLUME_CLAIMS: ("claims", rows.of_claim),
    resources.EVENTS: ("events", rows.of_event),
}


class Changes:
    """The changes not yet sent to the browser. A slow one gets only the latest state of each object."""

    def __init__(self) -> None:
        self._pending: dict[tuple[Resource[Any], str], Object | None] = {}
        self._any = asyncio.Event()

    def add(self, resource: Resource[Any], old: Object | None, new: Object | None) -> None:
        if obj := new or old:
            self._pending[resource, identity(obj)] = new
            self._any.set()

    async def send(self, emit: Emit) -> None:
        while True:
            self._any.clear()
            while self._pending:
                await emit({"rows": self._batch()})
                await asyncio.sleep(0)
            await emit({"synced": "watched"})
            await asyncio.sleep(GATHER_SECONDS)
            await self._any.wait()

    def _batch(self) -> list[tuple[str, str, Row | None]]:
        batch = []
        for resource, name in list(islice(self._pending, ROWS_AT_ONCE)):
            (table, row_of), obj = WATCHED[resource], self._pending.pop((resource, name))
            batch.append((table, name, row_of(obj) if obj else None))
        return batch


async def follow(source: Source, emit: Emit) -> None:
    await emit({"cluster": source.name})
    changes, informers = Changes(), [Informer(source.client, resource) for resource in WATCHED]
    with ExitStack() as subscriptions:
        async with asyncio.TaskGroup() as tasks:
            for informer in informers:
                subscriptions.enter_context(informer.subscription(partial(changes.add, informer.resource)))
                tasks.create_task(informer.run())
                await informer.synced.wait()
            tasks.create_task(changes.send(emit))
            tasks.create_task(_send_polled(source, emit))
            tasks.create_task(poll("usage", partial(_usage, source.client), emit, SECONDS))
            tasks.create_task(poll("diagnosis", partial(findings.read, source.client, None), emit, SECONDS))
            tasks.create_task(poll("refused", partial(_refused, source), emit, SECONDS))


async def _send_polled(source: Source, emit: Emit) -> None:
    sent: dict[tuple[str, str], Row] = {}
    async for reading in readings(partial(tables.read, source), SECONDS):
        now = reading.get("rows", sent)
        changed = [(*place, now.get(place)) for place in sent | now if now.get(place) != sent.get(place)]
        for start in range(0, len(changed), ROWS_AT_ONCE):
            await emit({"rows": changed[start : start + ROWS_AT_ONCE]})
        await emit({"synced": "polled", "unread": reading["unread"] if "rows" in reading else [reading["error"]]})
        sent = now


async def _usage(client: Client) -> Row:
    measured = (await client.list(resources.NODE_METRICS)).items
    return {"time": clock.now(), "nodes": {each["metadata"]["name"]: rows.of_usage(each) for each in measured}}


async def _refused(source: Source) -> Row:
    return rows.of_refusals(source.refused())
