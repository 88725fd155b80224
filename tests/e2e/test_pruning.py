"""`mkube image prune`, on images that a cluster pulled through its mirror."""

import os

import pytest

from minikube.cluster.config import Config
from minikube.cluster.folder import Folder
from tests.support.building import Builder
from tests.support.clusters import IMAGES, Cluster
from tests.support.images import Built, entry, read_archive, tar
from tests.support.pods import Pods, container, pod
from tests.support.registry import running_registry


def names(cluster):
    listed = (line.split()[0] for line in cluster.mkube("image", "ls").splitlines()[3:])
    return {name.rpartition("/")[2].removesuffix(":latest") for name in listed}


def test_prune_keeps_what_a_running_or_stopped_cluster_uses(new_cluster, tmp_path):
    busybox = read_archive(IMAGES / "busybox.tar")
    with running_registry(tmp_path) as registry:
        for name in ("running", "planned", "unused"):
            registry.push(name, Built([*busybox.layers, tar(entry(name))], busybox.run))
        cluster = new_cluster("--registry-mirror", f"shop.invalid=http://{registry.host}", "--insecure-registry", "lan")
        pods = Pods(cluster.kubectl)
        pods.kubectl.apply(pod("app", container("sleep 600", image="shop.invalid/running")))
        pods.ready("app")
        cluster.mkube("image", "pull", "shop.invalid/planned", "shop.invalid/unused")
    pods.kubectl("create", "cronjob", "yearly", "--schedule=0 0 29 2 *", "--image=shop.invalid/planned")
    cluster.mkube("image", "tag", "shop.invalid/unused", "mine")
    (tmp_path / "context").mkdir()
    Builder(cluster.home, tmp_path / "context").ok("FROM mine\nRUN --mount=type=cache,target=/c touch /c/x /made")

    assert "Removed shop.invalid/unused:latest" in cluster.mkube("image", "prune")
    assert names(cluster) == {"running", "planned", "mine", "app"}
    assert list(cluster.home.glob("images/build/*/*")) == []
    assert pods.sh("app", "ls /running").strip() == "/running"

    cluster.mkube("down", "--now")
    cluster.mkube("image", "prune", "--all")
    assert names(cluster) == {"running", "planned"}

    cluster.mkube("down", "--purge")
    cluster.mkube("image", "prune")
    assert names(cluster) == set()
    assert [tree for tree in os.listdir(cluster.home / "images/trees") if "-" in tree] == []


@pytest.mark.parametrize("settings", [{}, {"joined": "https://other"}, {"etcd_servers": ["https://etcd"]}])
def test_prune_removes_nothing_if_a_cluster_cannot_be_read(tmp_path, settings):
    cluster = Cluster(tmp_path / "home")
    cluster.load_images("busybox")
    cluster.folder.mkdir(parents=True)
    Config(**settings).save(Folder.of(home=cluster.home))
    if not settings:
        (cluster.folder / "store.db").write_text("damaged" * 1000)

    done = cluster.mkube("image", "prune", "--all", check=False)

    assert 'nothing was removed, since the images of the cluster "mkube" are not known' in done.stderr
    assert (done.returncode, names(cluster)) == (1, {"busybox"})
