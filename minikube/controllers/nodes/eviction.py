"""Evicts the pods that do not tolerate their node's NoExecute taints, at once or after their tolerationSeconds."""

import asyncio
import math
from contextlib import suppress

from minikube.api.errors import NotFound
from minikube.api.meta import is_deleting, key_of
from minikube.api.pods import tolerates
from minikube.api.resource import Key
from minikube.api.resources import NODES, PODS
from minikube.api.types.core import Node, Pod, Taint
from minikube.client.context import Context
from minikube.client.disrupt import disrupt
from minikube.client.informer import by_node
from minikube.client.loop import Loop


def evicting_taints(node: Node | None) -> list[Taint]:
    return [taint for taint in (node or {}).get("spec", {}).get("taints", ()) if taint["effect"] == "NoExecute"]


def toleration_seconds(pod: Pod, taints: list[Taint]) -> float:
    """For how many seconds the pod may stay: perhaps none, perhaps for ever."""

    def with_one(taint: Taint) -> float:
        for toleration in pod["spec"].get("tolerations", ()):
            if tolerates(toleration, taint):
                return toleration.get("tolerationSeconds", math.inf)
        return 0

    return min(map(with_one, taints), default=math.inf)


async def run(context: Context) -> None:
    nodes, pods = await context.informer(NODES), await context.informer(PODS)
    now = asyncio.get_running_loop().time
    tainted_since: dict[Key, float] = {}

    def taints_under(pod: Pod) -> list[Taint]:
        name = pod["spec"].get("nodeName")
        return evicting_taints(nodes.get(Key("", name))) if name else []

    def on_pod(old: Pod | None, new: Pod | None) -> list[Key]:
        if old and not new:
            tainted_since.pop(key_of(old), None)
        return [key_of(new)] if new and taints_under(new) else []

    def on_node(old: Node | None, new: Node | None) -> list[Key]:
        if evicting_taints(old) == evicting_taints(new):
            return []
        return [key_of(pod) for pod in pods.index(by_node)[key_of(new or old or {}).name]]

    async def reconcile(key: Key) -> float | None:
        pod = pods.get(key)
        if pod is None or is_deleting(pod):
            return None
        seconds = toleration_seconds(pod, taints_under(pod))
        if seconds == math.inf:
            if tainted_since.pop(key, None) is not None:
                context.events.normal(pod, "TaintManagerEviction", f"Cancelling deletion of Pod {key}")
            return None
        if (left := tainted_since.setdefault(key, now()) + seconds - now()) > 0:
            return left
        context.events.normal(pod, "TaintManagerEviction", f"Marking for deletion Pod {key}")
        with suppress(NotFound):
            await disrupt(
                context.client, pod, "DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint"
            )
            await pods.catch_up_on_delete(pod)
        return None

    loop = Loop(context.events.component, reconcile)
    loop.follow_changes(pods, on_pod)
    loop.follow_changes(nodes, on_node)
    await loop.run()
