"""Deleting a pod with a DisruptionTarget condition, which a Job's pod failure policy can match."""

from __future__ import annotations

from typing import TYPE_CHECKING

from minikube.api import clock
from minikube.api.errors import Invalid, NotFound
from minikube.api.meta import key_of
from minikube.api.resources import PODS
from minikube.client.protocol import Client

if TYPE_CHECKING:
    from minikube.api.types.core import Pod, PodCondition, PodStatus


def disruption_target(reason: str, message: str) -> PodCondition:
    return {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": reason,
        "message": message,
        "lastTransitionTime": clock.timestamp(),
    }


async def patch_status(client: Client, pod: Pod, status: PodStatus) -> None:
    """Checks the uid: a new pod with the same name counts as NotFound."""
    key, patch = key_of(pod), {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
    try:
        await client.patch(PODS, key, patch, how="strategic", subresource="status")
    except Invalid as error:
        if "metadata.uid" in error.fields:
            raise NotFound.of(PODS, key.name) from error
        raise


async def disrupt(client: Client, pod: Pod, reason: str, message: str) -> None:
    await patch_status(client, pod, {"conditions": [disruption_target(reason, message)]})
    await client.delete(PODS, key_of(pod), uid=pod["metadata"]["uid"])
