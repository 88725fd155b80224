"""Keeps the policy table of each of this machine's nodes in step with the API.

Where the table cannot be loaded, the pods that policies select get no traffic at all.
"""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from ipaddress import IPv4Address
from typing import TYPE_CHECKING

from minikube.api import pods
from minikube.api.meta import key_of, labels_of, uid_on_node
from minikube.api.network_policies import DNS_LABELS, DNS_PORTS, INGRESS_LABELS
from minikube.api.resources import NAMESPACES, NETWORK_POLICIES, PODS
from minikube.api.selectors import Selector
from minikube.client.context import Context
from minikube.client.informer import by_node
from minikube.client.loop import Loop
from minikube.client.protocol import Scope
from minikube.network import wiring
from minikube.network.addresses import is_real
from minikube.network.errors import NetworkError
from minikube.network.kernel import nftables
from minikube.network.policy.rules import TABLE, PolicyInputs, PolicyPod, render, selected_by

if TYPE_CHECKING:
    from minikube.api.types.core import Pod
    from minikube.api.types.networking import NetworkPolicy

log = logging.getLogger(__name__)

NOT_IN_API = "NetworkPolicies exist, and the pod is not in the API: it was deleted, or is a static pod with no mirror"
RETRY_SECONDS = 5
READ_SECONDS = 10


@dataclass(frozen=True)
class ForeignLinks:
    """For a node whose pods' traffic may never meet its table."""

    reason: str
    block: Callable[[Iterable[IPv4Address], Iterable[IPv4Address]], Awaitable[None]]  # The first; unblocks the second.


@dataclass
class NodePolicies:
    netns: str
    addresses: Mapping[str, IPv4Address]  # By pod uid; live. It is ahead of the pods' status.
    loaded: str | None  # The script that is in force, if known.
    foreign: ForeignLinks | None
    # By uid, as last seen: a pod that is deleted by force runs on for a moment, and its policies must hold.
    pods: dict[str, Pod] = field(default_factory=dict)
    blocked: dict[IPv4Address, str] = field(default_factory=dict)  # With the reason.
    to_unblock: set[IPv4Address] = field(default_factory=set)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class PolicyEnforcer:
    def __init__(self, context: Context) -> None:
        self.nft_problem = ""  # Why nftables cannot be used on this machine, if it cannot.
        self._context = context
        self._nodes: dict[str, NodePolicies] = {}
        self._loop: Loop[str] | None = None
        dns, ingress = IPv4Address(context.addresses.dns_server), IPv4Address(context.addresses.ingress)
        self._built_in_peers = (  # Elsewhere these are pods, and policies are written to let them through as such.
            PolicyPod("kube-system", DNS_LABELS, dns, {"containers": [{"ports": DNS_PORTS}]}),
            PolicyPod("kube-system", INGRESS_LABELS, ingress, {}),
        )

    async def add(
        self, node: str, netns: str, addresses: Mapping[str, IPv4Address], foreign: ForeignLinks | None
    ) -> None:
        has_table = not self.nft_problem and TABLE in await nftables.tables(netns)
        state = self._nodes[node] = NodePolicies(netns, addresses, None if has_table else "", foreign)
        state.to_unblock.update(addresses.values())  # An earlier run may have blocked any of them.
        if foreign and has_table:
            await self._load(node, state, [])
        await self.sync(node)

    def why_blocked(self, node: str, address: IPv4Address) -> str | None:
        return self._nodes[node].blocked.get(address) if node in self._nodes else None

    async def why_refused(self, node: str, pod: Pod) -> str | None:
        """Why a pod that has no address yet may not start on a node with foreign links."""
        policies = await self._context.informer(NETWORK_POLICIES)
        if (state := self._nodes.get(node)) and state.foreign:
            for policy in policies.in_namespace(pod["metadata"]["namespace"]):
                if selected_by(policy, [_policy_pod(pod, IPv4Address(0))]):
                    return _unenforced(policy, state.foreign.reason)
        return None

    def knows(self, address: IPv4Address) -> bool:
        """Whether a pod of this machine has it."""
        return any(address in state.addresses.values() for state in self._nodes.values())

    def remove(self, node: str) -> None:
        self._nodes.pop(node, None)

    async def run(self) -> None:
        informer = self._context.informer
        policies = await informer(NETWORK_POLICIES)

        def pod_changed(old: Pod | None, new: Pod | None) -> list[str]:
            return list(self._nodes) if policies.all() and _identity(old) != _identity(new) else []

        loop = self._loop = Loop("network-policy", self.sync)
        loop.follow(policies, lambda _: self._nodes)
        loop.follow(await informer(NAMESPACES), lambda _: self._nodes if policies.all() else ())
        loop.follow_changes(await informer(PODS), pod_changed)
        for node in self._nodes:  # The last policy may have gone while nothing was following.
            loop.queue.add(node)
        await loop.run()

    async def catch_up(self, node: str, pod_uid: str) -> None:
        """Wait until the cache has the policies of a new pod's namespace: their watch may be behind the pods'."""
        policies, all_pods = await self._context.informer(NETWORK_POLICIES), await self._context.informer(PODS)
        pod = next((pod for pod in all_pods.index(by_node)[node] if uid_on_node(pod) == pod_uid), None)
        if pod is None:
            return
        namespace = pod["metadata"]["namespace"]
        cached = {key_of(policy): policy for policy in policies.in_namespace(namespace)}
        try:
            async with asyncio.timeout(READ_SECONDS):
                for policy in (await self._context.client.list(NETWORK_POLICIES, Scope(namespace))).items:
                    cached.pop(key_of(policy), None)
                    await policies.catch_up(policy)
                for deleted in cached.values():
                    await policies.catch_up_on_delete(deleted)
        except TimeoutError:
            raise NetworkError(f"the NetworkPolicies of {namespace} could not be read in {READ_SECONDS} s") from None

    async def sync(self, node: str) -> None:
        """Returns once each pod of the node is under its policies, or else blocked."""
        if (state := self._nodes.get(node)) is None:
            return
        async with state.lock:
            policies, all_pods = await self._context.informer(NETWORK_POLICIES), await self._context.informer(PODS)
            addresses = dict(state.addresses) if policies.all() else {}
            seen = state.pods | {uid_on_node(pod): pod for pod in all_pods.index(by_node)[node] if addresses}
            state.pods = {uid: seen[uid] for uid in addresses if uid in seen}
            local = [_policy_pod(pod, addresses[uid]) for uid, pod in state.pods.items()]
            blocked = {addresses[uid]: NOT_IN_API for uid in addresses.keys() - state.pods.keys()}
            foreign = state.foreign
            if problem := foreign.reason if foreign else self.nft_problem or await self._load(node, state, local):
                for policy in policies.all():
                    blocked |= {each.address: _unenforced(policy, problem) for each in selected_by(policy, local)}
            before, state.blocked = state.blocked, blocked
            state.to_unblock = (state.to_unblock | before.keys()) - blocked.keys()
            await (foreign.block if foreign else partial(wiring.block_pods, state.netns))(blocked, state.to_unblock)
            state.to_unblock.clear()
            for uid, pod in state.pods.items():
                if (reason := blocked.get(addresses[uid])) == before.get(addresses[uid]):
                    continue
                if reason:
                    self._context.events.warning(pod, "NetworkBlocked", f"the pod gets no traffic, because {reason}")
                else:
                    self._context.events.normal(pod, "NetworkRestored", "the pod gets traffic again")

    async def _load(self, node: str, state: NodePolicies, local: Sequence[PolicyPod]) -> str:
        """Returns why it failed, if it did."""
        script = await self._render(local) if local else ""
        if script != state.loaded:
            state.loaded = None
            try:
                await nftables.load(state.netns, nftables.dropping(TABLE) + script)
            except (NetworkError, OSError) as error:
                log.warning("cannot load the NetworkPolicies of node %s: %s", node, error)
                if self._loop:
                    self._loop.queue.add_after(node, RETRY_SECONDS)
                return str(error)
            state.loaded = script
        return ""

    async def _render(self, local: Sequence[PolicyPod]) -> str:
        informer = self._context.informer
        policies, namespaces = await informer(NETWORK_POLICIES), await informer(NAMESPACES)
        all_pods = await informer(PODS)

        def matching_namespaces(selector: Selector) -> list[str]:
            return [n["metadata"]["name"] for n in namespaces.all() if selector.matches(labels_of(n))]

        def pods_in(namespace: str, selector: Selector) -> Iterator[PolicyPod]:
            yield from (m for m in self._built_in_peers if m.namespace == namespace and selector.matches(m.labels))
            for pod in all_pods.in_namespace(namespace):
                if selector.matches(labels_of(pod)) and (each := self._peer(pod)):
                    yield each

        return render(local, PolicyInputs(matching_namespaces, pods_in, policies.in_namespace))

    def _peer(self, pod: Pod) -> PolicyPod | None:
        if pod["spec"].get("hostNetwork") or pods.is_finished(pod):
            return None
        if state := self._nodes.get(pod["spec"].get("nodeName", "")):
            address = state.addresses.get(uid_on_node(pod))
        else:
            reported = pod.get("status", {}).get("podIP", "")
            address = IPv4Address(reported) if is_real(reported) else None
        return _policy_pod(pod, address) if address else None


async def warn_unenforced(context: Context, why: str) -> None:
    def warn(_: object, policy: NetworkPolicy | None) -> None:
        if policy:
            context.events.warning(policy, "NotEnforced", f"the pods that this policy selects get no traffic: {why}")

    with (await context.informer(NETWORK_POLICIES)).subscription(warn):
        await asyncio.Future()


def _unenforced(policy: NetworkPolicy, problem: str) -> str:
    return f"the NetworkPolicy {key_of(policy).name} cannot be enforced: {problem}"


def _policy_pod(pod: Pod, address: IPv4Address) -> PolicyPod:
    return PolicyPod(pod["metadata"]["namespace"], labels_of(pod), address, pod["spec"])


def _identity(pod: Pod | None) -> object:
    if pod is None or not pod["spec"].get("nodeName"):
        return None
    return labels_of(pod), pod.get("status", {}).get("podIP"), pods.is_finished(pod)
