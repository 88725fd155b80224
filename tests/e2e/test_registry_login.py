"""Whose credentials and mirrors a pull may use."""

import json
import sys

import pytest

from minikube.testing import Cluster
from tests.support.clusters import IMAGES, run
from tests.support.images import read_archive
from tests.support.mock_http import serving
from tests.support.openssl import PlainCa
from tests.support.pods import Pods, job, thing
from tests.support.registry import PASSWORD, USER, running_registry


@pytest.fixture
def private(tmp_path, monkeypatch):
    """An image that the user has logged in for, and that login."""
    with running_registry(tmp_path, password=True) as registry:
        login = json.dumps({"auths": {registry.host: {"username": USER, "password": PASSWORD}}})
        (tmp_path / "config.json").write_text(login)
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        yield registry.push("app", read_archive(IMAGES / "busybox.tar")), login


def puller(name, image, policy="Always", **spec):
    return job(name, "echo pulled", image=image, imagePullPolicy=policy, spec=spec)


def test_pods_use_their_own_secrets_and_the_users_login_only_on_request(new_cluster, private):
    (image, login), cluster = private, new_cluster()
    pods, data = Pods(cluster.kubectl), {".dockerconfigjson": login}
    pods.kubectl.apply(
        thing("Secret", "login", type="kubernetes.io/dockerconfigjson", stringData=data),
        thing("Secret", "opaque", stringData=data),
        thing("ServiceAccount", "robot", imagePullSecrets=[{"name": "login"}]),
        puller("by-account", image, serviceAccountName="robot", imagePullSecrets=[]),
    )
    assert pods.output("by-account") == ["pulled"]
    assert "Pulled" in cluster.mkube("image", "pull", image)

    pods.kubectl.apply(
        puller("bare", image),
        puller("wrong-type", image, imagePullSecrets=[{"name": "opaque"}]),
        puller("cached", image, "IfNotPresent", imagePullSecrets=[{"name": "absent"}]),
    )
    failure = pods.event("bare", "Failed", "pull access denied")
    assert "imagePullSecrets" in failure and "mkube up --registry-login" in failure
    assert pods.event("wrong-type", "Failed", 'the Secret "opaque" is ignored')
    assert pods.event("cached", "FailedToRetrieveImagePullSecret", "(absent)")

    for flags in (["--registry-login"], []):
        cluster.mkube("down")
        cluster.mkube("up", *flags)
        pods.kubectl.apply(puller(name := f"allowed-{len(flags)}", image))
        assert pods.output(name) == ["pulled"]


def test_a_test_cluster_can_be_given_the_users_login(private, tmp_path, monkeypatch):
    monkeypatch.setenv("MKUBE_HOME", str(tmp_path / "home"))

    with Cluster(registry_login=True) as cluster:
        cluster.apply(puller("app", private[0]))

        assert cluster.wait("pod/app", lambda pod: pod["status"]["phase"] == "Succeeded")


def test_the_plugin_passes_its_option_on(private, tmp_path):
    (tmp_path / "test_mine.py").write_text(
        "def test_pull(mkube_cluster):\n"
        f"    mkube_cluster.apply({puller('app', private[0])!r})\n"
        "    mkube_cluster.wait('pod/app', lambda pod: pod['status']['phase'] == 'Succeeded')\n"
    )
    options = ("-p", "no:cacheprovider", "--rootdir", tmp_path, "--mkube-registry-login")

    assert "1 passed" in run(sys.executable, "-m", "pytest", *options, tmp_path, env={"MKUBE_HOME": f"{tmp_path}/home"})


@pytest.fixture
def address(new_cluster):
    """One that is not loopback's, since no join token is given for that."""
    new_cluster(up=False)  # It fails unless this is a private test host.
    run("ip", "address", "add", "192.0.2.7/32", "dev", "lo")
    yield "192.0.2.7"
    run("ip", "address", "delete", "192.0.2.7/32", "dev", "lo")


def test_a_joined_machine_can_give_its_pods_its_own_login(address, new_cluster, private):
    first, second = new_cluster("--control-plane-only", "--listen", address), new_cluster(up=False)
    second.mkube(*first.mkube("token", "create").split()[1:], "--node-name", "far", "--registry-login")

    first.kubectl.apply(puller("app", private[0]))

    Pods(first.kubectl).phase("app", "Succeeded")
    second.mkube("down", "--now")  # While it can still reach the API.


def test_a_joined_machine_has_its_own_mirrors_and_insecure_registries(address, new_cluster):
    first, second = new_cluster("--control-plane-only", "--listen", address), new_cluster(up=False)
    manifest, blobs = read_archive(IMAGES / "busybox.tar").oci()

    def mirror(request):
        return 200, {}, blobs.get(request.path.partition("?")[0].rpartition("/")[2], manifest)

    with serving(mirror, PlainCa(second.home).server()) as host:
        flags = "--registry-mirror", f"shop.invalid=https://{host}", "--insecure-registry", host
        second.mkube(*first.mkube("token", "create").split()[1:], "--node-name", "far", *flags)
        first.kubectl.apply(puller("app", "shop.invalid/app"))

        Pods(first.kubectl).phase("app", "Succeeded")
    second.mkube("down", "--now")
