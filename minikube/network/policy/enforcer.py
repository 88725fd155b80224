"""Keeps the policy table of each of this machine's nodes true to the API."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from typing import TYPE_CHECKING

from minikube.api import pods
from minikube.api.address_plan import DNS_SERVER, INGRESS
from minikube.api.meta import labels_of
from minikube.api.resources import NAMESPACES, NETWORK_POLICIES, PODS
from minikube.api.selectors import Selector
from minikube.client.context import Context
from minikube.client.informer import by_node
from minikube.client.loop import Loop
from minikube.network.addresses import is_real
from minikube.network.kernel import nftables
from minikube.network.policy.rules import TABLE, Directory, Member, render
from minikube.network.services.built_in import DNS_LABELS

if TYPE_CHECKING:
    from minikube.api.types.core import ContainerPort, Pod
    from minikube.api.types.networking import NetworkPolicy

# Elsewhere these are pods, and policies are written to let them through as such.
DNS_PORTS: list[ContainerPort] = [
    {"name": "dns", "containerPort": 53, "protocol": "UDP"},
    {"name": "dns-tcp", "containerPort": 53, "protocol": "TCP"},
]
STAND_INS = (
    Member("kube-system", DNS_LABELS, IPv4Address(DNS_SERVER), {"containers": [{"ports": DNS_PORTS}]}),
    Member("kube-system", {"k8s-app": "mkube-ingress"}, IPv4Address(INGRESS), {}),
)


@dataclass
class Site:
    netns: str
    addresses: Mapping[str, IPv4Address]  # By pod uid; live. It is ahead of the pods' status.
    loaded: str | None = None
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class PolicyEnforcer:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._sites: dict[str, Site] = {}

    async def add(self, node: str, netns: str, addresses: Mapping[str, IPv4Address]) -> None:
        self._sites[node] = Site(netns, addresses, None if TABLE in await nftables.tables(netns) else "")
        await self.sync(node)

    def remove(self, node: str) -> None:
        self._sites.pop(node, None)

    async def run(self) -> None:
        informer = self._context.informer
        policies = await informer(NETWORK_POLICIES)

        def pod_changed(old: Pod | None, new: Pod | None) -> list[str]:
            return list(self._sites) if policies.all() and _identity(old) != _identity(new) else []

        loop = Loop("network-policy", self.sync)
        loop.follow(policies, lambda _: self._sites)
        loop.follow(await informer(NAMESPACES), lambda _: self._sites if policies.all() else ())
        loop.follow_changes(await informer(PODS), pod_changed)
        await loop.run()

    async def sync(self, node: str) -> None:
        """Returns once the node's rules are up to date."""
        if (site := self._sites.get(node)) is None:
            return
        async with site.lock:
            script = await self._render(node, site)
            if script != site.loaded:
                site.loaded = None
                await nftables.load(site.netns, nftables.dropping(TABLE) + script)
                site.loaded = script

    async def _render(self, node: str, site: Site) -> str:
        informer = self._context.informer
        policies, namespaces = await informer(NETWORK_POLICIES), await informer(NAMESPACES)
        all_pods = await informer(PODS)
        if not policies.all():
            return ""

        def matching_namespaces(selector: Selector) -> list[str]:
            return [n["metadata"]["name"] for n in namespaces.all() if selector.matches(labels_of(n))]

        def members(namespace: str, selector: Selector) -> Iterator[Member]:
            yield from (m for m in STAND_INS if m.namespace == namespace and selector.matches(m.labels))
            for pod in all_pods.in_namespace(namespace):
                if selector.matches(labels_of(pod)) and (member := self._member(pod)):
                    yield member

        local = [member for pod in all_pods.index(by_node)[node] if (member := self._member(pod))]
        return render(local, Directory(matching_namespaces, members, policies.in_namespace))

    def _member(self, pod: Pod) -> Member | None:
        if pod["spec"].get("hostNetwork") or pods.is_finished(pod):
            return None
        if site := self._sites.get(pod["spec"].get("nodeName", "")):
            address = site.addresses.get(pod["metadata"]["uid"])
        else:
            reported = pod.get("status", {}).get("podIP", "")
            address = IPv4Address(reported) if is_real(reported) else None
        return Member(pod["metadata"]["namespace"], labels_of(pod), address, pod["spec"]) if address else None


async def warn_unenforced(context: Context, why: str) -> None:
    def warn(_: object, policy: NetworkPolicy | None) -> None:
        if policy:
            context.events.warning(policy, "NotEnforced", f"this policy has no effect: {why}")

    with (await context.informer(NETWORK_POLICIES)).subscription(warn):
        await asyncio.Future()


def _identity(pod: Pod | None) -> object:
    if pod is None or not pod["spec"].get("nodeName"):
        return None
    return labels_of(pod), pod.get("status", {}).get("podIP"), pods.is_finished(pod)
