"""The last lines of a namespace's pods, the unready first: what a failed test shows."""

from contextlib import suppress

from minikube.api import pods
from minikube.api.errors import ApiError
from minikube.api.meta import is_true, key_of
from minikube.api.resources import PODS
from minikube.client.protocol import Client, Scope

MAX_PODS, LINES = 20, 50


async def recent_logs(client: Client, namespace: str) -> str:
    listed = sorted((await client.list(PODS, Scope(namespace))).items, key=lambda pod: is_true(pod, "Ready"))
    parts = []
    for pod in listed[:MAX_PODS]:
        for container in pods.containers(pod["spec"]):
            for previous in (True, False):
                with suppress(ApiError):  # It has not run, or not twice, or its node is unreachable.
                    if text := await client.logs(key_of(pod), container["name"], tail=LINES, previous=previous):
                        title = f"pod/{key_of(pod).name}, {container['name']}{', previous run' if previous else ''}"
                        parts.append(f"==> {title} <==\n{text.decode(errors='replace').rstrip()}")
    if len(listed) > MAX_PODS:
        parts.append(f"... and {len(listed) - MAX_PODS} more pods")
    return "\n".join(parts)
