"""Makes the claim for each generic ephemeral volume. It belongs to the pod, and is collected with it."""

from minikube.api.errors import MkubeError
from minikube.api.meta import controlled_by, controller_of, is_deleting, key_of
from minikube.api.pods import claim_names
from minikube.api.resource import Key
from minikube.api.resources import PERSISTENT_VOLUME_CLAIMS, PODS
from minikube.api.types.core import PersistentVolumeClaim, Pod
from minikube.client.context import Context
from minikube.client.loop import Loop


def claims_for(pod: Pod) -> list[PersistentVolumeClaim]:
    claims: list[PersistentVolumeClaim] = []
    for volume in pod["spec"].get("volumes", ()):
        if template := volume.get("ephemeral", {}).get("volumeClaimTemplate"):
            claims.append(
                {
                    "metadata": {
                        **template.get("metadata", {}),
                        "namespace": pod["metadata"]["namespace"],
                        "name": claim_names(pod)[volume["name"]],
                        "ownerReferences": [controlled_by(PODS, pod)],
                    },
                    "spec": template["spec"],
                }
            )
    return claims


def by_ephemeral_claim(pod: Pod) -> list[Key]:
    return [key_of(claim) for claim in claims_for(pod)]


async def run(context: Context) -> None:
    pods, claims = await context.informer(PODS), await context.informer(PERSISTENT_VOLUME_CLAIMS)

    async def reconcile(key: Key) -> None:
        pod = pods.get(key)
        if pod is None or is_deleting(pod):
            return
        for wanted in claims_for(pod):
            claim = claims.get(key_of(wanted))
            if claim is None:
                await claims.catch_up(await context.client.create(PERSISTENT_VOLUME_CLAIMS, wanted))
            elif (owner := controller_of(claim)) is None or owner["uid"] != pod["metadata"]["uid"]:
                raise MkubeError(f"PVC {key_of(claim)} was not created for pod {key} (pod is not owner)")

    def report(key: Key, error: Exception) -> None:
        if pod := pods.get(key):
            context.events.warning(pod, "FailedBinding", f"ephemeral volume: {error}")

    loop = Loop(context.events.component, reconcile, report=report)
    loop.follow_changes(pods, lambda old, new: [key_of(new)] if new and not old and claims_for(new) else [])
    loop.follow(claims, lambda claim: map(key_of, pods.index(by_ephemeral_claim)[key_of(claim)]))
    await loop.run()
