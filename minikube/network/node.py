"""One node's network, as its kubelet sees it: an address and a link for each pod."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network
from typing import TYPE_CHECKING

from minikube.api import pods
from minikube.api.meta import uid_on_node
from minikube.api.resources import PODS
from minikube.client.context import Context
from minikube.client.informer import by_node
from minikube.network import wiring
from minikube.network.addresses import is_real
from minikube.network.errors import NetworkError
from minikube.network.policy.enforcer import ForeignLinks, PolicyEnforcer
from minikube.network.services.proxy import ServiceProxy

if TYPE_CHECKING:
    from minikube.api.types.core import Node

FIRST_POD, LAST_POD = 2, 254


@dataclass
class SharedNetwork:
    """What the nodes of one machine have in common. Without nftables there is no proxy."""

    context: Context
    gateway: str
    enforcer: PolicyEnforcer
    wired: asyncio.Event = field(default_factory=asyncio.Event)
    proxy: ServiceProxy | None = None


class NodeNetwork:
    def __init__(self, name: str, netns: str, shared: SharedNetwork) -> None:
        self.subnet: IPv4Network | None = None  # Known once it has started.
        self._name = name
        self._netns = netns
        self._shared = shared
        self._addresses: dict[str, IPv4Address] = {}  # By pod uid.
        self._latest = LAST_POD
        self._unusable: set[int] = set()  # Numbers whose link index something else has.
        self._foreign_links: ForeignLinks | None = None

    async def start(self, node: Node) -> str:
        plan = self._shared.context.addresses
        subnet = plan.node_subnets.get(cidr := node["spec"].get("podCIDR", ""))
        if subnet is None:
            raise NetworkError(
                f'node {self._name} has the podCIDR "{cidr}", but needs a /24 of {plan.pods} other than the first; '
                "delete the Node so that it is given one"
            )
        shared, own = self._shared, str(subnet[1])
        await shared.wired.wait()
        with _explained(f"cannot link node {self._name} to the cluster"):
            wired = await wiring.wire_node(shared.gateway, self._netns, subnet, plan)
            self.subnet = subnet
            await self._find_pods(subnet, wired)
            await shared.enforcer.add(self._name, self._netns, self._addresses, self._foreign_links)
            if shared.proxy:
                await shared.proxy.add(self._name, own, self._netns)
        return own

    async def connect(self) -> None:
        """To the gateway, after a partition."""
        if self.subnet:
            await wiring.connect_node(self._shared.gateway, self.subnet, self._shared.context.addresses)

    async def attach(self, pod_uid: str, netns: str) -> str:
        assert self.subnet, "the node has not started"
        if pod_uid not in self._addresses:
            await self._shared.enforcer.catch_up(self._name, pod_uid)
            self._addresses[pod_uid] = self._free_address(self.subnet)
        address, enforcer = self._addresses[pod_uid], self._shared.enforcer
        with _explained(f"cannot link the pod to node {self._name}"):
            await enforcer.sync(self._name)  # First, so that an isolated pod is never open.
            if reason := enforcer.why_blocked(self._name, address):
                if await wiring.is_wired(netns):  # It has been running since before the daemon started.
                    return str(address)
                raise NetworkError(reason)
            await wiring.wire_pod(self._netns, str(self.subnet[1]), netns, address, pod_uid)
            if enforcer.why_blocked(self._name, address):  # A policy came meanwhile, and wiring undid its block.
                await enforcer.sync(self._name)
        return str(address)

    async def detach(self, pod_uid: str) -> None:
        if address := self._addresses.get(pod_uid):
            with _explained(f"cannot unlink the pod from node {self._name}"):
                await wiring.unwire_pod(self._netns, address)
            self._addresses.pop(pod_uid, None)

    async def retain(self, pod_uids: Collection[str]) -> None:
        await asyncio.gather(*map(self.detach, self._addresses.keys() - pod_uids))

    async def _find_pods(self, subnet: IPv4Network, wired: dict[str, IPv4Address]) -> None:
        # After a reboot the links are gone, but pods keep the addresses in their status.
        reported = await self._reported_addresses(subnet)
        self._addresses = {uid: address for address, uid in reported.items() if address not in wired.values()}
        self._addresses |= wired
        self._latest = max((address.packed[3] for address in self._addresses.values()), default=LAST_POD)

    def _free_address(self, subnet: IPv4Network) -> IPv4Address:
        """Round robin, so that an address is reused as late as possible."""
        taken = self._unusable | {address.packed[3] for address in self._addresses.values()}
        for number in (*range(self._latest + 1, LAST_POD + 1), *range(FIRST_POD, self._latest + 1)):
            if number not in taken:
                self._latest = number
                return subnet[number]
        raise NetworkError(f"node {self._name} has given out all the addresses of {subnet}; delete pods or add a node")

    async def _reported_addresses(self, subnet: IPv4Network) -> dict[IPv4Address, str]:
        found = {}
        for pod in (await self._shared.context.informer(PODS)).index(by_node)[self._name]:
            text = pod.get("status", {}).get("podIP", "")
            if is_real(text) and not pods.is_finished(pod) and subnet[1] < IPv4Address(text) <= subnet[LAST_POD]:
                found[IPv4Address(text)] = uid_on_node(pod)
        return found


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NetworkError(f"{what}: {error.strerror}; does the kernel have the veth and nf_tables modules?") from error
