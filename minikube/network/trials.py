"""For `mkube doctor`: trying features for real, in new namespaces that have no link to the machine's network."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable

from minikube.api.address_plan import DEFAULT_PLAN
from minikube.api.errors import MkubeError
from minikube.network import diversion, egress, sockets
from minikube.network.errors import NetworkError
from minikube.network.kernel import links, nftables
from minikube.network.kernel.links import EVERYWHERE, LOOPBACK, LinkEnd
from minikube.network.kernel.owned_table import OwnedTable
from minikube.runtime import linux, namespaces, processes, users

OWN, ROUTER = LinkEnd(10, "wan", "192.0.2.1"), LinkEnd(11, "router", "192.0.2.2")
CONNECT_SECONDS = 5


def failure_of(trial: Callable[[], Awaitable[None]]) -> str:
    """Runs it in a child with a network of its own. Returns why it failed, if it did."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            users.become_root()
            linux.unshare(linux.CLONE_NEWNET)
            asyncio.run(trial())  # type: ignore[arg-type]
        except (MkubeError, OSError) as error:
            os.write(writing, (str(error) or type(error).__name__).encode())
            os._exit(0)
        else:
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading) as answer:
        return answer.read() + ("the trial broke off" if os.waitpid(child, 0)[1] else "")


async def try_egress() -> None:
    """Connect through the helper, from a namespace like a gateway to a server in one like the machine's."""
    inside = os.open("/proc/self/ns/net", os.O_RDONLY)
    linux.unshare(linux.CLONE_NEWNET)
    gateway, machine = f"/proc/{processes.own_pid()}/fd/{inside}", "/proc/self/ns/net"
    await links.apply(  # pasta starts only where there is a default route.
        machine,
        links.veth(OWN, ROUTER, os.open(machine, os.O_RDONLY)),
        *map(links.up, (LOOPBACK, OWN.index, ROUTER.index)),
        links.address(OWN.index, OWN.address),
        links.route(EVERYWHERE, OWN.index, via=ROUTER.address),
    )
    await nftables.load(gateway, egress.RULES)
    with await sockets.listen((OWN.address, 0)) as server, egress.helper_for(gateway, DEFAULT_PLAN.egress):
        try:
            address = server.getsockname()
            (await namespaces.connect(address, socket.SOCK_STREAM, netns=gateway, seconds=CONNECT_SECONDS)).close()
        except OSError as error:
            raise NetworkError(f"the helper starts, but carries no connection ({error or 'timed out'})") from error


async def try_intercept() -> None:
    here = "/proc/self/ns/net"
    await nftables.load(here, diversion.PROGRAM_RULES)
    await OwnedTable.create(here, "trial")
