"""Gives each real node a /24 for its pods."""

from __future__ import annotations

from typing import TYPE_CHECKING

from minikube.api.errors import MkubeError
from minikube.api.meta import key_of, labels_of
from minikube.api.resources import NODES
from minikube.api.well_known import FAKE_LABEL
from minikube.client.context import Context
from minikube.client.loop import reconciling

if TYPE_CHECKING:
    from minikube.api.types.core import Node


def by_pod_cidr(node: Node) -> tuple[str]:
    return (node.get("spec", {}).get("podCIDR", ""),)


async def run(context: Context) -> None:
    nodes = await context.informer(NODES)
    holders, ranges = nodes.index(by_pod_cidr), context.addresses.node_subnets
    being_given: set[str] = set()

    async def reconcile(node: Node) -> None:
        if node.get("spec", {}).get("podCIDR") or labels_of(node).get(FAKE_LABEL) == "true":
            return
        free = next((cidr for cidr in ranges if not holders[cidr] and cidr not in being_given), None)
        if free is None:
            raise MkubeError(f"all {len(ranges)} pod ranges are taken; delete a node, or label it mkube.io/fake=true")
        patch = {"spec": {"podCIDR": free, "podCIDRs": [free]}}
        being_given.add(free)
        try:
            await nodes.catch_up(await context.client.patch(NODES, key_of(node), patch))
        finally:
            being_given.remove(free)

    await reconciling(context, nodes, reconcile).run()
