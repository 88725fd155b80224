"""Cutting off a running pod that plug-ins have linked, in a way that can be undone.

Rules inside the pod work for any kind of link. If the link is a veth, the node's end is also taken down, which holds
against raw sockets and a pod that may change its own rules.
"""

import logging
from ipaddress import IPv4Address, IPv4Network

from minikube.network.errors import NetworkError
from minikube.network.kernel import links, nftables
from minikube.network.kernel.links import ExistingLink

log = logging.getLogger(__name__)

UNBLOCK = "table inet mkube-blocked\ndelete table inet mkube-blocked\n"
BLOCK = """
table inet mkube-blocked {
    chain input { type filter hook input priority filter; policy drop; iif lo accept; }
    chain output { type filter hook output priority filter; policy drop; oif lo accept; }
}
"""


async def block(node_netns: str, netns: str) -> None:
    ends = await _node_ends(node_netns, netns)
    await links.apply(node_netns, *map(links.down, ends))
    try:
        await nftables.load(netns, UNBLOCK + BLOCK)
    except (NetworkError, OSError) as error:
        if others := [
            i for i, link in (await links.existing(netns)).items() if link.peer not in ends and i != links.LOOPBACK
        ]:
            log.warning("cannot block a pod with nft, so its links stay down until it is made anew: %s", error)
            await links.apply(netns, *map(links.down, others))


async def unblock(node_netns: str, netns: str, address: IPv4Address) -> None:
    for index, end in (await _node_ends(node_netns, netns)).items():
        # Unless it is on a bridge, the route to the pod went down with it.
        await links.apply(node_netns, links.up(index), b"" if end.bridge else links.route(IPv4Network(address), index))
    try:
        await nftables.load(netns, UNBLOCK)
    except (NetworkError, OSError) as error:
        log.warning("cannot remove the rules that may block the pod at %s: %s", address, error)


async def _node_ends(node_netns: str, netns: str) -> dict[int, ExistingLink]:
    """The node's ends of the pod's veth pairs, by index."""
    on_node, in_pod = await links.existing(node_netns), await links.existing(netns)
    return {index: end for index, end in on_node.items() if end.peer in in_pod and in_pod[end.peer].peer == index}
