"""Links pods to their node, and nodes to the gateway, each by a routed veth pair."""

import os
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network

from minikube.api.address_plan import FAKE_RANGE, AddressPlan
from minikube.network.kernel import links
from minikube.network.kernel.links import BLACKHOLE, EVERYWHERE, LOOPBACK, UNREACHABLE, LinkEnd
from minikube.runtime import linux

# Link indexes. A pod or node has UPLINK; the other end of that link is DOWNLINKS plus its number.
UPLINK, DOWNLINKS = 100, 1000
LAST_RESORT = 1000  # A route's metric. It lets a CNI plug-in add a route of its own for the node's range.


async def wire_gateway(gateway: str, plan: AddressPlan) -> None:
    await links.become_router(gateway, check_sources=False)
    await links.apply(
        gateway,
        *(links.address(LOOPBACK, own) for own in _gateway_addresses(plan)),
        # These keep the cluster's packets from leaving by the default route. A Service's address has to have some
        # route before nftables can see the packet and change it.
        links.drop_route(plan.pods, BLACKHOLE),
        links.drop_route(FAKE_RANGE, UNREACHABLE),
        links.route(plan.services, LOOPBACK, source=plan.gateway),
    )


async def unwire_gateway(gateway: str, plan: AddressPlan) -> None:
    await links.apply(
        gateway,
        *map(links.delete_route, (plan.pods, plan.services)),
        *(links.delete_address(LOOPBACK, own) for own in _gateway_addresses(plan)),
    )


async def wire_node(gateway: str, netns: str, subnet: IPv4Network, plan: AddressPlan) -> dict[str, IPv4Address]:
    """Link a node to the gateway, unless it already is. Returns the addresses of the pods found there, by uid."""
    own, number = str(subnet[1]), _number(subnet)
    await links.become_router(netns, check_sources=True)
    found = await links.existing(netns)
    if UPLINK in found and found[UPLINK].address != own:  # Its Node was made anew, with another range.
        former = IPv4Network((found[UPLINK].address, 24), strict=False)
        await links.apply(netns, links.delete_route(former), *(links.delete(i) for i in found if i >= UPLINK))
        found = {}
    if UPLINK not in found:
        near = LinkEnd(DOWNLINKS + number, f"node{number}", plan.gateway)
        with linux.closing(os.open(netns, os.O_RDONLY)) as fd:
            await links.apply(gateway, links.delete(near.index), links.veth(near, LinkEnd(UPLINK, "eth0", own), fd))
    await links.apply(netns, *_uplink(own, plan.gateway), links.drop_route(subnet, UNREACHABLE, metric=LAST_RESORT))
    await connect_node(gateway, subnet, plan)
    return {link.alias: subnet[index - DOWNLINKS] for index, link in found.items() if index > DOWNLINKS and link.alias}


async def connect_node(gateway: str, subnet: IPv4Network, plan: AddressPlan) -> None:
    index, node = DOWNLINKS + _number(subnet), str(subnet[1])
    await links.apply(
        gateway,
        links.up(index),
        links.neighbour(index, node),
        links.route(subnet, index, via=node, source=plan.gateway),
    )


async def route_to_node(gateway: str, subnet: IPv4Network, pod: IPv4Address, plan: AddressPlan) -> None:
    """For a pod whose address is outside its node's range."""
    index, node = DOWNLINKS + _number(subnet), str(subnet[1])
    await links.apply(gateway, links.route(IPv4Network(pod), index, via=node, source=plan.gateway))


async def disconnect_node(gateway: str, subnet: IPv4Network) -> None:
    await links.apply(gateway, links.down(DOWNLINKS + _number(subnet)))


async def unwire_node(gateway: str, subnet: IPv4Network) -> None:
    await links.apply(gateway, links.delete(DOWNLINKS + _number(subnet)))


async def wire_pod(node_netns: str, node: str, netns: str, pod: IPv4Address, uid: str) -> None:
    """The link's alias, the pod's uid, is how a later run knows whose address this is."""
    near = node_end(node, pod)
    downlink = links.up(near.index, alias=uid), links.neighbour(near.index, str(pod)), _route_to(pod)
    if await is_wired(netns):
        await links.apply(node_netns, *downlink)
    else:
        with linux.closing(os.open(netns, os.O_RDONLY)) as fd:
            pair = links.veth(near, LinkEnd(UPLINK, "eth0", str(pod)), fd)
            await links.apply(node_netns, links.delete(near.index), pair, *downlink)
    # Its IPv6 link-local address leads nowhere. But without one, glibc would not give ::1 for localhost.
    await links.apply(netns, *_uplink(str(pod), node))


def node_end(node: str, pod: IPv4Address) -> LinkEnd:
    return LinkEnd(DOWNLINKS + pod.packed[3], f"pod{pod.packed[3]}", node)


async def is_wired(netns: str) -> bool:
    return UPLINK in await links.existing(netns)


async def block_pods(node_netns: str, block: Iterable[IPv4Address], unblock: Iterable[IPv4Address]) -> None:
    """Without nftables. A pod with no route to it cannot send either, since its node checks each packet's source."""
    dropped = (links.drop_route(IPv4Network(pod), UNREACHABLE) for pod in block)
    await links.apply(node_netns, *dropped, *map(_route_to, unblock))


async def unwire_pod(node_netns: str, pod: IPv4Address) -> None:
    await links.apply(node_netns, links.delete(DOWNLINKS + pod.packed[3]))


def _route_to(pod: IPv4Address) -> bytes:
    return links.route(IPv4Network(pod), DOWNLINKS + pod.packed[3], via=str(pod))


def _gateway_addresses(plan: AddressPlan) -> tuple[str, ...]:
    return plan.gateway, plan.ingress, plan.host, plan.dns_server


def _uplink(own: str, router: str) -> list[bytes]:
    return [
        links.up(UPLINK),
        links.address(UPLINK, own),
        links.neighbour(UPLINK, router),
        links.route(EVERYWHERE, UPLINK, via=router),
    ]


def _number(subnet: IPv4Network) -> int:
    return subnet.network_address.packed[2]
