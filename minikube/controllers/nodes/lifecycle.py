"""Marks a node Unknown when it stops reporting, turns a node's conditions into taints, and marks its pods not ready.

A missing heartbeat is measured on this process's own clock from the moment that it last saw a change, never from the
timestamps in the objects. So clocks need not agree, and a cluster that resumes after a week evicts nothing.
"""

import asyncio
from contextlib import suppress

from minikube.api import clock
from minikube.api.errors import NotFound
from minikube.api.meta import condition_of, is_true, key_of, with_condition
from minikube.api.resource import Key
from minikube.api.resources import LEASES, NODES, PODS
from minikube.api.types.coordination import Lease
from minikube.api.types.core import Node, NodeCondition, Pod, PodCondition, Taint
from minikube.api.well_known import LEASE_NAMESPACE, NOT_READY, UNREACHABLE, UNSCHEDULABLE
from minikube.client.context import Context
from minikube.client.informer import by_namespace, by_node
from minikube.client.loop import reconciling

REPORTED = ("Ready", "MemoryPressure", "DiskPressure", "PIDPressure")
TAINT_KEYS = {
    ("Ready", "False"): NOT_READY,
    ("Ready", "Unknown"): UNREACHABLE,
    ("MemoryPressure", "True"): "node.kubernetes.io/memory-pressure",
    ("DiskPressure", "True"): "node.kubernetes.io/disk-pressure",
    ("PIDPressure", "True"): "node.kubernetes.io/pid-pressure",
    ("NetworkUnavailable", "True"): "node.kubernetes.io/network-unavailable",
}
MANAGED_TAINTS = {
    (UNSCHEDULABLE, "NoSchedule"),
    *((key, "NoSchedule") for key in TAINT_KEYS.values()),
    *((key, "NoExecute") for (type_, _), key in TAINT_KEYS.items() if type_ == "Ready"),
}


def readiness(node: Node | None) -> str:
    """The status of the Ready condition; empty if the node has not reported yet."""
    condition = condition_of(node, "Ready") if node else None
    return condition["status"] if condition else ""


def by_readiness(node: Node) -> tuple[str]:
    return (readiness(node),)


def taints_for(node: Node, *, evict: bool) -> list[Taint]:
    """The node's taints, with those that mirror its conditions brought up to date."""
    spec = node.get("spec", {})
    wanted = [(UNSCHEDULABLE, "NoSchedule")] if spec.get("unschedulable") else []
    for condition in node.get("status", {}).get("conditions", ()):
        if key := TAINT_KEYS.get((condition["type"], condition["status"])):
            wanted.append((key, "NoSchedule"))
            if evict and condition["type"] == "Ready":
                wanted.append((key, "NoExecute"))
    present = {(taint["key"], taint["effect"]): taint for taint in spec.get("taints", ())}
    taints = [taint for name, taint in present.items() if name in wanted or name not in MANAGED_TAINTS]
    for key, effect in wanted:
        if (key, effect) not in present:
            taints.append({"key": key, "effect": effect, "timeAdded": clock.timestamp()})
    return taints


def as_unknown(node: Node) -> Node:
    status = node.get("status", {})
    conditions = status.get("conditions", [])
    for type_ in REPORTED:
        last = condition_of(node, type_)
        unknown: NodeCondition = {
            "type": type_,
            "status": "Unknown",
            "lastHeartbeatTime": (last or {}).get("lastHeartbeatTime") or node["metadata"]["creationTimestamp"],
            "reason": "NodeStatusUnknown" if last else "NodeStatusNeverUpdated",
            "message": f"Kubelet {'stopped posting' if last else 'never posted'} node status.",
        }
        conditions = with_condition(conditions, unknown)
    return {**node, "status": {**status, "conditions": conditions}}


async def run(context: Context, grace_seconds: float) -> None:
    client, now = context.client, asyncio.get_running_loop().time
    nodes, leases, pods = await context.informer(NODES), await context.informer(LEASES), await context.informer(PODS)
    ready_nodes = nodes.index(by_readiness)
    deadlines: dict[str, float] = {}
    in_service: set[str] = set()  # Nodes last seen Ready, whose pods are to be marked when that ends.

    def on_lease(_: Lease | None, lease: Lease | None) -> None:
        if lease and lease["metadata"]["name"] in deadlines:
            deadlines[lease["metadata"]["name"]] = now() + grace_seconds

    def on_node(old: Node | None, new: Node | None) -> list[Key]:
        if new and old is None:
            name = new["metadata"]["name"]
            context.events.normal(new, "RegisteredNode", f"Node {name} event: Registered Node {name} in Controller")
        if new and (old is None or condition_of(old, "Ready") != condition_of(new, "Ready")):
            deadlines[new["metadata"]["name"]] = now() + grace_seconds
            if old is None or readiness(new) == "True":
                in_service.add(new["metadata"]["name"])
        elif old and new is None:
            del deadlines[old["metadata"]["name"]]
            in_service.discard(old["metadata"]["name"])
        is_ready = readiness(new) == "True"
        first_or_last = is_ready != (readiness(old) == "True") and len(ready_nodes["True"]) == int(is_ready)
        return [key_of(node) for node in nodes.all()] if first_or_last else []

    async def reconcile(node: Node) -> float | None:
        name = node["metadata"]["name"]
        if readiness(node) != "Unknown" and now() >= deadlines[name]:
            await nodes.catch_up(await client.update(NODES, as_unknown(node), subresource="status"))
            context.events.normal(node, "NodeNotReady", f"Node {name} status is now: NodeNotReady")
            return None
        # If no node is Ready the fault is likely in the control plane, and evicted pods would have nowhere to go.
        taints = taints_for(node, evict=bool(ready_nodes["True"]))
        if taints != node.get("spec", {}).get("taints", []):
            tainted: Node = {**node, "spec": {**node.get("spec", {}), "taints": taints}}
            await client.update(NODES, tainted)
        if name in in_service and readiness(node) in ("False", "Unknown"):
            await asyncio.gather(*(_mark_not_ready(context, pod) for pod in list(pods.index(by_node)[name])))
            if readiness(nodes.get(key_of(node))) != "True":
                in_service.discard(name)
        return None if readiness(node) == "Unknown" else deadlines.get(name, 0) - now()

    async def allow_for_suspensions() -> None:
        """While this process was suspended it could hear no heartbeat, so afterwards each node gets time for one."""
        while True:
            due = now() + grace_seconds / 3
            await asyncio.sleep(grace_seconds / 3)
            if now() - due > grace_seconds / 12:
                deadlines.update({name: max(at, now() + grace_seconds / 2) for name, at in deadlines.items()})

    loop = reconciling(context, nodes, reconcile)
    loop.follow_changes(nodes, on_node)
    with leases.index(by_namespace).subscription(LEASE_NAMESPACE, on_lease):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(allow_for_suspensions())
            await loop.run()


async def _mark_not_ready(context: Context, pod: Pod) -> None:
    if is_true(pod, "Ready"):
        not_ready: PodCondition = {"type": "Ready", "status": "False"}
        conditions = with_condition(pod["status"]["conditions"], not_ready)
        with suppress(NotFound):
            changed: Pod = {**pod, "status": {**pod["status"], "conditions": conditions}}
            await context.client.update(PODS, changed, subresource="status")
            context.events.warning(pod, "NodeNotReady", "Node is not ready")
