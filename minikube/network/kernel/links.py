"""Links, addresses and routes, as the messages of rtnetlink(7) that `ip` would send.

Callers choose each link's index, and a link's hardware address follows from the IP address behind it. So a whole
set-up goes in one batch with nothing to look up, and neighbours can be permanent: the kernel's ARP cache holds
only 1,024 entries for all namespaces together.
"""

import errno
import os
import struct
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Network
from pathlib import Path
from socket import AF_INET, AF_INET6, inet_aton, inet_ntoa
from typing import NamedTuple

from minikube.network.kernel import netlink
from minikube.network.kernel.netlink import CREATE, DUMP, EXCLUSIVE, REPLACE, attribute, message, nested
from minikube.runtime.namespaces import call_in

LOOPBACK = 1
EVERYWHERE = IPv4Network("0.0.0.0/0")
UNICAST, BLACKHOLE, UNREACHABLE = 1, 6, 7

NEW_LINK, DELETE_LINK, GET_LINK, SET_LINK, NEW_ADDRESS, DELETE_ADDRESS = 16, 17, 18, 19, 20, 21
NEW_ROUTE, DELETE_ROUTE, NEW_NEIGHBOUR, NEW_RULE = 24, 25, 28, 32
LINK_ADDRESS, LINK_NAME, LINK_MTU, LINK_INFO, LINK_ALIAS, LINK_FAMILIES = 1, 3, 4, 18, 20, 26
LINK_PEER, LINK_MASTER, LINK_NETNS_FD, LINK_TX_QUEUES, LINK_RX_QUEUES = 5, 10, 28, 31, 32
INFO_KIND, INFO_DATA, VETH_PEER = 1, 2, 1
VXLAN_ID, VXLAN_LOCAL, VXLAN_LEARNING, VXLAN_PORT = 1, 4, 7, 15
IPV6_ADDRESS_MODE, NO_ADDRESS = 8, b"\x01"
ADDRESS_LOCAL = 2
ROUTE_TO, ROUTE_LINK, ROUTE_VIA, ROUTE_METRIC, ROUTE_SOURCE, ROUTE_TABLE = 1, 4, 5, 6, 7, 15
RULE_PRIORITY, RULE_MARK, RULE_TABLE, TO_TABLE = 6, 10, 15, 1
MAIN_TABLE, STATIC, ON_LINK = 254, 4, 4
NEIGHBOUR_ADDRESS, NEIGHBOUR_MAC, PERMANENT, OWN_TABLE, AF_BRIDGE = 1, 2, 0x80, 2, 7
UP = 1
VXLAN_MTU = 1450

LINK, ADDRESS = struct.Struct("BxHiII"), struct.Struct("BBBBi")
ROUTE, NEIGHBOUR = struct.Struct("BBBBBBBBI"), struct.Struct("BxxxiHBB")

# New namespaces inherit the machine's values, so all that matter are set.
ROUTER_SYSCTLS = {
    "ipv4/ip_forward": 1,
    "ipv4/conf/all/send_redirects": 0,
    "ipv4/conf/default/send_redirects": 0,
    "ipv4/conf/all/route_localnet": 0,
    "ipv4/conf/default/route_localnet": 0,
    "ipv6/conf/default/disable_ipv6": 1,
}


@dataclass(frozen=True)
class LinkEnd:
    """One end of a link."""

    index: int
    name: str
    address: str


class ExistingLink(NamedTuple):
    address: str  # The one that its hardware address was made from.
    alias: str
    name: str
    peer: int  # For a veth, the index of its other end. Otherwise that of the link beneath it, or 0.
    bridge: int  # The index of the one that it is a port of, or 0.


async def apply(netns: str, *messages: bytes) -> None:
    """Removing what is already gone is no failure."""
    await netlink.send(netns, netlink.ROUTE, messages, tolerate=(errno.ENODEV, errno.ESRCH))


async def existing(netns: str) -> dict[int, ExistingLink]:
    def parse(body: bytes) -> Iterator[tuple[int, ExistingLink]]:
        found = netlink.fields(body[LINK.size :])
        address = inet_ntoa(found.get(LINK_ADDRESS, b"")[-4:].rjust(4, b"\0"))
        alias, name = (os.fsdecode(found.get(kind, b"").rstrip(b"\0")) for kind in (LINK_ALIAS, LINK_NAME))
        peer, bridge = (int.from_bytes(found.get(kind, b""), sys.byteorder) for kind in (LINK_PEER, LINK_MASTER))
        yield LINK.unpack_from(body)[2], ExistingLink(address, alias, name, peer, bridge)

    return dict(await netlink.dump(netns, netlink.ROUTE, message(GET_LINK, DUMP, _link(0)), parse))


async def become_router(netns: str, *, check_sources: bool) -> None:
    checks = {f"ipv4/conf/{links}/rp_filter": int(check_sources) for links in ("all", "default")}
    await set_sysctls(netns, ROUTER_SYSCTLS | checks)


async def set_sysctls(netns: str, values: Mapping[str, int]) -> dict[str, int]:
    """Those under /proc/sys/net that this kernel has. Returns their former values."""

    def exchange() -> dict[str, int]:
        before = {}
        for name, value in values.items():
            if (path := Path("/proc/sys/net", name)).exists():
                before[name] = int(path.read_text())
                path.write_text(str(value))
        return before

    return await call_in(netns, exchange)


def veth(near: LinkEnd, far: LinkEnd, far_netns_fd: int) -> bytes:
    peer = attribute(VETH_PEER, _new(far) + attribute(LINK_NETNS_FD, far_netns_fd))
    kind = nested(LINK_INFO, attribute(INFO_KIND, "veth"), nested(INFO_DATA, peer))
    return message(NEW_LINK, CREATE | EXCLUSIVE, _new(near), kind)


def vxlan(end: LinkEnd, network_id: int, port: int, netns_fd: int) -> bytes:
    """A tunnel whose socket is in the sender's namespace and whose link is in another."""
    settings = nested(
        INFO_DATA,
        attribute(VXLAN_ID, network_id),
        attribute(VXLAN_LOCAL, inet_aton(end.address)),
        attribute(VXLAN_LEARNING, b"\0"),
        attribute(VXLAN_PORT, port.to_bytes(2)),
    )
    kind = nested(LINK_INFO, attribute(INFO_KIND, "vxlan"), settings)
    placed = attribute(LINK_NETNS_FD, netns_fd) + attribute(LINK_MTU, VXLAN_MTU)
    return message(NEW_LINK, CREATE | EXCLUSIVE, _new(end), placed, kind)


def delete(index: int) -> bytes:
    return message(DELETE_LINK, 0, _link(index))


def up(index: int, alias: str = "") -> bytes:
    return message(SET_LINK, 0, _link(index, UP, UP), attribute(LINK_ALIAS, alias.encode()))


def down(index: int) -> bytes:
    """Its routes and neighbours go with it."""
    return message(SET_LINK, 0, _link(index, 0, UP))


def without_ipv6(index: int) -> bytes:
    """Give the link no IPv6 address, so that it sends no announcements."""
    if not Path("/proc/sys/net/ipv6").exists():
        return b""
    mode = nested(LINK_FAMILIES, nested(AF_INET6, attribute(IPV6_ADDRESS_MODE, NO_ADDRESS)))
    return message(SET_LINK, 0, _link(index), mode)


def address(index: int, own: str) -> bytes:
    return message(
        NEW_ADDRESS, CREATE | REPLACE, ADDRESS.pack(AF_INET, 32, 0, 0, index), attribute(ADDRESS_LOCAL, inet_aton(own))
    )


def delete_address(index: int, own: str) -> bytes:
    return message(DELETE_ADDRESS, 0, ADDRESS.pack(AF_INET, 32, 0, 0, index), attribute(ADDRESS_LOCAL, inet_aton(own)))


def neighbour(index: int, other: str) -> bytes:
    return _neighbour(AF_INET, index, other, 0)


def tunnel_peer(index: int, machine: str) -> bytes:
    """Frames for that machine's end of the tunnel go to that machine."""
    return neighbour(index, machine) + _neighbour(AF_BRIDGE, index, machine, OWN_TABLE)


def route(to: IPv4Network, index: int, *, via: str = "", source: str = "", table: int = MAIN_TABLE) -> bytes:
    parts = [_route(to, UNICAST, ON_LINK if via else 0), attribute(ROUTE_LINK, index), attribute(ROUTE_TABLE, table)]
    parts += (attribute(kind, inet_aton(ip)) for kind, ip in ((ROUTE_VIA, via), (ROUTE_SOURCE, source)) if ip)
    return message(NEW_ROUTE, CREATE | REPLACE, *parts)


def rule(mark: int, table: int) -> bytes:
    """Route the packets that have this mark by that table."""
    header = ROUTE.pack(AF_INET, 0, 0, 0, 0, 0, 0, TO_TABLE, 0)
    parts = attribute(RULE_PRIORITY, table), attribute(RULE_MARK, mark), attribute(RULE_TABLE, table)
    return message(NEW_RULE, CREATE, header, *parts)


def drop_route(to: IPv4Network, kind: int, *, metric: int = 0) -> bytes:
    """A BLACKHOLE drops packets in silence; UNREACHABLE tells their sender."""
    return message(NEW_ROUTE, CREATE | REPLACE, _route(to, kind, 0), attribute(ROUTE_METRIC, metric))


def delete_route(to: IPv4Network, index: int = 0) -> bytes:
    return message(DELETE_ROUTE, 0, _route(to, 0, 0), attribute(ROUTE_LINK, index))


def mac(address: str) -> bytes:
    return b"\x02\x00" + inet_aton(address)


def _link(index: int, flags: int = 0, changed: int = 0) -> bytes:
    return LINK.pack(0, 0, index, flags, changed)


def _new(end: LinkEnd) -> bytes:
    # Left alone, the kernel makes a pair of queues for every processor.
    queues = attribute(LINK_TX_QUEUES, 1) + attribute(LINK_RX_QUEUES, 1)
    return _link(end.index) + attribute(LINK_NAME, end.name) + attribute(LINK_ADDRESS, mac(end.address)) + queues


def _neighbour(family: int, index: int, other: str, flags: int) -> bytes:
    known = attribute(NEIGHBOUR_ADDRESS, inet_aton(other)) + attribute(NEIGHBOUR_MAC, mac(other))
    return message(NEW_NEIGHBOUR, CREATE | REPLACE, NEIGHBOUR.pack(family, index, PERMANENT, flags, 0), known)


def _route(to: IPv4Network, kind: int, flags: int) -> bytes:
    header = ROUTE.pack(AF_INET, to.prefixlen, 0, 0, MAIN_TABLE, STATIC, 0, kind, flags)
    return header + attribute(ROUTE_TO, to.network_address.packed)
