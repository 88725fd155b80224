"""exec, attach, port-forward and the proxy paths, on each transport that clients use."""

import hashlib
import os
import re
import subprocess
import time

import httpx
import kubernetes
import pytest
from kubernetes.stream import portforward, stream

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
    command: [sh, -c, "mkdir -p /www/sub; cd /www; echo hi > index.html; seq 500000 > big; exec httpd -f -p 8080"]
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
