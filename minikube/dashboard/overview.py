"""The main page's stream: every row once, then the rows that change. Its watches last as long as the visit."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import Any

from minikube import diagnose
from minikube.api import clock, resources
from minikube.api.resource import Object, Resource
from minikube.client.informer import Informer
from minikube.client.protocol import Client
from minikube.dashboard import rows
from minikube.dashboard.polling import Emit, poll

USAGE_SECONDS = 2
DIAGNOSIS_SECONDS = 2
GATHER_SECONDS = 0.1
ROWS_AT_ONCE = 500

# What is watched, the page's table for it, and how an object becomes a row.
TABLES: dict[Resource[Any], tuple[str, Callable[[Any], rows.Row | None]]] = {
    resources.NODES: ("nodes", rows.of_node),
    resources.PODS: ("pods", rows.of_pod),
    resources.DEPLOYMENTS: ("workloads", rows.of_workload),
    resources.STATEFUL_SETS: ("workloads", rows.of_workload),
    resources.DAEMON_SETS: ("workloads", rows.of_workload),
    resources.REPLICA_SETS: ("workloads", rows.of_workload),
    resources.REPLICATION_CONTROLLERS: ("workloads", rows.of_workload),
    resources.JOBS: ("workloads", rows.of_workload),
    resources.CRON_JOBS: ("workloads", rows.of_workload),
    resources.EVENTS: ("events", rows.of_event),
}


class Changes:
    """The changes not yet sent to the browser. A slow one gets only the latest state of each object."""

    def __init__(self) -> None:
        self._pending: dict[tuple[Resource[Any], str], Object | None] = {}
        self._any = asyncio.Event()

    def add(self, resource: Resource[Any], old: Object | None, new: Object | None) -> None:
        if obj := new or old:
            self._pending[resource, rows.identity(obj)] = new
            self._any.set()

    async def send(self, emit: Emit) -> None:
        while True:
            self._any.clear()
            while self._pending:
                await emit({"rows": self._batch()})
                await asyncio.sleep(0)
            await emit({"synced": True})
            await asyncio.sleep(GATHER_SECONDS)
            await self._any.wait()

    def _batch(self) -> list[tuple[str, str, rows.Row | None]]:
        batch = []
        for resource, identity in list(islice(self._pending, ROWS_AT_ONCE)):
            (table, row_of), obj = TABLES[resource], self._pending.pop((resource, identity))
            batch.append((table, identity, row_of(obj) if obj else None))
        return batch


async def follow(client: Client, cluster: str, emit: Emit) -> None:
    await emit({"cluster": cluster})
    changes, informers = Changes(), [Informer(client, resource) for resource in TABLES]
    with ExitStack() as subscriptions:
        async with asyncio.TaskGroup() as tasks:
            for informer in informers:
                subscriptions.enter_context(informer.subscription(partial(changes.add, informer.resource)))
                tasks.create_task(informer.run())
                await informer.synced.wait()
            tasks.create_task(changes.send(emit))
            tasks.create_task(poll(partial(_usage, client), emit, USAGE_SECONDS))
            tasks.create_task(poll(partial(_findings, client), emit, DIAGNOSIS_SECONDS))


async def _usage(client: Client) -> rows.Row:
    measured = (await client.list(resources.NODE_METRICS)).items
    return {"usage": {"time": clock.now(), "nodes": {m["metadata"]["name"]: rows.of_usage(m) for m in measured}}}


async def _findings(client: Client) -> rows.Row:
    return {"findings": [rows.of_finding(finding) for finding in await diagnose.why(client)]}
