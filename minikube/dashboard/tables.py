"""The tables whose rows depend on several objects, and so are read afresh each time; and any one object's row."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from minikube.api import gateways, jsonpath, resources
from minikube.api.errors import MkubeError
from minikube.api.kinds import Column
from minikube.api.kinds.custom import printer_columns
from minikube.api.meta import controller_of
from minikube.api.readiness import WORKLOAD_KINDS
from minikube.api.resource import Key, Object, Resource
from minikube.dashboard import jobs, network, rows
from minikube.dashboard.naming import BUILT_IN_GROUPS, Row, identity
from minikube.dashboard.source import Source
from minikube.dashboard.withheld import withheld
from minikube.diagnose.view import ClusterView

OBJECTS_PER_YIELD = 20
TABLES = {
    resources.JOBS.name: "workloads",
    resources.CRON_JOBS.name: "workloads",
    resources.SERVICES.name: "network",
    resources.INGRESSES.name: "network",
    gateways.HTTP_ROUTES.name: "network",
}


async def read(source: Source) -> Row:
    """Each row by its table and identity, and what could not be read."""
    view = ClusterView(source.client, "")
    defined = {each["metadata"]["name"] for each in await view.all(resources.CUSTOM_RESOURCE_DEFINITIONS)}
    found: dict[tuple[str, str], Row] = {}

    async def add(resource: Resource[Any]) -> None:
        objects: Sequence[Object] = ()
        with suppress(MkubeError):  # The view notes it among its gaps.
            objects = await view.all(resource)
        for count, obj in enumerate(objects, 1):
            if resource != resources.JOBS or (controller_of(obj) or {}).get("kind") != "CronJob":
                found[TABLES.get(resource.name, "custom"), identity(obj)] = await row_of(source, view, resource, obj)
            if count % OBJECTS_PER_YIELD == 0:
                await asyncio.sleep(0)

    wanted = defined.union(TABLES)  # Together, so that a conversion webhook that hangs costs one wait.
    await asyncio.gather(*(add(each) for each in await source.client.resources() if each.name in wanted))
    return {"rows": found, "unread": [f"{what}: {why}" for what, why in sorted(view.gaps.items())]}


async def row_of(source: Source, view: ClusterView, resource: Resource[Any], obj: Any) -> Row:
    match resource.name:
        case resources.NODES.name:
            return rows.of_node(obj)
        case resources.PODS.name:
            return rows.of_pod(obj)
        case resources.PERSISTENT_VOLUME_CLAIMS.name:
            return rows.of_claim(obj)
        case resources.JOBS.name:
            return await jobs.of_job(view, obj)
        case resources.CRON_JOBS.name:
            return await jobs.of_cron_job(view, obj)
        case resources.SERVICES.name:
            return await network.of_service(view, obj, source.ingress_urls())
        case resources.INGRESSES.name:
            return await network.of_ingress(view, obj, source.ingress_urls())
        case gateways.HTTP_ROUTES.name:
            return await network.of_route(view, obj)
    if resource.group in BUILT_IN_GROUPS:
        return rows.of_workload(obj) if resource.kind in WORKLOAD_KINDS else rows.of_object(obj)
    columns = await _columns(view, resource)
    shown = withheld(obj) if columns else obj  # A column may point at a variable.
    cells = [(each.name, "" if (cell := each.cell(shown)) is None else jsonpath.text(cell)) for each in columns]
    return {**rows.of_object(obj), "cells": cells}


async def _columns(view: ClusterView, resource: Resource[Any]) -> Sequence[Column]:
    """Those of `kubectl get`, but for the age, which every row has."""
    definition = await view.get(resources.CUSTOM_RESOURCE_DEFINITIONS, Key("", resource.name))
    versions = definition["spec"]["versions"] if definition else ()
    columns = (column for each in versions if each["name"] == resource.version for column in printer_columns(each))
    return [column for column in columns if not column.priority and column.name.lower() != "age"]
