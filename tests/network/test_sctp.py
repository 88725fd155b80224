"""Few kernels have SCTP sockets, so the first step of its handshake is made by hand, on raw ones."""

import asyncio
import itertools
import socket
import struct

from minikube.api.resources import NETWORK_POLICIES
from minikube.runtime.namespaces import socket_in
from tests.support.waiting import eventually

INIT, INIT_ACK = 1, 2
IP_HEADER, TAG = 20, 7
client_ports = itertools.count(20_000)


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def packet(source, destination, kind):
    """Connection tracking drops one with a wrong checksum or tag."""
    head = struct.pack("!HHI", source, destination, 0 if kind == INIT else TAG)
    chunk = struct.pack("!BBHIIHHI", kind, 0, 20, TAG, 1500, 1, 1, 1)
    return head + struct.pack("<I", crc32c(head + bytes(4) + chunk)) + chunk


async def raw_socket(host):
    return await socket_in(host.netns, socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_SCTP)


async def receive(line):
    """(the sender's address, its port, the receiver's port)."""
    data = await asyncio.get_running_loop().sock_recv(line, 100)
    return socket.inet_ntoa(data[12:16]), *struct.unpack_from("!HH", data, IP_HEADER)


async def answer(host, port):
    with await raw_socket(host) as line:
        while True:
            address, source, destination = await receive(line)
            if destination == port:
                line.sendto(packet(port, source, INIT_ACK), (address, 0))


async def answers(client, address, port, *, expected=True):
    async def check():
        with await raw_socket(client) as line:
            line.sendto(packet(own := next(client_ports), port, INIT), (address, 0))
            try:
                assert (await asyncio.wait_for(receive(line), 0.4) == (address, port, own)) == expected
            except TimeoutError:
                assert not expected

    await eventually(check, within=10)


async def test_sctp_follows_services_and_policies_but_stays_off_the_machine(lab):
    client = await lab.pod("client", 2)
    lab.start(answer(await lab.pod("web"), 7000))
    spec = await lab.service("web", type="NodePort", ports=[{"port": 70, "targetPort": 7000, "protocol": "SCTP"}])

    await answers(client, spec["clusterIP"], 70)
    await answers(client, lab.nodes[1].address, spec["ports"][0]["nodePort"])
    assert "SCTP port 70 answers only inside the cluster" in await lab.event("PortUnavailable")

    for protocol in ("TCP", "SCTP"):
        policy = {"podSelector": {}, "ingress": [{"ports": [{"port": 7000, "protocol": protocol}]}]}
        metadata = {"namespace": "default", "name": protocol.lower()}
        await lab.api.create(NETWORK_POLICIES, {"metadata": metadata, "spec": policy})
        await answers(client, spec["clusterIP"], 70, expected=protocol == "SCTP")
