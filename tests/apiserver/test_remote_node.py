"""A node in another process: the API server, RemoteNode and the kubelet's server, over mutual TLS."""

import asyncio
import socket

import pytest

from minikube.api.errors import BadRequest, Forbidden, ServiceUnavailable
from minikube.api.resource import Key
from minikube.api.resources import NODES, PODS
from minikube.api.streams import STDERR, STDOUT, LogOptions
from minikube.apiserver.server import ApiServer, Settings
from minikube.client.node import NodeUsage, Stdio, Usage
from minikube.client.remote_node import RemoteNode
from minikube.kubelet.server import serve

POD = Key("default", "web")
USAGE = NodeUsage(1_767_225_600, 15, Usage(1.5, 1 << 30), {POD: {"main": Usage(0.25, 2 << 20)}})


class Echo:
    """A session that repeats its input on stdout and its sizes on stderr."""

    def __init__(self):
        self._output = asyncio.Queue()
        self.closed = asyncio.Event()

    async def output(self):
        while item := await self._output.get():
            yield item

    async def write(self, data):
        self._output.put_nowait((STDOUT, data))

    async def close_stdin(self):
        self._output.put_nowait(None)

    async def resize(self, columns, rows):
        self._output.put_nowait((STDERR, f"{columns}x{rows}".encode()))

    async def wait(self):
        return 3

    async def close(self):
        self.closed.set()


class Agent:
    def __init__(self):
        self.session = Echo()

    async def logs(self, pod, container, options):
        async def lines():
            for number in range(options.tail_lines):
                yield f"{pod} {container} {number}\n".encode()

        if options.previous:
            raise BadRequest("no previous run")
        return lines()

    async def exec(self, pod, container, command, stdio):
        return self.session

    async def dial(self, pod, port, *, loopback):
        return await asyncio.open_connection("127.0.0.1", port)

    async def usage(self):
        return USAGE


@pytest.fixture
def agent():
    return Agent()


@pytest.fixture
async def port(agent, ca, start):
    with socket.create_server(("127.0.0.1", 0)) as listening:
        start(serve(agent, listening, ca.server()))
        yield listening.getsockname()[1]


@pytest.fixture
def node(port, ca):
    return RemoteNode("127.0.0.1", port, ca.client("api-server", "system:masters"), "127.0.0.1")


@pytest.fixture
async def server(store, node):
    server = ApiServer(store, Settings(node_agent={"far": node}.get))
    await server.bootstrap()
    api = server.client("test")
    for name in ("far", "unreachable"):
        await api.create(NODES, {"metadata": {"name": name}})
    spec = {"nodeName": "far", "containers": [{"name": "main", "image": "a"}]}
    await api.create(PODS, {"metadata": POD._asdict(), "spec": spec})
    return server


@pytest.fixture
async def listen():
    servers = []

    async def listen(handler):
        servers.append(await asyncio.start_server(handler, "127.0.0.1"))
        return servers[-1].sockets[0].getsockname()[1]

    yield listen
    for server in servers:
        server.close()


@pytest.mark.parametrize("identity", [(), ("system:node:other", "system:nodes")])
async def test_only_an_api_server_is_answered(port, ca, identity):
    with pytest.raises(Forbidden):
        await RemoteNode("127.0.0.1", port, ca.client(*identity), "127.0.0.1").usage()


async def test_a_node_that_is_not_the_one_meant_is_not_called(port, ca):
    with pytest.raises(ServiceUnavailable, match="cannot reach the kubelet"):
        await RemoteNode("127.0.0.1", port, ca.client("a", "system:masters"), "other.node.mkube").usage()


async def test_logs_and_their_errors_cross(api, node):
    assert await api.logs(POD, "", tail=2) == b"default/web main 0\ndefault/web main 1\n"
    with pytest.raises(BadRequest, match="no previous run"):
        await node.logs(POD, "main", LogOptions(previous=True))


async def test_a_session_carries_input_sizes_output_and_the_exit_code(node, agent):
    session = await node.exec(POD, "main", ["cat"], Stdio(stdin=True))

    await session.write(b"hello")
    await session.resize(80, 24)
    await session.close_stdin()

    assert [item async for item in session.output()] == [(STDOUT, b"hello"), (STDERR, b"80x24")]
    assert await session.wait() == 3
    await session.close()
    await agent.session.closed.wait()


async def test_a_dialled_connection_can_be_half_closed(node, listen):
    async def count(reader, writer):
        writer.write(b"%d" % len(await reader.read()))
        writer.close()

    reader, writer = await node.dial(POD, await listen(count), loopback=True)
    writer.write(bytes(3_000_000))
    writer.write_eof()

    assert await reader.read() == b"3000000"
    writer.close()


async def test_usage_is_served_as_metrics_without_the_nodes_that_do_not_answer(http):
    (node,) = (await http.get("/apis/metrics.k8s.io/v1beta1/nodes")).json()["items"]
    pod = (await http.get("/apis/metrics.k8s.io/v1beta1/namespaces/default/pods/web")).json()

    assert (node["usage"], node["window"]) == ({"cpu": "1500000000n", "memory": "1048576Ki"}, "15s")
    assert pod["containers"] == [{"name": "main", "usage": {"cpu": "250000000n", "memory": "2048Ki"}}]


async def test_the_proxy_passes_a_request_on_without_its_credentials(http, listen):
    async def mirror(reader, writer):
        writer.write(b"HTTP/1.0 418 Teapot\r\n\r\n" + await reader.readuntil(b"the body"))
        writer.close()

    url = f"/api/v1/namespaces/default/pods/web:{await listen(mirror)}/proxy/a%20b/?c=d"
    reply = await http.post(url, content="the body", headers={"Authorization": "Bearer secret", "X-Kept": "yes"})

    assert reply.status_code == 418 and reply.text.startswith("POST /a%20b/?c=d HTTP/1.1\r\n")
    assert "x-kept: yes" in reply.text and "secret" not in reply.text


async def test_the_proxy_says_when_a_pod_does_not_speak_http(http, listen):
    async def babble(reader, writer):
        writer.write(b"-ERR unknown command\r\n\r\n")
        writer.close()

    reply = await http.get(f"/api/v1/namespaces/default/pods/web:{await listen(babble)}/proxy/")

    assert reply.status_code == 503 and "error trying to reach service" in reply.text


async def test_the_proxy_hands_over_an_upgraded_connection(sockets, listen):
    async def shout(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\nready\n")
        writer.write((await reader.readline()).upper())
        writer.close()

    url = f"/api/v1/namespaces/default/pods/web:{await listen(shout)}/proxy/"
    reader, writer = await sockets.raw(
        f"GET {url} HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n".encode()
    )

    assert (await reader.readuntil(b"\r\n\r\nready\n")).startswith(b"HTTP/1.1 101")
    writer.write(b"quiet\n")
    assert await reader.read() == b"QUIET\n"


async def test_an_exec_that_fails_inside_the_server_reports_failure(sockets, monkeypatch, caplog):
    monkeypatch.setattr(RemoteNode, "exec", lambda *_: 1 / 0)
    reader, _ = await sockets.raw(
        f"GET {PODS.path(*POD, 'exec')}?command=a&stdout=1 HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\n"
        "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: a2V5\r\n"
        "Sec-WebSocket-Protocol: v5.channel.k8s.io\r\n\r\n".encode()
    )

    assert b'"status":"Failure"' in await reader.readuntil(b'"code":500}')
    assert "ZeroDivisionError" in caplog.text
    caplog.clear()
