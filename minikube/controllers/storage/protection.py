"""Finalizers that keep a claim while a pod uses it, and a volume while it is bound."""

from typing import cast

from minikube.api.meta import is_deleting, key_of
from minikube.api.pods import claim_names
from minikube.api.resource import Key, Resource, T
from minikube.api.resources import PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES, PODS
from minikube.api.types.core import PersistentVolume, PersistentVolumeClaim, Pod
from minikube.api.well_known import CLAIM_FINALIZER, VOLUME_FINALIZER
from minikube.client.context import Context
from minikube.client.loop import reconciling
from minikube.client.protocol import Client, Scope


def by_claim_in_use(pod: Pod) -> list[Key]:
    if not pod["spec"].get("nodeName"):
        return []
    claims = claim_names(pod)
    # A pod deleted in the foreground waits for its ephemeral claims, so they must not wait for it.
    if pod["metadata"].get("deletionGracePeriodSeconds") == 0:
        claims = {v["name"]: claims[v["name"]] for v in pod["spec"].get("volumes", ()) if "persistentVolumeClaim" in v}
    return [Key(pod["metadata"]["namespace"], name) for name in claims.values()]


async def protect_claims(context: Context) -> None:
    claims, pods = await context.informer(PERSISTENT_VOLUME_CLAIMS), await context.informer(PODS)
    users = pods.index(by_claim_in_use)

    async def is_in_use(key: Key) -> bool:
        if users[key]:
            return True
        live = await context.client.list(PODS, Scope(key.namespace))  # The cache may lack a pod just bound.
        return any(key in by_claim_in_use(pod) for pod in live.items)

    async def reconcile(claim: PersistentVolumeClaim) -> None:
        needed = not is_deleting(claim) or await is_in_use(key_of(claim))
        await set_finalizer(context.client, PERSISTENT_VOLUME_CLAIMS, claim, CLAIM_FINALIZER, needed)

    loop = reconciling(context, claims, reconcile)
    loop.follow(pods, by_claim_in_use, if_any=claims)
    await loop.run()


async def protect_volumes(context: Context) -> None:
    async def reconcile(volume: PersistentVolume) -> None:
        needed = not is_deleting(volume) or volume.get("status", {}).get("phase") == "Bound"
        await set_finalizer(context.client, PERSISTENT_VOLUMES, volume, VOLUME_FINALIZER, needed)

    await reconciling(context, await context.informer(PERSISTENT_VOLUMES), reconcile).run()


async def set_finalizer(client: Client, resource: Resource[T], obj: T, name: str, needed: bool) -> None:
    present = obj["metadata"].get("finalizers", [])
    if needed == (name in present) or (needed and is_deleting(obj)):  # None may be added to what is being deleted.
        return
    finalizers = [*present, name] if needed else [each for each in present if each != name]
    await client.update(resource, cast(T, {**obj, "metadata": {**obj["metadata"], "finalizers": finalizers}}))
