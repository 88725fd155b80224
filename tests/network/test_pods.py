import asyncio

import pytest

from minikube.api.resource import Key
from minikube.api.resources import NODES, SERVICES
from minikube.network import node as node_module
from minikube.network.errors import NetworkError
from minikube.network.kernel import nftables
from tests.network.lab import REFUSED, SILENCE


async def test_pods_and_nodes_reach_each_other_by_their_own_addresses(lab):
    a, b, c = await lab.pod("a", 1), await lab.pod("b", 1), await lab.pod("c", 2)
    await lab.serve(lab.nodes[2], 81)

    assert (a.address, b.address, c.address) == ("10.244.1.2", "10.244.1.3", "10.244.2.2")
    for client in (a, b, c, lab.nodes[1], lab.nodes[2], lab.gateway):
        for server, port in ((a, 80), (c, 80), (lab.nodes[2], 81)):
            assert await client.ask(server.address, port) == (server.name, client.address)


async def test_a_detached_pod_leaves_no_link_and_its_address_is_not_reused_at_once(lab):
    old, client = await lab.pod("old"), await lab.pod("client", 2)

    await lab.remove_pod(old)
    await lab.networks[1].detach(old.uid)

    assert "pod" not in await lab.nodes[1].run("ip -brief link")
    assert await client.ask(old.address, 80) == REFUSED
    assert (await lab.pod("new")).address != old.address


async def test_traffic_flows_while_the_daemon_is_dead_and_the_next_one_adopts_it(lab):
    web, client, gone = await lab.pod("web", 1), await lab.pod("client", 2), await lab.pod("gone", 1)
    address, doomed = (await lab.service("web"))["clusterIP"], (await lab.service("gone"))["clusterIP"]
    await client.reaches(address, 80, "web")
    await client.reaches(doomed, 80, "gone")

    await lab.stop_daemon()
    await lab.api.delete(SERVICES, Key("default", "gone"))
    assert await client.who(address, 80) == "web"
    restarting = asyncio.create_task(lab.start_daemon())
    while not restarting.done():
        assert await client.who(address, 80) == "web"
    await restarting

    assert await client.who(doomed, 80) == REFUSED
    await lab.networks[1].retain([web.uid])
    assert await lab.networks[1].attach(web.uid, web.netns) == web.address
    assert await client.who(address, 80) == "web"
    assert await client.who(gone.address, 80) == REFUSED


async def test_after_a_reboot_a_pod_gets_its_old_address(lab):
    await lab.pod("first")
    second = await lab.pod("second")
    await lab.stop_daemon()
    for host in (lab.gateway, *lab.nodes.values()):
        host.netns = await lab.new_netns()

    await lab.start_daemon()

    assert await lab.networks[1].attach("newcomer", await lab.new_netns()) == "10.244.1.4"
    assert await lab.networks[1].attach(second.uid, await lab.new_netns()) == second.address


async def test_a_node_that_is_given_another_range_is_wired_anew(lab):
    await lab.pod("old")
    server = await lab.pod("server", 2)
    node = await lab.api.get(NODES, Key("", "node-1"))

    assert await lab.networks[1].start({**node, "spec": {"podCIDR": "10.244.9.0/24"}}) == "10.244.9.1"

    assert await (await lab.pod("new")).ask(server.address, 80) == ("server", "10.244.9.2")
    with pytest.raises(NetworkError, match=r"needs a /24 of 10\.244\.0\.0/16"):
        await lab.networks[1].start({**node, "spec": {"podCIDR": "192.168.0.0/24"}})


async def test_a_partitioned_node_is_silent_until_healed(lab):
    a, b, c = await lab.pod("a", 1), await lab.pod("b", 2), await lab.pod("c", 2)

    await lab.network.partition("node-2")
    assert await asyncio.gather(a.who(b.address, 80), b.who(a.address, 80)) == [SILENCE, SILENCE]
    assert await b.who(c.address, 80) == "c"

    await lab.network.heal("node-2")
    await a.reaches(b.address, 80, "b")
    await b.reaches(a.address, 80, "a")

    await lab.network.remove("node-2")
    assert "node2" not in await lab.gateway.run("ip -brief link")


async def test_a_full_node_says_so(lab, monkeypatch):
    monkeypatch.setattr(node_module, "LAST_POD", 3)
    lab.networks[1] = lab.network.node("node-1", lab.nodes[1].netns)
    await lab.networks[1].start(await lab.api.get(NODES, Key("", "node-1")))
    await lab.pod("a")
    await lab.pod("b")

    with pytest.raises(NetworkError, match=r"all the addresses of 10\.244\.1\.0/24"):
        await lab.pod("c")


async def test_without_nft_pods_run_and_the_rest_is_said_to_be_off(new_lab, monkeypatch):
    monkeypatch.setattr(nftables, "program", lambda: None)
    lab = await new_lab(egress=True)
    a, b = await lab.pod("a", 1), await lab.pod("b", 2)

    assert await a.who(b.address, 80) == "b"
    assert lab.network.off.keys() == {"Services", "NetworkPolicy", "egress"}
    assert "install the package nftables" in lab.network.off["Services"]
