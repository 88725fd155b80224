"""Cluster DNS on ports of this machine's address, for the nodes that are outside mkube's pod network."""

import asyncio
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from ipaddress import ip_network

from minikube.api import kubelets
from minikube.api.resource import Object
from minikube.client import relay
from minikube.network import sockets
from minikube.network.addresses import is_among
from minikube.runtime.namespaces import connect


async def start(
    tasks: asyncio.TaskGroup, address: str, gateway: str, server: str, nodes: Callable[[], Iterable[Object]]
) -> tuple[int, int]:
    """Returns the UDP port and the TCP port. Only these nodes and their pods are answered."""

    async def dial(kind: int, client: relay.Address) -> socket.socket:
        if not any(_is_on(node, client[0]) for node in nodes()):
            raise ConnectionRefusedError
        return await connect((server, 53), kind, netns=gateway)

    udp, tcp = await sockets.listen((address, 0), socket.SOCK_DGRAM), await sockets.listen((address, 0))
    ports = udp.getsockname()[1], tcp.getsockname()[1]
    tasks.create_task(relay.relay_datagrams(udp, partial(dial, socket.SOCK_DGRAM)))
    tasks.create_task(relay.relay_streams(tcp, partial(dial, socket.SOCK_STREAM)))
    return ports


def _is_on(node: Object, address: str) -> bool:
    if address in kubelets.addresses_of(node, "InternalIP", "ExternalIP"):
        return True
    with suppress(ValueError):
        return is_among(address, [ip_network(node.get("spec", {}).get("podCIDR", ""))])
    return False
