"""Shows in each ResourceQuota's status how much is used. Admission keeps its own sums, and does the refusing."""

import asyncio
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from typing import Any

from minikube.api import quota
from minikube.api.meta import key_of
from minikube.api.resource import Object, Resource
from minikube.api.resources import API_SERVICES, CUSTOM_RESOURCE_DEFINITIONS, RESOURCE_QUOTAS
from minikube.api.types.core import ResourceQuota
from minikube.client.context import Context
from minikube.client.informer import Informer
from minikube.client.loop import Loop, reconciling
from minikube.client.pacing import compute
from minikube.client.tasks import first_of

# A recount waits this long for each object that it must look at, so that in a large namespace one serves many changes.
DELAY_SECONDS_PER_OBJECT = 0.001
STALE_RETRY_SECONDS = 10


def used_by(limit: ResourceQuota, collection: str, objects: Iterable[Object]) -> dict[str, str]:
    total = quota.total(limit, collection, objects)
    names = [name for name in limit["spec"]["hard"] if quota.collection_of(name) == collection]
    return {name: quota.to_string(name, total[name]) for name in names}


async def run(context: Context) -> None:
    quotas, definitions = await context.informer(RESOURCE_QUOTAS), await context.informer(CUSTOM_RESOURCE_DEFINITIONS)
    api_services = await context.informer(API_SERVICES)
    followed: dict[Resource[Any], tuple[Informer[Any], ExitStack]] = {}

    def recount_later(informer: Informer[Any], old: Object | None, new: Object | None) -> None:
        namespace = (new or old or {})["metadata"]["namespace"]
        for limit in quotas.in_namespace(namespace):
            if informer.resource.name in quota.collections_of(limit):
                loop.queue.add_after(key_of(limit), len(informer.in_namespace(namespace)) * DELAY_SECONDS_PER_OBJECT)

    def follow(resource: Resource[Any]) -> Informer[Any]:
        if resource not in followed:
            following = ExitStack()
            informer = following.enter_context(context.informer.using(resource, metadata_only=True))
            following.enter_context(informer.subscription(partial(recount_later, informer)))
            followed[resource] = informer, following
        return followed[resource][0]

    def follow_only(served: Iterable[Resource[Any]]) -> None:
        for resource in followed.keys() - served:
            followed.pop(resource)[1].close()

    async def stop_following_removed(_: None) -> None:
        if followed:
            follow_only(await context.client.resources())

    async def reconcile(limit: ResourceQuota) -> float | None:
        collections = quota.collections_of(limit)
        used: dict[str, str] = {}
        counted = 0
        discovered = await context.client.resources()
        down = {version.partition("/")[0] for version in discovered.stale}
        for resource in discovered:
            if resource.namespaced and resource.name in collections:
                informer = follow(resource)
                try:
                    async with asyncio.timeout(STALE_RETRY_SECONDS):
                        await informer.synced.wait()
                except TimeoutError:
                    down.add(resource.group)
                    continue
                objects = list(informer.in_namespace(limit["metadata"]["namespace"]))
                used |= await compute(len(objects), partial(used_by, limit, resource.name, objects))
                counted += len(objects)
        status, hard = limit.get("status", {}), limit["spec"].get("hard", {})
        # What a server that is down holds stays counted.
        uncounted = [name for name in hard if quota.collection_of(name).partition(".")[2] in down]
        used = {name: amount for name, amount in status.get("used", {}).items() if name in uncounted} | used
        if (status.get("hard", {}), status.get("used", {})) != (hard, used):
            limit = limit.copy()
            limit["status"] = {"hard": hard, "used": used}
            await context.client.update(RESOURCE_QUOTAS, limit, subresource="status")
            await asyncio.sleep(counted * DELAY_SECONDS_PER_OBJECT)  # That write queues the quota again, at once.
        return STALE_RETRY_SECONDS if uncounted else None

    loop = reconciling(context, quotas, reconcile)
    discovery: Loop[None] = Loop("discovery for quotas", stop_following_removed, workers=1)
    loop.follow(
        definitions, lambda each: [key_of(q) for q in quotas.all() if key_of(each).name in quota.collections_of(q)]
    )
    loop.follow(api_services, lambda each: map(key_of, quotas.all()) if "service" in each["spec"] else ())
    discovery.follow(definitions, lambda each: [None for resource in followed if resource.name == key_of(each).name])
    discovery.follow(api_services, lambda each: [None] if "service" in each["spec"] else [])
    try:
        await first_of(loop.run(), discovery.run())
    finally:
        follow_only(())
