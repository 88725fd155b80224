"""What `up` does with its flags, and with a machine that lacks something."""

import json
import os
import shutil
import signal
import socket
import subprocess
from base64 import b64decode, b64encode
from dataclasses import replace

import pytest
import yaml

from minikube.cluster import certificates
from tests.support import machine
from tests.support.apps import ready_pods, web
from tests.support.clusters import MKUBE, Kubectl, run
from tests.support.etcd import free_port
from tests.support.waiting import until


def test_a_taken_port_is_named_and_the_failed_up_leaves_nothing(new_cluster):
    cluster = new_cluster(up=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        failed = cluster.mkube("up", "--port", port, check=False)

    assert failed.returncode == 1
    assert failed.stderr == f"error: port {port} of 127.0.0.1 is taken; stop what uses it, or choose another\n"
    assert list((cluster.home / "clusters").iterdir()) == []
    assert not [pid for pid in machine.processes() if str(cluster.home) in machine.command_of(pid)]


def test_flags_are_remembered_and_a_running_cluster_refuses_other_ones(new_cluster):
    port = free_port()
    cluster = new_cluster("--control-plane-only", "--port", port, "--disable-controller", "deployment")
    assert "already up" in cluster.mkube("up", "--fake-nodes", "2")
    assert "other settings (ephemeral)" in cluster.mkube("up", "--ephemeral", check=False).stderr
    cluster.mkube("down")
    assert "cannot be moved" in cluster.mkube("up", "--ephemeral", check=False).stderr
    refusal = cluster.mkube("up", "--disable-controller", "nonsense", check=False).stderr
    assert "no controller named" in refusal and ", scheduler, " in refusal

    cluster.mkube("up")

    assert cluster.status["server"] == f"https://127.0.0.1:{port}"
    assert [node["name"] for node in cluster.status["nodes"]] == ["fake-1", "fake-2"]
    cluster.mkube("create", "deployment", "mine", "--image", "host")
    assert cluster.mkube("get", "replicasets", "-o", "name") == ""

    cluster.mkube("down")
    with socket.create_server(("127.0.0.1", port)):
        assert f"the api port has moved from {port}" in cluster.mkube("up", check=False).stderr
    assert "fake-1" in cluster.kubectl("get", "nodes")


def test_without_nft_services_are_off_and_pods_run_unless_a_policy_selects_them(new_cluster):
    nft = os.path.realpath(shutil.which("nft"))
    hidden = ("unshare", "--mount", "sh", "-c", f'mount --bind /dev/null {nft} && exec "$@"', "sh", *MKUBE)
    cluster = replace(new_cluster(up=False), launcher=hidden)

    for command in ("up", "status"):
        warned = cluster.mkube(command, check=False).stderr
        assert "Services: off, because the program nft is missing; install the package nftables" in warned
    cluster.mkube("apply", "-f", "-", input=web(replicas=1))
    until(lambda: ready_pods(cluster, "web", 1))

    policy = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}}}"
    cluster.mkube("apply", "-f", "-", input=policy)
    cluster.mkube("apply", "-f", "-", input=web("later", replicas=1))
    for app in ("web", "later"):
        until(lambda: "deny cannot be enforced" in cluster.mkube("why", f"deployment/{app}", check=False).stdout)  # noqa: B023
    until(lambda: ready_pods(cluster, "web", 0) == {})

    cluster.mkube("delete", "networkpolicy", "deny")
    until(lambda: ready_pods(cluster, "web", 1) and ready_pods(cluster, "later", 1))


def test_signals_that_the_caller_ignores_are_ignored_by_neither_daemon_nor_pods(new_cluster):
    cluster = replace(new_cluster(up=False), launcher=("env", "--ignore-signal=CHLD,HUP,INT,TERM", *MKUBE))

    cluster.mkube("up", "-f", "-", input=web(replicas=1))

    until(lambda: ready_pods(cluster, "web", 1))
    assert cluster.mkube("exec", "deployment/web", "--", "grep", "SigIgn", "/proc/self/status").split()[1] == "0" * 16


def test_a_machine_that_allows_no_namespaces_is_told_the_fix(new_cluster):
    forbid = (
        "for kind in net user; do echo 0 > /proc/sys/user/max_${kind}_namespaces; done"  # In a private user namespace.
    )
    confined = ("unshare", "--user", "--map-root-user", "sh", "-c", f'{forbid} && exec "$@"', "sh", *MKUBE)
    cluster = new_cluster(up=False)

    failed = replace(cluster, launcher=confined).mkube("up", check=False)

    assert failed.returncode == 1
    assert "namespaces" in failed.stderr and "sysctl" in failed.stderr
    assert not cluster.folder.exists()


def test_in_the_foreground_it_applies_its_files_and_stops_on_sigterm(new_cluster, tmp_path):
    cluster = new_cluster(up=False)
    (tmp_path / "app.yaml").write_text("{apiVersion: v1, kind: Namespace, metadata: {name: mine}}")
    command = [*MKUBE, "up", "--foreground", "--control-plane-only", "--ephemeral", "-f", tmp_path / "app.yaml"]

    with subprocess.Popen(command, env=os.environ | cluster.env, stdout=subprocess.PIPE, text=True) as up:
        assert "namespace/mine created\n" in up.stdout
        up.send_signal(signal.SIGTERM)

    assert up.returncode == 0
    assert not cluster.status["running"]
    assert not (cluster.folder / "store.db").exists()


def test_a_remembered_ephemeral_is_shown_and_can_be_undone(new_cluster):
    cluster = new_cluster("--control-plane-only", "--ephemeral")
    assert "in memory alone" in cluster.mkube("status")
    cluster.mkube("down")

    assert "in memory alone" not in cluster.mkube("up", "--no-ephemeral", "--etcd-cafile", "")
    assert (cluster.folder / "store.db").exists()


def test_a_home_too_deep_for_a_socket_s_address_still_works(new_cluster):
    cluster = new_cluster(up=False)
    deep = replace(cluster, home=cluster.home / ("deep" * 30))
    deep.mkube("up", "--control-plane-only")
    try:
        assert run("curl", "-s", "--unix-socket", address := deep.status["socket"], "http://mkube/readyz") == "ok"
    finally:
        deep.mkube("down", "--purge")
    assert not os.path.exists(os.path.dirname(address))


def test_merging_adds_to_the_user_s_kubeconfig_and_nothing_else_touches_it(cluster, tmp_path):
    users = tmp_path / "config"
    users.write_text(before := yaml.safe_dump({"clusters": [{"name": "work", "cluster": {"server": "https://work"}}]}))
    env = cluster.env | {"KUBECONFIG": str(users)}

    assert run(*MKUBE, "kubeconfig", env=env) == f"{cluster.kubeconfig}\n"
    assert users.read_text() == before
    run(*MKUBE, "kubeconfig", "--merge", env=env)

    merged = Kubectl(users, tmp_path)
    assert "node-1" in merged("get", "nodes")
    assert sorted(merged("config", "get-clusters").split()[1:]) == ["mkube", "work"]


def test_an_approved_signing_request_gives_a_new_user_a_certificate(cluster, tmp_path):
    kubectl, key = cluster.kubectl, certificates.new_key()
    request = b64encode(certificates.signing_request(certificates.Subject("newcomer", ["team"]), key).encode()).decode()
    spec = {"request": request, "signerName": "kubernetes.io/kube-apiserver-client", "usages": ["client auth"]}
    kubectl.apply(
        {
            "apiVersion": "certificates.k8s.io/v1",
            "kind": "CertificateSigningRequest",
            "metadata": {"name": "newcomer"},
            "spec": spec,
        }
    )

    kubectl("certificate", "approve", "newcomer")

    (tmp_path / "pem").write_text(
        b64decode(until(lambda: kubectl.get("csr/newcomer")["status"]["certificate"])).decode() + key
    )
    review = json.dumps({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"})
    url = cluster.status["server"] + "/apis/authentication.k8s.io/v1/selfsubjectreviews"
    trust = "--cacert", cluster.folder / "pki/ca.crt", "--cert", tmp_path / "pem"
    user = json.loads(run("curl", "-s", *trust, "--json", review, url))["status"]["userInfo"]
    assert (user["username"], user["groups"]) == ("newcomer", ["team", "system:authenticated"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("up", "--name", "No_Good"), "cannot name a cluster"),
        (("up", "--listen", "somewhere"), "not an IPv4 address"),
        (("up", "-f", "absent.yaml"), 'the path "absent.yaml" does not exist'),
        (("up", "--control-plane-only", "--nodes", "2"), "no nodes of its own"),
        (("node", "add", "extra"), "is not running; start it with `mkube up`"),
    ],
)
def test_bad_requests_are_explained_and_make_nothing(new_cluster, arguments, cause):
    cluster = new_cluster(up=False)

    assert cause in cluster.mkube(*arguments, check=False).stderr
    assert not cluster.folder.exists()
