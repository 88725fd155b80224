import asyncio

import pytest

from minikube.api.resource import Key
from minikube.api.resources import NODES
from minikube.network import sockets, tunnel
from minikube.network.kernel import links
from minikube.runtime import namespaces
from tests.network.lab import SILENCE


@pytest.fixture
async def machines(new_lab, monkeypatch):
    """Two machines with a node each. Only the second's tunnel is opened in another namespace."""
    first = await new_lab(1, tunnel_address="192.0.2.1")
    other = await first.neighbour()
    make_link, turn = tunnel.Tunnel._make_link, asyncio.Lock()

    async def on_its_own_machine(self):
        async with turn:
            monkeypatch.setattr(tunnel, "MACHINE", other.netns if self._address == "192.0.2.2" else "/proc/self/ns/net")
            await make_link(self)

    monkeypatch.setattr(tunnel.Tunnel, "_make_link", on_its_own_machine)
    yield first, await new_lab(1, first=2, controllers=False, tunnel_address="192.0.2.2")
    await first.stop_daemon()
    await first.gateway.run(f"ip link delete {tunnel.LINK}")  # Its namespace may linger, and the port with it.


async def test_pods_services_and_gateways_reach_across_machines(machines):
    first, second = machines
    near, far = await first.pod("near", 1), await second.pod("far", 2)
    address = (await first.service("far"))["clusterIP"]

    await near.reaches(address, 80, "far")
    assert await near.ask(far.address, 80) == ("far", near.address)
    assert await far.ask(near.address, 80) == ("near", far.address)
    await first.gateway.reaches(address, 80, "far")
    assert await first.gateway.ask(address, 80) == ("far", "10.244.0.1")
    with await namespaces.connect((far.address, 80), netns=first.gateway.netns, source="10.244.0.2") as ingress:
        assert await asyncio.get_running_loop().sock_recv(ingress, 100) == b"far 10.244.0.2"

    await first.stop_daemon()
    assert await near.who(address, 80) == "far"
    await first.start_daemon()
    assert await near.who(address, 80) == "far"

    await second.stop_daemon()
    await first.api.delete(NODES, Key("", "node-2"))
    await near.reaches(far.address, 80, SILENCE)


async def test_full_packets_cross_the_narrower_tunnel(machines):
    first, second = machines
    near, far = await first.pod("near", 1), await second.pod("far", 2)
    await near.reaches(far.address, 80, "far")

    async def echo(reader, writer):
        writer.write(await reader.read())
        writer.close()

    async with await asyncio.start_server(echo, sock=await sockets.listen(("0.0.0.0", 81), netns=far.netns)):
        reader, writer = await asyncio.open_connection(
            sock=await namespaces.connect((far.address, 81), netns=near.netns)
        )
        writer.write(bytes(1_000_000))
        writer.write_eof()
        assert len(await asyncio.wait_for(reader.read(), 10)) == 1_000_000
        writer.close()


async def test_a_second_process_on_one_machine_says_that_the_tunnel_is_taken(new_lab, caplog):
    first = await new_lab(1, tunnel_address="192.0.2.1")
    second = await new_lab(1, first=2, controllers=False, tunnel_address="192.0.2.2")

    await first.event("TunnelFailed")

    assert tunnel.TAKEN in caplog.text and "Traceback" not in caplog.text
    for lab in (first, second):
        await lab.stop_daemon()
    for lab in (first, second):
        await links.apply(lab.gateway.netns, links.delete(tunnel.INDEX))
