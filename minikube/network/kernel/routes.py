"""Reading the IPv4 routes of this process's own network namespace, from every table."""

from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network
from socket import AF_INET
from typing import NamedTuple

from minikube.network.kernel import netlink
from minikube.network.kernel.links import ROUTE, ROUTE_TO, ROUTE_VIA

GET_ROUTE, LOCAL = 26, 2


class KernelRoute(NamedTuple):
    to: IPv4Network
    via: IPv4Address | None
    is_local: bool  # It leads to an address of this namespace.


def own_routes() -> list[KernelRoute]:
    def parse(body: bytes) -> Iterator[KernelRoute]:
        _, prefix, *_, kind, _ = ROUTE.unpack_from(body)
        found = netlink.fields(body[ROUTE.size :])
        via = IPv4Address(found[ROUTE_VIA]) if ROUTE_VIA in found else None
        yield KernelRoute(IPv4Network((found.get(ROUTE_TO, 0), prefix)), via, kind == LOCAL)

    request = netlink.message(GET_ROUTE, netlink.DUMP, ROUTE.pack(AF_INET, *[0] * 8))
    return netlink.dump_here(netlink.ROUTE, request, parse)
