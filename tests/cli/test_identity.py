"""Whom a command acts as, and which server it trusts."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from minikube.api.errors import Unreachable
from minikube.client import kubeconfig
from minikube.client.http import HttpClient

REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
CONFIG_MAP = json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "new"}})


@pytest.fixture
def changed_kubeconfig(kubectl, tmp_path):
    def changed(user=(), cluster=()):
        config = yaml.safe_load(kubectl("config", "view", "--flatten", "--minify"))
        config["users"][0]["user"].update(user)
        config["clusters"][0]["cluster"].update(cluster)
        config["contexts"][0]["context"]["namespace"] = kubectl.namespace
        (path := tmp_path / "config").write_text(json.dumps(config))
        return path

    return changed


def user_seen_by_the_async_client(path):
    async def review():
        async with HttpClient(kubeconfig.load(path)) as client:
            return await client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", REVIEW)

    return json.loads(asyncio.run(review()))["status"]["userInfo"]


def user_seen_by_the_cli(mkube, flags):
    return json.loads(mkube.ok(f"{flags} create -f - -o json", json.dumps(REVIEW)))["status"]["userInfo"]


def test_a_kubeconfig_that_impersonates_has_only_that_user_s_rights(offline, kubectl, changed_kubeconfig):
    kubectl("create", "configmap", "kept")
    path = changed_kubeconfig({"as": "nobody"})

    for line in ("delete cm kept", "why"):
        code, _, err = offline(f"--kubeconfig {path} {line}")
        assert code == 1
        assert 'User "nobody" cannot' in err
    assert kubectl.get("cm/kept")


def test_every_part_of_the_identity_is_sent_and_a_flag_overrides_its_field(offline, changed_kubeconfig):
    extra = {"example.com/scope": ["a", "b"]}
    path = changed_kubeconfig({"as": "zoë", "as-uid": "7", "as-groups": ["x", "y"], "as-user-extra": extra})
    expected = {"username": "zoë", "uid": "7", "groups": ["x", "y", "system:authenticated"], "extra": extra}

    assert user_seen_by_the_async_client(path) == user_seen_by_the_cli(offline, f"--kubeconfig {path}") == expected
    overridden = expected | {"username": "bob", "groups": ["z", "system:authenticated"]}
    assert user_seen_by_the_cli(offline, f"--kubeconfig {path} --as bob --as-group z") == overridden


def test_the_flags_limit_apply_and_streams_on_mkubes_own_cluster(mkube, zoo_mkube, zoo):
    zoo("create", "rolebinding", "viewer", "--clusterrole=view", "--user=viewer")
    try:
        assert zoo_mkube.ok("--as viewer get pod full -o name") == "pod/full\n"
        assert 'User "viewer" cannot' in zoo_mkube("exec full --as viewer -- true").err
    finally:
        zoo("delete", "rolebinding", "viewer")
    assert 'User "viewer" cannot' in mkube("apply --as viewer -f -", CONFIG_MAP).err
    assert user_seen_by_the_cli(mkube, "--as bob --as-uid=3")["uid"] == "3"


def test_the_certificate_must_have_the_tls_server_name(offline, changed_kubeconfig):
    path = changed_kubeconfig(cluster={"tls-server-name": "kubernetes"})
    assert user_seen_by_the_async_client(path) == user_seen_by_the_cli(offline, f"--kubeconfig {path}")

    path = changed_kubeconfig(cluster={"tls-server-name": "other.example"})
    assert "not valid for 'other.example'" in offline(f"--kubeconfig {path} get pods").err
    with pytest.raises(Unreachable, match=r"not valid for 'other\.example'"):
        user_seen_by_the_async_client(path)


def test_a_path_in_the_server_s_url_is_kept(offline, tmp_path):
    class Echo(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"status": {"userInfo": self.path}}).encode())

    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        config = {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "clusters": [{"name": "a", "cluster": {"server": f"http://127.0.0.1:{server.server_port}/k8s/a/"}}],
        }
        (path := tmp_path / "config").write_text(json.dumps(config))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            assert '"/k8s/a/version"' in offline.ok(f"--kubeconfig {path} get --raw /version")
            assert user_seen_by_the_async_client(path).startswith("/k8s/a/apis/")
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("component", "fields", "cause"),
    [
        ("scheduler", {"proxy-url": "http://127.0.0.1:1"}, "sets proxy-url"),
        ("controller-manager", {"tls-server-name": "other.example"}, "not valid for 'other.example'"),
        ("kubelet --node-name=a", {"server": "https://127.0.0.1:1/k8s/a"}, "cannot use the path"),
    ],
)
def test_a_component_does_not_start_on_a_route_that_it_cannot_take(
    offline, changed_kubeconfig, component, fields, cause
):
    code, _, err = offline.process(f"{component} --kubeconfig {changed_kubeconfig(cluster=fields)}")

    assert code == 1
    assert cause in err
