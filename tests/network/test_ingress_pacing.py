"""The proxy when it is saturated, which a slice of no time brings about: everything waits in line."""

import asyncio
import gc
import hashlib
import json
import random
import socket
import ssl
from contextlib import closing

import pytest

from minikube.network.ingress import pacing
from minikube.network.ingress.connection import ClientConnection
from minikube.network.ingress.layer import Layer
from minikube.network.ingress.response import ProxiedResponse
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def saturated(monkeypatch):
    monkeypatch.setattr(pacing, "SLICE_SECONDS", 0)


class Recorder(asyncio.Protocol):
    def __init__(self, heard):
        self.heard = heard

    def data_received(self, data):
        self.heard.append(data)

    def eof_received(self):
        self.heard.append("end")


async def paced(heard):
    """The other end of a paced socket."""
    near, far = socket.socketpair()
    layer = pacing.PacedLayer(Recorder(heard))
    await asyncio.get_running_loop().connect_accepted_socket(lambda: layer, near)
    return far


async def test_other_work_runs_between_connections_that_are_ready_together():
    heard, counts = [], set()
    for far in [await paced(heard) for _ in range(20)]:
        with far:
            far.send(b"request")

    while len(heard) < 40:
        counts.add(heard.count(b"request"))
        await asyncio.sleep(0)

    assert counts >= set(range(20))
    assert heard.count("end") == 20


@pytest.mark.parametrize(("reads_to_reset", "expected"), [(True, [b"answer"]), (False, [])])
async def test_what_was_waiting_at_a_reset(reads_to_reset, expected):
    layer = pacing.PacedLayer(Recorder(heard := []), reads_to_reset=reads_to_reset)
    near, far = socket.socketpair()
    with far:
        await asyncio.get_running_loop().connect_accepted_socket(lambda: layer, near)
        layer.data_received(b"answer")
        assert not layer.is_reading()
    layer.write(b"more of the request")

    await eventually(lambda: near.fileno() == -1)
    assert heard == expected


async def test_bodies_and_half_closes_keep_their_order(bare_lab):
    await bare_lab.backend("web")
    host = await bare_lab.host(proxy_body_size="0")
    await bare_lab.serves(host, "/", "web")

    async def upload(body):
        reader, writer = await bare_lab.connect()
        writer.write(b"POST / HTTP/1.1\r\nHost: %b\r\nContent-Length: %d\r\n\r\n%b" % (host.encode(), len(body), body))
        writer.write_eof()
        return json.loads((await reader.read()).partition(b"\r\n\r\n")[2])["body"]

    bodies = [random.Random(size).randbytes(size) for size in (0, 100, pacing.FULL_BYTES, 100_000, 3_000_000)]
    assert await asyncio.gather(*map(upload, bodies)) == [hashlib.sha256(body).hexdigest() for body in bodies]


async def test_requests_and_connections_leave_nothing_for_the_collector(bare_lab):
    await bare_lab.backend("web")
    host = await bare_lab.host()
    await bare_lab.serves(host, "/", "web")
    tls = ssl.create_default_context()
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE

    def alive():
        return sum(isinstance(each, ProxiedResponse | ClientConnection | Layer) for each in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = alive()
        for _ in range(10):
            reader, writer = await asyncio.open_connection("127.0.0.1", bare_lab.lab.network.ingress_ports[1], ssl=tls)
            with closing(writer):
                writer.write(b"GET / HTTP/1.1\r\nHost: %b\r\nConnection: close\r\n\r\n" % host.encode())
                assert (await reader.read()).startswith(b"HTTP/1.1 200")
        await eventually(lambda: alive() < before + 10, within=10)
    finally:
        gc.enable()
