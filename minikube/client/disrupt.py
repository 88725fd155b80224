"""Deleting a pod for a reason that is not its own fault, which a Job's failure policy can tell apart."""

from __future__ import annotations

from typing import TYPE_CHECKING

from minikube.api import clock
from minikube.api.meta import key_of
from minikube.api.resources import PODS
from minikube.client.protocol import Client

if TYPE_CHECKING:
    from minikube.api.types.core import Pod, PodCondition


def disruption_target(reason: str, message: str) -> PodCondition:
    return {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": reason,
        "message": message,
        "lastTransitionTime": clock.timestamp(),
    }


async def disrupt(client: Client, pod: Pod, reason: str, message: str) -> None:
    key, uid = key_of(pod), pod["metadata"]["uid"]
    patch = {"metadata": {"uid": uid}, "status": {"conditions": [disruption_target(reason, message)]}}
    await client.patch(PODS, key, patch, how="strategic", subresource="status")
    await client.delete(PODS, key, uid=uid)
