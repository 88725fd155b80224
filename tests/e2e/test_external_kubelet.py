"""Kubernetes' own kubelet, with containerd, as a node of an mkube cluster."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.apps import node_is, ready_pods
from tests.support.clusters import program, run
from tests.support.external_node import external_node
from tests.support.hosts import connected_hosts
from tests.support.pods import IDLE, container, job, mount
from tests.support.waiting import until

ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
ASK_API = f'curl -sS --cacert {ACCOUNT}/ca.crt --oauth2-bearer "$(cat {ACCOUNT}/token)" https://kubernetes.default/api'
# busybox has no TLS that the API accepts, so the pod borrows the machine's curl.
BORROWED = [name for name in ("usr", "lib", "lib64") if Path("/", name).exists()]
MOUNTS = [mount(name, readOnly=True) for name in BORROWED]
DEPLOYMENT = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "web"},
    "spec": {
        "selector": {"matchLabels": {"app": "web"}},
        "template": {
            "metadata": {"labels": {"app": "web"}},
            "spec": {
                "nodeSelector": {"kubernetes.io/hostname": "real"},
                "containers": [container(f"echo serving; httpd -p 8080 -h /etc; {IDLE}", volumeMounts=MOUNTS)],
                "volumes": [{"name": name, "hostPath": {"path": f"/{name}"}} for name in BORROWED],
            },
        },
    },
}


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    with connected_hosts(3) as (first, second, stranger):
        first.mkube("up", "--listen", first.address, "--no-egress")
        *_, server, _, token = first.mkube("token", "create").split()
        ca = first.kubectl("get", "configmap", "kube-root-ca.crt", "-o", r"jsonpath={.data.ca\.crt}")
        with external_node(second, tmp_path_factory.mktemp("node"), "real", server, token, ca):
            first.mkube("apply", "-f", "-", input=json.dumps(DEPLOYMENT))
            until(lambda: "\nreal " in first.mkube("get", "nodes") and node_is(first.cluster, "real", ready=True))
            yield first, stranger


@pytest.fixture(scope="module")
def first(hosts):
    return hosts[0]


@pytest.fixture(scope="module")
def web(first):
    (name,) = until(lambda: ready_pods(first.cluster, "web", 1), within=120)
    return name


def test_logs_and_exec(first, web):
    until(lambda: first.kubectl("logs", web, "--since=1h") == "serving\n")

    done = first.kubectl("exec", "-i", web, "--", "sh", "-c", "cat; echo no >&2; exit 3", input="yes", check=False)

    assert (done.returncode, done.stdout, done.stderr.splitlines()[0]) == (3, "yes", "no")
    assert first.mkube("exec", web, "--", "hostname") == f"{web}\n"


def test_a_large_input_comes_back_whole(first, web):
    text = "".join(f"{number}\n" for number in range(300_000))

    assert first.kubectl("exec", "-i", web, "--", "cat", input=text) == text


def test_port_forward(first, web):
    forward = [program("kubectl"), f"--kubeconfig={first.cluster.kubeconfig}", "port-forward", web, "8080"]
    with subprocess.Popen([*first.enter, *forward], stdout=subprocess.PIPE) as forwarding:
        try:
            forwarding.stdout.readline()
            assert run(*first.enter, "curl", "-sS", "--noproxy", "*", "http://127.0.0.1:8080/hostname") == f"{web}\n"
        finally:
            forwarding.kill()


def test_its_pod_finds_and_reaches_the_api(first, web):
    until(lambda: "APIVersions" in first.kubectl("exec", web, "--", "sh", "-c", ASK_API))


def test_mkubes_own_pods_still_reach_the_api_and_dns_without_egress(first, web):
    script = f"curl -sS --cacert {ACCOUNT}/ca.crt https://kubernetes.default/readyz"
    first.mkube("apply", "-f", "-", input=json.dumps(job("near", script, image="host", spec={"nodeName": "node-1"})))

    until(lambda: first.mkube("logs", "near") == "ok")


def test_other_machines_get_no_dns(hosts, web):
    first, stranger = hosts
    port = first.kubectl("get", "endpointslice", "-nkube-system", "kube-dns", "-o", "jsonpath={.ports[0].port}")
    query = "dns.message.make_query('kubernetes.default.svc.cluster.local', 'A')"
    ask = f"import dns.message, dns.query; dns.query.udp({query}, '{first.address}', timeout=2, port={port})"

    assert "Timeout" in run(*stranger.enter, sys.executable, "-c", ask, check=False).stderr


def test_top_and_the_nodes_proxy(first, web):
    until(lambda: web in first.kubectl("top", "pods"))

    assert "real" in first.kubectl("top", "node", "real")
    assert first.kubectl("get", "--raw", "/api/v1/nodes/real/proxy/healthz") == "ok"


def test_attach(first, web):
    echo = container("read line; echo got $line", stdin=True, stdinOnce=True)
    spec = {"nodeName": "real", "restartPolicy": "Never", "containers": [echo]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "echo"}, "spec": spec}
    first.mkube("apply", "-f", "-", input=json.dumps(pod))
    first.kubectl("wait", "--for=condition=Ready", "pod/echo", "--timeout=100s")

    assert first.kubectl("attach", "-iq", "echo", input="this\n") == "got this\n"


def test_neither_the_kubelet_nor_kube_proxy_is_refused_anything(first, web):
    assert "system:node:real" not in first.mkube("audit", "--denied")


def test_a_pod_that_a_policy_selects_leaves_the_node_until_the_policy_is_deleted(first, web):
    policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "closed"}}
    first.mkube("apply", "-f", "-", input=json.dumps({**policy, "spec": {"podSelector": {}}}))

    until(lambda: web not in first.kubectl("get", "pods"), within=120)
    until(lambda: "cannot enforce the NetworkPolicy closed" in first.mkube("why", check=False).stdout)

    first.kubectl("delete", "networkpolicy", "closed")
    until(lambda: ready_pods(first.cluster, "web", 1), within=120)
