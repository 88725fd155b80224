"""exec, attach, port-forward and the proxy paths, on each transport that clients use."""

import asyncio
import base64
import hashlib
import json
import os
import re
import subprocess
import time
from contextlib import closing

import httpx
import kubernetes
import pytest
import websocket
from kubernetes.stream import portforward, stream

from minikube.client import http1, kubeconfig
from minikube.serving import spdy
from tests.support.conformance import conformance
from tests.support.waiting import until

SERVER = """
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: web
    image: busybox
    imagePullPolicy: IfNotPresent
    command: [sh, -c, "mkdir -p /www/sub; cd /www; echo hi > index.html; seq 500000 >big; echo up; exec httpd -fp 8080"]
    ports: [{containerPort: 8080}]
    readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
  - name: echo
    image: busybox
    imagePullPolicy: IfNotPresent
    command: [cat]
    stdin: true
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{name: http, port: 80, targetPort: 8080}]}
"""
BIG = "".join(f"{number}\n" for number in range(1, 500_001))
TRANSPORTS = {
    "websocket": {},
    "spdy": {"KUBECTL_REMOTE_COMMAND_WEBSOCKETS": "false", "KUBECTL_PORT_FORWARD_WEBSOCKETS": "false"},
}


@pytest.fixture(scope="module")
def web(module_kubectl):
    module_kubectl.apply(SERVER)
    module_kubectl("wait", "--for=condition=Ready", "pod/web", "--timeout=60s")
    return module_kubectl


@pytest.fixture(params=TRANSPORTS)
def env(request):
    return TRANSPORTS[request.param]


@pytest.fixture
def core(web):
    with kubernetes.config.new_client_from_config(str(web.kubeconfig)) as client:
        yield kubernetes.client.CoreV1Api(client)


def background(kubectl, env, *arguments):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([*kubectl.command, *arguments], env={**os.environ, **env}, **pipes)


def test_exec_keeps_the_streams_apart_and_reports_the_exit_code(web, env):
    done = web("exec", "web", "-c", "web", "--", "sh", "-c", "echo out; echo err >&2; exit 7", env=env, check=False)

    assert (done.returncode, done.stdout) == (7, "out\n")
    assert done.stderr.startswith("err\n")


def test_exec_delivers_large_input_and_output_whole(web, env):
    assert web("exec", "-i", "web", "-c", "web", "--", "md5sum", input=BIG, env=env).startswith(
        hashlib.md5(BIG.encode()).hexdigest()
    )
    assert web("exec", "web", "-c", "web", "--", "cat", "/www/big", env=env) == BIG


def test_a_slow_reader_gets_all_the_output(web):
    with background(web, {}, "exec", "web", "-c", "web", "--", "seq", "2000000") as process:
        lines = 0
        while chunk := process.stdout.read(1 << 20):
            lines += chunk.count("\n")
            time.sleep(0.1)

    assert (lines, process.returncode) == (2_000_000, 0)


def test_exec_of_a_missing_program_says_so(web, env):
    done = web("exec", "web", "-c", "web", "--", "no-such-program", env=env, check=False)

    assert done.returncode != 0 and "no-such-program" in done.stderr


def test_attach_reaches_the_running_process(web, env):
    with background(web, env, "attach", "-iq", "web", "-c", "echo") as attach:
        try:
            attach.stdin.write("marco\n")
            attach.stdin.flush()
            assert attach.stdout.readline() == "marco\n"
        finally:
            attach.terminate()


def test_kubectl_forwards_many_connections(web, env):
    with background(web, env, "port-forward", "pod/web", ":8080") as forward:
        try:
            port = re.search(r":(\d+) ->", forward.stdout.readline())[1]
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http:
                assert [http.get("/").text for _ in range(5)] == ["hi\n"] * 5
                assert http.get("/big").text == BIG
        finally:
            forward.terminate()


def test_the_python_client_execs_with_a_terminal_and_resizes_it(web, core):
    options = {"stdin": True, "stdout": True, "tty": True, "_preload_content": False}
    command = ["sh", "-c", 'until [ "$(stty size)" = "31 101" ]; do sleep 0.05; done; read word; echo "got $word"']
    shell = stream(
        core.connect_get_namespaced_pod_exec, "web", web.namespace, container="web", command=command, **options
    )

    shell.write_channel(4, '{"Width": 101, "Height": 31}')
    shell.write_stdin("this\n")
    shell.run_forever(timeout=20)

    assert "got this" in shell.read_stdout(timeout=0)
    assert shell.returncode == 0


def test_the_python_client_forwards_a_port(web, core):
    forward = portforward(core.connect_get_namespaced_pod_portforward, "web", web.namespace, ports="8080")
    connection = forward.socket(8080)
    connection.settimeout(20)

    connection.sendall(b"GET / HTTP/1.0\r\n\r\n")

    assert b"".join(iter(lambda: connection.recv(4096), b"")).endswith(b"\r\n\r\nhi\n")
    connection.close()


def test_the_proxy_paths_reach_a_pod_and_a_service(web, rest):
    assert rest.send("GET", "pods/web/proxy/").text == "hi\n"
    assert rest.send("GET", "pods/http:web:8080/proxy/big").text == BIG
    until(lambda: rest.send("GET", "services/web:http/proxy/").text == "hi\n")
    assert rest.send("GET", "services/web:80/proxy/absent").status_code == 404
    assert rest.send("GET", "pods/web/proxy/sub").headers["location"].endswith(rest.url("pods/web/proxy/sub/"))
    assert rest.send("GET", "services/web:81/proxy/").status_code == 503


def test_a_log_request_must_name_one_of_several_containers(web, rest):
    assert "choose one of: [web echo]" in rest.get("pods/web/log", 400)["message"]
    assert rest.get("pods/web/log", 400, container="x")["message"] == "container x is not valid for pod web"
    rest.get("pods/web/log", 422, container="web", tailLines=-1)


def messages_of(web, rest, path, protocol, *sent, **params):
    """Every message of a WebSocket, until the server closes it."""
    url = rest.http.base_url.copy_with(scheme="wss").join(rest.url(path)).copy_merge_params(params)
    connection = kubeconfig.load(web.kubeconfig)
    options = {"sslopt": {"context": connection.tls}, "header": dict(connection.headers), "http_no_proxy": ["*"]}
    protocols = [protocol] if protocol else None
    with closing(websocket.create_connection(str(url), timeout=30, subprotocols=protocols, **options)) as socket:
        for message in sent:
            socket.send(message, websocket.ABNF.OPCODE_TEXT if type(message) is str else websocket.ABNF.OPCODE_BINARY)
        received = []
        while (frame := socket.recv_data())[0] != websocket.ABNF.OPCODE_CLOSE:
            received.append(frame[1].decode() if frame[0] == websocket.ABNF.OPCODE_TEXT else frame[1])
        return received


@conformance("Pods, logs from websockets")
@pytest.mark.parametrize("protocol", ["", "binary.k8s.io", "base64.binary.k8s.io"])
def test_a_log_goes_over_websocket(web, rest, protocol):
    first, *others = messages_of(web, rest, "pods/web/log", protocol, container="web")

    assert first == ("" if "base64" in protocol else b"")
    assert b"".join(map(base64.b64decode, others) if "base64" in protocol else others) == b"up\n"


@conformance("Pods, remote command execution over websocket")
@pytest.mark.parametrize("code", [0, 7])
@pytest.mark.parametrize("protocol", ["", "channel.k8s.io", "base64.channel.k8s.io", "v4.base64.channel.k8s.io"])
def test_exec_speaks_the_older_websocket_protocols(web, rest, protocol, code):
    line = "0" + base64.b64encode(b"marco\n").decode() if "base64" in protocol else b"\0marco\n"
    command = ["sh", "-c", f"read word; echo $word; echo polo >&2; exit {code}"]
    options = {"container": "web", "command": command, "stdin": 1, "stdout": 1, "stderr": 1}

    channels = {1: b"", 2: b"", 3: b""}
    for message in messages_of(web, rest, "pods/web/exec", protocol, line, **options):
        channel, data = message[0], message[1:]
        channels[int(channel)] += base64.b64decode(data) if "base64" in protocol else data

    assert (channels[1], channels[2]) == (b"marco\n", b"polo\n")
    if protocol.startswith("v4"):
        assert json.loads(channels[3])["status"] == ("Failure" if code else "Success")
    elif code:
        assert channels[3].startswith(b"command terminated with non-zero exit code")
    else:
        assert channels[3] == b""


def test_the_proxy_rewrites_the_links_that_start_at_the_root(web, rest):
    page = """<p>é</p>\n<a href="{0}/a/?b=1&amp;c#d">/a</a><img src="{0}/i.png" alt="/i"/>
        <a href="near">1</a><a href="http://elsewhere.example/a">2</a><script>"<a href='/js'>"</script>"""
    write = "tee /www/page.html > /www/page.txt"
    web("exec", "-i", "web", "-c", "web", "--", "sh", "-c", write, input=page.format(""))

    assert rest.send("GET", "pods/web/proxy/page.html").text == page.format(rest.url("pods/web/proxy"))
    assert rest.send("GET", "pods/web/proxy/page.txt").text == page.format("")


@pytest.mark.parametrize("protocol", ["channel.k8s.io", "v2.channel.k8s.io", "v3.channel.k8s.io"])
def test_exec_speaks_the_older_spdy_protocols(web, rest, protocol):
    """With a terminal, for which only the last of them has a stream of sizes."""
    types = ["error", "stdout", *(["resize"] if protocol.startswith("v3") else [])]
    query = {"container": "web", "command": ["sh", "-c", "echo polo; sleep 0.2; exit 7"], "stdout": 1, "tty": 1}
    url, connection = rest.http.base_url.join(rest.url("pods/web/exec")), kubeconfig.load(web.kubeconfig)
    headers = {"Host": url.host, "Connection": "Upgrade", "Upgrade": "SPDY/3.1", "X-Stream-Protocol-Version": protocol}
    encoded = [(name.encode(), value.encode()) for name, value in {**headers, **dict(connection.headers)}.items()]

    async def output():
        pool = http1.Pool(lambda: asyncio.open_connection(url.host, url.port), connection.tls, url.host)
        request = http1.Request("POST", url.copy_merge_params(query).raw_path, encoded)
        with closing(pool), closing(await pool.send(request)) as response:
            assert (response.status, response.header(b"x-stream-protocol-version")) == (101, protocol.encode())
            (reader, writer), frames, received = response.pipe, spdy.Spdy(), dict.fromkeys(types, b"")
            for index, type_ in enumerate(types):
                writer.write(frames.open(2 * index + 1, {"streamtype": type_}))
            while not (received["error"] and received["stdout"].endswith(b"\n")):
                data = await asyncio.wait_for(reader.read(4096), 30)
                assert data, received
                for event in frames.feed(data):
                    if isinstance(event, spdy.Data):
                        received[types[event.stream // 2]] += event.data
            return received

    received = asyncio.run(output())

    assert received["stdout"] == b"polo\r\n"
    assert received["error"].startswith(b"command terminated with non-zero exit code")
