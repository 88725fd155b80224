"""Removes the pods that no kubelet ever will, and the oldest finished ones when there are too many."""

import asyncio
import heapq
from contextlib import suppress

from minikube.api.errors import NotFound
from minikube.api.meta import is_deleting, is_true, key_of
from minikube.api.pods import is_finished
from minikube.api.resource import Key
from minikube.api.resources import NODES, PODS
from minikube.api.types.core import Node, Pod, PodStatus
from minikube.client.context import Context
from minikube.client.disrupt import disruption_target, patch_status
from minikube.client.informer import by_node
from minikube.client.loop import Loop
from minikube.client.protocol import Client

OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"
FINISHED_PODS_KEPT = 12_500
TRIM_AFTER_SECONDS = 20  # So that one look through the finished pods serves many.


def by_finished(pod: Pod) -> tuple[bool]:
    return (is_finished(pod) and not is_deleting(pod),)


def is_out_of_service(node: Node) -> bool:
    declared = any(taint["key"] == OUT_OF_SERVICE for taint in node.get("spec", {}).get("taints", ()))
    return declared and not is_true(node, "Ready")


async def run(context: Context, grace_seconds: float) -> None:
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(_collect_orphaned(context, grace_seconds))
        tasks.create_task(_trim_finished(context))


async def _collect_orphaned(context: Context, grace_seconds: float) -> None:
    """The loop's keys are the names of nodes, which may not exist, and "" for the unbound pods."""
    client, nodes, pods = context.client, await context.informer(NODES), await context.informer(PODS)
    on_node, now = pods.index(by_node), asyncio.get_running_loop().time
    missing_since: dict[str, float] = {}

    def nodes_to_check(pod: Pod) -> list[str]:
        if not (name := pod["spec"].get("nodeName", "")):
            return [name] if is_deleting(pod) else []
        node = nodes.get(Key("", name))
        return [name] if node is None or (is_deleting(pod) and is_out_of_service(node)) else []

    async def reconcile(name: str) -> float | None:
        node = nodes.get(Key("", name))
        if name and node is None and on_node[name]:
            # A node may be about to register, or to register again.
            if (left := missing_since.setdefault(name, now()) + grace_seconds - now()) > 0:
                return left
            await asyncio.gather(*(_remove(client, pod, orphaned=True) for pod in list(on_node[name])))
        elif not name or (node and is_out_of_service(node)):
            await asyncio.gather(*(_remove(client, pod) for pod in list(on_node[name]) if is_deleting(pod)))
        missing_since.pop(name, None)
        return None

    loop = Loop(context.events.component, reconcile)
    loop.follow_changes(pods, lambda _, new: nodes_to_check(new) if new else [])
    loop.follow(nodes, lambda node: [node["metadata"]["name"]])
    await loop.run()


async def _trim_finished(context: Context) -> None:
    pods = await context.informer(PODS)
    finished = pods.index(by_finished)

    def evicted_then_oldest(pod: Pod) -> tuple[bool, str]:
        return pod["status"].get("reason") != "Evicted", pod["metadata"]["creationTimestamp"]

    async def trim(_: None) -> None:
        for pod in heapq.nsmallest(len(finished[True]) - FINISHED_PODS_KEPT, finished[True], key=evicted_then_oldest):
            await _remove(context.client, pod)

    def on_finished(_old: Pod | None, _new: Pod | None) -> None:
        if len(finished[True]) > FINISHED_PODS_KEPT:
            loop.queue.add_after(None, TRIM_AFTER_SECONDS)

    loop = Loop(context.events.component, trim, workers=1)
    with finished.subscription(True, on_finished):
        await loop.run()


async def _remove(client: Client, pod: Pod, *, orphaned: bool = False) -> None:
    """It is marked as failed first, for an owner that holds it by a finalizer until it has ended."""
    with suppress(NotFound):
        if not is_finished(pod):
            status: PodStatus = {"phase": "Failed"}
            if orphaned:
                status["conditions"] = [disruption_target("DeletionByPodGC", "PodGC: node no longer exists")]
            await patch_status(client, pod, status)
        if pod["metadata"].get("deletionGracePeriodSeconds") != 0:
            await client.delete(PODS, key_of(pod), uid=pod["metadata"]["uid"], grace_seconds=0)
