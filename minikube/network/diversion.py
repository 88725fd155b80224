"""Diverting pods' ports to a local program, for `mkube intercept`.

    node --- eth0 [ a pod ] intercept --- podN [ the router ] program --- eth0 [ the program ]

Each pod passes on what arrives for those ports, and the program's own connections leave through one of the pods. The
rest of the cluster sees only the pods' addresses, so Services, DNS, the Ingress and NetworkPolicies need not know.
The rules in a pod are an `OwnedTable`, so no clean-up has to run for the pod to get its traffic back.
"""

import asyncio
import itertools
import os
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

from minikube.api.address_plan import INTERCEPT_RANGE, PROBE_TTL
from minikube.network import wiring
from minikube.network.errors import NetworkError
from minikube.network.kernel import connections, conntrack, links, nftables
from minikube.network.kernel.links import EVERYWHERE, LOOPBACK, LinkEnd
from minikube.network.kernel.owned_table import OwnedTable
from minikube.network.services.rules import PROTOCOLS
from minikube.runtime import linux

TABLE = "mkube-intercept"
POD_END = LinkEnd(wiring.UPLINK + 1, "intercept", str(INTERCEPT_RANGE[1]))
FIRST_LINK = 3  # A link's number is its index, its mark and the place of its address in INTERCEPT_RANGE.
ROUTER_END = LinkEnd(FIRST_LINK - 1, "program", str(INTERCEPT_RANGE[FIRST_LINK - 1]))
FIRST_ROUTING_TABLE = 1000
PROGRAM_SYSCTLS = {"ipv4/ip_unprivileged_port_start": 0, "ipv4/conf/all/route_localnet": 1}
# What finds no listener at the program's address goes to its loopback.
PROGRAM_RULES = f"""
table ip {TABLE} {{
    chain prerouting {{
        type nat hook prerouting priority dstnat;
        socket transparent 0 accept
        dnat to 127.0.0.1
    }}
}}
"""


class DivertedPort(NamedTuple):
    protocol: str
    of_pod: int
    of_program: int  # The same, unless pods give one name to different numbers.


@dataclass
class _Link:
    number: int
    netns: str
    node_address: str
    table: OwnedTable
    cleanup: AsyncExitStack
    ports: frozenset[DivertedPort] = field(default_factory=frozenset)

    @property
    def end(self) -> LinkEnd:
        return LinkEnd(self.number, f"pod{self.number}", str(INTERCEPT_RANGE[self.number]))


class Diversion:
    """Pods are named by the paths of their network namespaces."""

    def __init__(self, router: str, program: str, address: str, pod_range: IPv4Network) -> None:
        """Both namespaces are new. The program takes `address`, which is one of the pods', for its own."""
        self._router = router
        self._program = program
        self._address = address
        self._pod_range = pod_range
        self._links: dict[str, _Link] = {}

    async def start(self) -> None:
        own = LinkEnd(wiring.UPLINK, "eth0", self._address)
        await links.become_router(self._router, check_sources=False)
        await links.set_sysctls(self._program, PROGRAM_SYSCTLS)
        await nftables.load(self._program, PROGRAM_RULES)
        await _join(self._router, ROUTER_END, self._program, own)
        await links.apply(self._router, links.route(IPv4Network(own.address), ROUTER_END.index))
        await links.apply(self._program, links.up(LOOPBACK), links.route(EVERYWHERE, own.index, via=ROUTER_END.address))

    async def stop(self) -> None:
        """The program's children may outlive it, and their callers must not wait for them."""
        await connections.reset(self._program, lambda _, peer: not peer.startswith("127."))
        await self.divert({})

    def __contains__(self, pod: str) -> bool:
        return pod in self._links

    async def add(self, pod: str, node_address: str) -> bool:
        """Link a pod to the program. False if its node has not given it an address yet.

        `node_address` is empty until the node has reported the pod's network. mkube's own link shows it sooner.
        """
        async with AsyncExitStack() as cleanup:
            kept = cleanup.enter_context(linux.closing(os.open(pod, os.O_RDONLY)))  # The path ends with the pod.
            netns = f"/proc/self/fd/{kept}"
            uplink = (await links.existing(netns)).get(wiring.UPLINK)
            if uplink and IPv4Address(uplink.address) in self._pod_range:
                node_address = str(IPv4Network((uplink.address, 24), strict=False)[1])
            elif not node_address:
                return False
            if TABLE in await nftables.tables(netns):
                raise NetworkError("another `mkube intercept` has it, for another Service; end that one first")
            table = await OwnedTable.create(netns, TABLE)
            cleanup.push_async_callback(table.close)
            taken = {link.number for link in self._links.values()}
            number = next(each for each in itertools.count(FIRST_LINK) if each not in taken)
            link = _Link(number, netns, node_address, table, cleanup)
            await self._wire(link)
            link.cleanup = cleanup.pop_all()
        self._links[pod] = link
        return True

    async def divert(self, ports: Mapping[str, frozenset[DivertedPort]]) -> None:
        """These ports of these pods, which have been added. The others are let go. The first is the way out."""
        if ports:
            way_out = self._links[next(iter(ports))].number
            await links.apply(self._router, links.route(EVERYWHERE, way_out, via=POD_END.address))
        if changed := [pod for pod in ports if ports[pod] != self._links[pod].ports]:
            await nftables.load(self._router, nftables.dropping(TABLE) + self._router_rules(ports))
        for pod in changed:
            await self._set_ports(self._links[pod], ports[pod])
        await self._release([self._links.pop(pod) for pod in self._links.keys() - ports.keys()])

    async def _release(self, leaving: list[_Link]) -> None:
        for link in leaving:  # First for all, since the rest takes the kernel much longer.
            await link.table.replace("")
        for link in leaving:
            await _forget_udp_flows(link.netns, link.ports)
        await asyncio.gather(*(link.cleanup.aclose() for link in leaving))

    async def _wire(self, link: _Link) -> None:
        end, table = link.end, FIRST_ROUTING_TABLE + link.number
        link.cleanup.push_async_callback(links.apply, link.netns, links.delete(POD_END.index))
        await links.apply(link.netns, links.delete(POD_END.index))  # That of a killed intercept may not have gone yet.
        await _join(self._router, end, link.netns, POD_END)
        await links.apply(link.netns, links.route(IPv4Network(end.address), POD_END.index))
        answers = links.route(EVERYWHERE, end.index, via=POD_END.address, table=table), links.rule(link.number, table)
        await links.apply(self._router, *answers)
        forwarding = {f"ipv4/conf/{name}/forwarding": 1 for name in ("eth0", POD_END.name)}
        before = await links.set_sysctls(link.netns, forwarding)
        link.cleanup.push_async_callback(links.set_sysctls, link.netns, before)

    async def _set_ports(self, link: _Link, ports: frozenset[DivertedPort]) -> None:
        await link.table.replace(self._pod_rules(link.end.address, ports))
        await _forget_udp_flows(link.netns, ports ^ link.ports)
        # Callers that keep connections open, as the API server does to a webhook, have to make new ones. One from
        # the node may be a probe; if not, the program's namespace resets it at its next packet.
        added = {port.of_pod for port in ports - link.ports if port.protocol == "TCP"}
        await connections.reset(
            link.netns, lambda port, peer: port in added and peer != link.node_address and not peer.startswith("127.")
        )
        link.ports = ports

    def _pod_rules(self, program: str, ports: frozenset[DivertedPort]) -> str:
        translations = "\n".join(
            f'iifname "eth0" ip ttl != {PROBE_TTL} meta l4proto {PROTOCOLS[port.protocol]} th dport {port.of_pod:d} '
            f"dnat to {program}:{port.of_program:d}"
            for port in sorted(ports)
        )
        return f"""
            chain prerouting {{
                type nat hook prerouting priority dstnat - 10;
                {translations}
            }}
            chain postrouting {{
                type nat hook postrouting priority srcnat;
                oifname "eth0" ip saddr {program} masquerade
                # The program could not answer a caller that has the same address as itself.
                oifname "{POD_END.name}" ip saddr {self._address} masquerade
            }}
        """

    def _router_rules(self, ports: Mapping[str, frozenset[DivertedPort]]) -> str:
        marks = ", ".join(f"{link.end.address} : {link.number}" for link in self._links.values())
        served = {f"{PROTOCOLS[port.protocol]} . {port.of_program:d}" for each in ports.values() for port in each}
        return f"""
        table ip {TABLE} {{
            set served {{ type inet_proto . inet_service; {f"elements = {{ {', '.join(served)} }}" if served else ""} }}
            chain admit {{
                type filter hook prerouting priority mangle;
                # A connection's mark is the link that it came by, so that its answers go back through the same pod.
                iifname "{ROUTER_END.name}" meta mark set ct mark accept
                ct mark set ip daddr map {{ {marks} }}
                ct state established,related accept
                # Any other port, such as a debugger's, is closed even to the pods themselves.
                meta l4proto . th dport != @served drop
            }}
            chain deliver {{
                type nat hook prerouting priority dstnat;
                iifname != "{ROUTER_END.name}" dnat to {self._address}
            }}
            chain leave {{
                type nat hook postrouting priority srcnat;
                oifname != "{ROUTER_END.name}" masquerade
            }}
        }}
        """


async def _join(near_netns: str, near: LinkEnd, far_netns: str, far: LinkEnd) -> None:
    with linux.closing(os.open(far_netns, os.O_RDONLY)) as fd:
        await links.apply(near_netns, links.veth(near, far, fd))
    for netns, own, other in ((near_netns, near, far), (far_netns, far, near)):
        settings = links.address(own.index, own.address), links.neighbour(own.index, other.address)
        await links.apply(netns, links.without_ipv6(own.index), links.up(own.index), *settings)


async def _forget_udp_flows(netns: str, ports: frozenset[DivertedPort]) -> None:
    if numbers := {port.of_pod for port in ports if port.protocol == "UDP"}:
        await conntrack.forget_udp(netns, lambda asked, _: asked[1] in numbers)
