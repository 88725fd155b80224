"""What a release stored opens, whole, in this one."""

import gzip
import json
import shutil
from pathlib import Path

import httpx
import pytest

from minikube.cluster import config, snapshots
from minikube.images.store import ImageStore
from minikube.store import etcd, journal
from minikube.store.etcd_gateway import b64
from tests.support.apps import ready_pods
from tests.support.clusters import run
from tests.support.etcd import running_etcd
from tests.support.waiting import until

SAMPLES = sorted((Path(__file__).parent / "formats").iterdir())
each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)


def assert_whole(cluster, sample):
    assert {line.split()[-1] for line in cluster.mkube("apply", "-f", sample / "objects.yaml").splitlines()} == {
        "unchanged"
    }
    until(lambda: ready_pods(cluster, "fixed", 2))
    assert len(cluster.mkube("get", "replicasets", "-o", "name").split()) == 1  # The template still hashes the same.
    taken = cluster.mkube("create", "service", "clusterip", "late", "--tcp=80", "--clusterip=10.96.7.7", check=False)
    assert "already allocated" in taken.stderr


def test_every_format_has_a_sample():
    newest = max(config.FORMAT, journal.FORMAT, etcd.FORMAT, snapshots.FORMAT)

    assert [int(sample.name) for sample in SAMPLES] == list(range(1, newest + 1))


@each_sample
def test_a_stored_state_folder_opens(sample, new_cluster):
    cluster = new_cluster(up=False)
    cluster.folder.mkdir(mode=0o700, parents=True)
    shutil.copy(sample / "cluster.json", cluster.folder)
    (cluster.folder / "store.db").write_bytes(gzip.decompress((sample / "store.db.gz").read_bytes()))

    cluster.mkube("up")

    assert [node["name"] for node in cluster.status["nodes"]] == ["fake-1"]
    assert_whole(cluster, sample)
    assert cluster.kubectl("auth", "can-i", "create", "bindings", "--as=system:kube-scheduler") == "yes\n"
    until(lambda: "resourceclaims" in cluster.kubectl("get", "clusterrole/view", "-o=json"))


@each_sample
def test_stored_etcd_keys_open(sample, new_cluster, tmp_path):
    with running_etcd(tmp_path) as url, httpx.Client() as http:
        for key, value in json.loads(gzip.decompress((sample / "etcd.json.gz").read_bytes())).items():
            http.post(f"{url}/v3/kv/put", json={"key": b64(key.encode()), "value": b64(value.encode())})

        cluster = new_cluster("--control-plane-only", "--fake-nodes", "1", "--etcd-servers", url)

        assert_whole(cluster, sample)
        cluster.mkube("down")


@each_sample
def test_a_stored_snapshot_is_restored(sample, new_cluster):
    cluster = new_cluster("--control-plane-only")
    run("tar", "-C", cluster.folder, "-xf", sample / "snapshots.tar.gz")

    cluster.mkube("snapshot", "restore", "monday")

    assert_whole(cluster, sample)
    volume = Path(cluster.mkube("get", "pv", "-o", "jsonpath={.items[0].spec.hostPath.path}"))
    assert volume.is_relative_to(cluster.folder) and (volume / "page").read_text() == "monday"


@each_sample
def test_a_loaded_image_is_still_there(sample, tmp_path):
    run("tar", "-C", tmp_path, "-xf", sample / "images.tar.gz")

    image = ImageStore(tmp_path / "images").lookup("motto:1")

    assert (image.source, list(image.config.cmd), image.config.user) == ("loaded", ["/motto"], "7")
    assert Path(image.layers[0], "motto").read_text() == "kept"


def test_the_rules_webhooks_and_policies_that_the_first_release_stored_act_and_can_be_removed(new_cluster):
    cluster, sample = new_cluster(up=False), SAMPLES[0]
    kubectl = cluster.kubectl
    cluster.folder.mkdir(mode=0o700, parents=True)
    shutil.copy(sample / "cluster.json", cluster.folder)
    (cluster.folder / "store.db").write_bytes(gzip.decompress((sample / "inactive.db.gz").read_bytes()))

    cluster.mkube("up", timeout=45)

    assert kubectl.get("kite/red")["spec"] == {"size": 3}
    until(lambda: "ServiceNotFound" in kubectl("get", "apiservice/v1.gone.example.com"))
    assert "compilation error" in kubectl("create", "configmap", "a", check=False).stderr
    kubectl("delete", "validatingadmissionpolicy/old")
    assert 'failed calling webhook "dead.example.com"' in kubectl("create", "configmap", "a", check=False).stderr
    kubectl("delete", "validatingwebhookconfiguration/old", "apiservice/v1.gone.example.com")
    resize = ("patch", "kite/red", "--type=merge", '--patch={"spec": {"size": 4}}')
    assert "undefined field 'sise'" in kubectl(*resize, check=False).stderr
    definition = kubectl("get", "crd/kites.example.com", "-o=yaml")
    kubectl("replace", "-f", "-", input=definition.replace("sise", "size"))
    assert kubectl(*resize) == "kite.example.com/red patched\n"
