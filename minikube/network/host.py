"""`host.mkube.internal`: an address of the gateway that stands for the machine.

A port that the user has opened is relayed to the machine's loopback. Any other is sent on to the machine's own address
on its network, which egress can reach anyway, so it finds only servers that listen there.
"""

import asyncio
import socket
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial

from minikube.client import relay
from minikube.network import sockets
from minikube.network.kernel import nftables
from minikube.network.kernel.routes import own_routes
from minikube.runtime import namespaces

TABLE = "mkube-host"
RELAYS = {socket.SOCK_STREAM: relay.relay_streams, socket.SOCK_DGRAM: relay.relay_datagrams}


class HostAccess:
    def __init__(self, gateway: str, address: str, ports: Sequence[int]) -> None:
        self.serving = asyncio.Event()
        self._gateway = gateway
        self._address = address
        self._ports = ports
        self._loaded = ""
        self._loading = asyncio.Lock()

    async def run(self) -> None:
        """Relays the open ports."""
        with ExitStack() as stack:
            stack.callback(self.serving.clear)
            async with asyncio.TaskGroup() as tasks:
                for port in self._ports:
                    for kind, pass_on in RELAYS.items():
                        listener = await sockets.listen((self._address, port), kind, netns=self._gateway)
                        tasks.create_task(pass_on(stack.enter_context(listener), partial(_dial_loopback, port, kind)))
                self.serving.set()

    def rules(self) -> str:
        """The script that sends the other ports to the address that the machine has now. The caller loads it."""
        self._loaded = self._script()
        return self._loaded

    async def follow_machine(self) -> None:
        """A laptop's address changes as it moves, so this is called whenever the name is looked up."""
        async with self._loading:
            if self._loaded and (script := self._script()) != self._loaded:
                await nftables.load(self._gateway, script)
                self._loaded = script

    def _script(self) -> str:
        if (machine := machine_address()) is None:
            return nftables.dropping(TABLE)
        others = f"th dport != {{ {', '.join(f'{port:d}' for port in self._ports)} }}" if self._ports else ""
        rule = f"ip daddr {self._address} meta l4proto {{ tcp, udp }} {others} dnat to {machine}"
        chains = (
            f"chain {hook} {{ type nat hook {hook} priority -110; {rule}; }}" for hook in ("prerouting", "output")
        )
        return "\n".join([nftables.dropping(TABLE), f"table ip {TABLE} {{", *chains, "}\n"])


def machine_address() -> str | None:
    """That of its default route, or else any but loopback's."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe, suppress(OSError):
        probe.connect(("203.0.113.1", 9))  # This picks a route and sends nothing.
        if not (address := str(probe.getsockname()[0])).startswith(("127.", "0.")):
            return address
    own = (route.to for route in own_routes() if route.is_local and route.to.prefixlen == 32)
    return next((str(each[0]) for each in own if not each.is_loopback), None)


async def _dial_loopback(port: int, kind: int, _client: relay.Address) -> socket.socket:
    try:
        return await namespaces.connect(("127.0.0.1", port), kind)
    except ConnectionRefusedError:  # A server that was told `localhost` may have chosen the other.
        return await namespaces.connect(("::1", port), kind)
