"""The machine and the nodes, by name."""

import pytest

from minikube.api.resource import Key
from minikube.api.resources import NETWORK_POLICIES, NODES
from tests.network.lab import MACHINE, REFUSED, Host, datagram
from tests.network.test_dns import resolves
from tests.network.test_egress import hide  # noqa: F401

NAME, HOST = "host.mkube.internal", "10.244.0.3"
LOOPBACK = Host("loopback", None)


@pytest.mark.parametrize("other", ["pasta", "slirp4netns"])
async def test_pods_reach_the_machines_address_and_only_the_opened_ports_of_its_loopback(new_lab, hide, other):  # noqa: F811
    hide(other)
    await (await new_lab(0, controllers=False)).neighbour()
    lab = await new_lab(1, egress=True, host_ports=[5000])
    pod = await lab.pod("client")
    await lab.serve(LOOPBACK, 5000, "127.0.0.1")
    await lab.serve(LOOPBACK, 5001, "127.0.0.1")
    await lab.serve(MACHINE, 5002)

    await resolves(pod, NAME, "A", HOST)
    for port, name in ((5000, "loopback"), (5002, "machine")):
        await pod.reaches(HOST, port, name)
        assert await lab.gateway.who(HOST, port) == name
    assert await datagram(await lab.udp(pod, HOST, 5000)) == "loopback"
    assert await datagram(await lab.udp(pod, HOST, 5002)) == "machine"
    assert await pod.who(HOST, 5001, within=0.5) != "loopback"
    assert await datagram(await lab.udp(pod, HOST, 5001)) != "loopback"


async def test_the_name_follows_a_machine_that_moves(new_lab):
    lab = await new_lab(1, egress=True)
    pod = await lab.pod("client")
    await lab.serve(MACHINE, 5002)
    assert await pod.who(HOST, 5002) == REFUSED

    await lab.neighbour()

    await resolves(pod, NAME, "A", HOST)
    assert await pod.who(HOST, 5002) == "machine"


async def test_without_egress_only_the_opened_ports_answer_and_policies_close_those(new_lab):
    lab = await new_lab(1, host_ports=[5000, 5001])
    await lab.neighbour()
    pod = await lab.pod("client")
    await lab.serve(LOOPBACK, 5000, "127.0.0.1")
    await lab.serve(LOOPBACK, 5001, "::1")
    await lab.serve(MACHINE, 5002)
    await resolves(pod, NAME, "A", HOST)

    assert [await pod.who(HOST, port) for port in (5000, 5001, 5002)] == ["loopback", "loopback", REFUSED]

    allowed = {"to": [{"ipBlock": {"cidr": f"{HOST}/32"}}], "ports": [{"port": 5001}]}
    spec = {"podSelector": {}, "policyTypes": ["Egress"], "egress": [allowed]}
    await lab.api.create(NETWORK_POLICIES, {"metadata": {"namespace": "default", "name": "one"}, "spec": spec})
    await pod.reaches(HOST, 5000, "silence")
    assert await datagram(await lab.udp(pod, HOST, 5000)) == "silence"
    assert await pod.who(HOST, 5001) == "loopback"


async def test_node_names_resolve(lab):
    pod, node = await lab.pod("client"), lab.nodes[2]
    addresses = [{"type": "Hostname", "address": node.name}, {"type": "InternalIP", "address": node.address}]
    await lab.api.patch(NODES, Key("", node.name), {"status": {"addresses": addresses}}, subresource="status")

    await resolves(pod, node.name, "A", node.address)
    await resolves(pod, node.name, "AAAA", "NOERROR")
