"""Saving a cluster and going back to it."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from minikube.cluster import config, container_processes, snapshots
from minikube.cluster.folder import Folder
from tests.support import machine
from tests.support.apps import answers, read, ready_pods
from tests.support.clusters import MKUBE, run
from tests.support.pods import thing
from tests.support.programs import running
from tests.support.waiting import until

MAPS = "/api/v1/namespaces/default/configmaps"
DIARY = """
apiVersion: v1
kind: Service
metadata: {name: diary}
spec: {clusterIP: None, selector: {app: diary}, ports: [{port: 8080}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: diary}
spec:
  replicas: 2
  serviceName: diary
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: diary}}
  template:
    metadata: {labels: {app: diary}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: server
          image: busybox
          command: [busybox, httpd, -f, -p, "8080", -h, /data]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
"""
# It counts in two files, with much to copy between them, and never lets them differ by more than one.
COUNTER = """
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: counts}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: counter, labels: {app: counter}}
spec:
  terminationGracePeriodSeconds: 0
  volumes: [{name: counts, persistentVolumeClaim: {claimName: counts}}]
  containers:
    - name: counter
      image: host
      workingDir: /counts
      volumeMounts: [{name: counts, mountPath: /counts}]
      readinessProbe: {exec: {command: [test, -s, b/count]}, periodSeconds: 1}
      command:
        - sh
        - -c
        - |
          mkdir -p a b; touch $(seq -f a/%g 300) $(seq -f b/%g 300)
          for n in $(seq 20000); do printf . >> a/count; printf . >> b/count; sleep 0.001; done
"""


def apply(cluster, manifest):
    cluster.curl("/apply", "--fail-with-body", "--data-binary", "@-", input=manifest)


def add_map(cluster, name):
    apply(cluster, json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}))


def maps(cluster):
    return {each["metadata"]["name"] for each in read(cluster, MAPS)["items"]} - {"kube-root-ca.crt"}


def refusal(cluster, *arguments):
    done = cluster.mkube("snapshot", *arguments, check=False)
    assert done.returncode == 1
    return done.stderr


def volume_of(cluster, claim):
    name = read(cluster, f"/api/v1/namespaces/default/persistentvolumeclaims/{claim}")["spec"]["volumeName"]
    return cluster.folder / "volumes" / name


@pytest.fixture(scope="module")
def plane(new_module_cluster):
    """With the snapshot "early", which has the ConfigMap "old" and not yet "new"."""
    cluster = new_module_cluster("--control-plane-only")
    add_map(cluster, "old")
    cluster.mkube("snapshot", "save", "early")
    add_map(cluster, "new")
    return cluster


def test_a_deleted_stateful_set_comes_back_serving_its_old_data(new_cluster):
    cluster = new_cluster("--nodes", "2")
    cluster.load_images("busybox")
    apply(cluster, DIARY)
    for name in until(lambda: ready_pods(cluster, "diary", 2)):
        cluster.mkube("exec", name, "--", "sh", "-c", f"echo {name}-wrote-this > /data/index.html")
    daemon = cluster.status["pid"]

    cluster.mkube("snapshot", "save", "written")
    cluster.mkube("delete", "statefulset/diary", "pvc/data-diary-0", "pvc/data-diary-1")
    until(lambda: not any((cluster.folder / "volumes").iterdir()))
    cluster.mkube("node", "add", "latecomer")
    cluster.mkube("snapshot", "restore", "written")

    for name in ("diary-0", "diary-1"):
        until(lambda name=name: answers(cluster, f"http://{name}.diary:8080", 1) == [f"{name}-wrote-this"])
    status = cluster.status
    assert (status["pid"], status["warnings"]) == (daemon, [])
    assert [node["name"] for node in status["nodes"]] == ["node-1", "node-2"]
    assert [node["metadata"]["name"] for node in read(cluster, "/api/v1/nodes")["items"]] == ["node-1", "node-2"]


def test_a_busy_volume_is_saved_as_it_was_at_one_instant_and_its_writer_goes_on(new_cluster):
    cluster = new_cluster()
    apply(cluster, COUNTER)
    until(lambda: ready_pods(cluster, "counter", 1))
    volume = volume_of(cluster, "counts")

    cluster.mkube("snapshot", "save", "busy")

    saved = cluster.folder / "snapshots/busy/volumes" / volume.name
    ahead, behind = ((saved / each / "count").stat().st_size for each in "ab")
    assert ahead - behind in (0, 1)
    until(lambda: (volume / "b/count").stat().st_size > ahead + 10)
    assert ready_pods(cluster, "counter", 1)["counter"]["status"]["containerStatuses"][0]["restartCount"] == 0

    with container_processes.writers_paused(Folder(cluster.home, "mkube")):  # As if its watchdog died too.
        paused_at = (volume / "b/count").stat().st_size
        os.kill(daemon := cluster.status["pid"], signal.SIGKILL)
        until(lambda: not machine.is_alive(daemon))
        assert (volume / "b/count").stat().st_size == paused_at
        cluster.mkube("up")
        until(lambda: (volume / "b/count").stat().st_size > paused_at)


def test_a_daemon_that_is_killed_while_it_saves_leaves_no_container_paused_and_no_files(new_cluster, tmp_path):
    (tmp_path / "cp").write_text(f'#!/bin/sh\nmkdir "$5"; echo $$ > {tmp_path}/copying; exec sleep 600\n')
    (tmp_path / "cp").chmod(0o755)
    cluster = new_cluster(up=False)
    run(*MKUBE, "up", env=cluster.env | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    apply(cluster, COUNTER)
    until(lambda: ready_pods(cluster, "counter", 1))
    count, daemon = volume_of(cluster, "counts") / "b/count", cluster.status["pid"]

    with running(*MKUBE, "snapshot", "save", "cut", env=cluster.env):
        until(lambda: (tmp_path / "copying").exists() and (tmp_path / "copying").read_text())
        paused_at = count.stat().st_size
        os.kill(daemon, signal.SIGKILL)

    until(lambda: count.stat().st_size > paused_at, within=20)
    until(lambda: not machine.is_alive(int((tmp_path / "copying").read_text())))
    until(lambda: not any(cluster.folder.glob("drafts/*")))
    assert "cut" not in cluster.mkube("snapshot", "ls")


def test_snapshots_outlive_a_purge_which_says_how_to_remove_them(new_cluster):
    cluster = new_cluster("--control-plane-only")
    add_map(cluster, "old")
    cluster.mkube("snapshot", "save", "monday")

    said = cluster.mkube("down", "--purge")
    cluster.mkube("up", "--control-plane-only")
    cluster.mkube("snapshot", "restore", "monday")

    assert maps(cluster) == {"old"}
    assert "`mkube snapshot rm monday`" in said
    assert (cluster.home / "snapshots").stat().st_mode & 0o077 == 0
    assert "already a snapshot" in refusal(cluster, "save", "monday")
    cluster.mkube("snapshot", "save", "tuesday")
    assert "`mkube snapshot rm monday tuesday`" in cluster.mkube("down", "--purge")
    assert "tuesday" in cluster.mkube("snapshot", "ls")
    cluster.mkube("snapshot", "rm", "monday", "tuesday")
    assert [path.name for path in cluster.home.rglob("*")] == ["clusters"]


@pytest.mark.parametrize("state", ["up", "down"])
def test_a_restore_and_a_purge_name_the_retain_volumes_that_they_delete(new_cluster, state):
    def claim(name, policy):
        storage_class = thing("StorageClass", name, provisioner="mkube.io/local-path", reclaimPolicy=policy)
        spec = {"storageClassName": name, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1"}}}
        apply(cluster, json.dumps(storage_class | {"apiVersion": "storage.k8s.io/v1"}))
        apply(cluster, json.dumps(thing("PersistentVolumeClaim", name, spec=spec)))
        return until(lambda: volume_of(cluster, name)).name

    cluster = new_cluster("--control-plane-only")
    early, scratch = claim("early", "Retain"), claim("scratch", "Delete")
    cluster.mkube("snapshot", "save", "before")
    late = claim("late", "Retain")
    cluster.mkube(state)

    restored = cluster.mkube("snapshot", "restore", "before", check=False).stderr
    purged = cluster.mkube("down", "--purge", check=False).stderr

    assert f"deleted, despite the policy Retain: {late} (claim default/late)" in restored
    assert f"snapshot, despite the policy Retain: {early} (claim default/early)" in restored
    assert early in purged and scratch not in restored + purged


def test_a_restore_that_was_killed_half_way_is_finished_by_the_next_up(new_cluster):
    cluster = new_cluster()
    folder = Folder(cluster.home, "mkube")
    apply(cluster, COUNTER)
    until(lambda: ready_pods(cluster, "counter", 1))
    volume = volume_of(cluster, "counts")
    cluster.mkube("snapshot", "save", "before")
    add_map(cluster, "later")
    cluster.mkube("node", "add", "later", "--fake")
    (volume / "later").touch()
    daemon = cluster.status["pid"]

    os.kill(daemon, signal.SIGKILL)
    until(lambda: not machine.is_alive(daemon))
    snapshots.begin_restore(folder, config.load(folder), "before", 1000)
    assert cluster.mkube("up", "--disable-controller", "nonsense", check=False).returncode
    cluster.mkube("up")

    assert [node["name"] for node in cluster.status["nodes"]] == ["node-1"]

    assert maps(cluster) == set()
    assert (volume / "a/count").exists() and not (volume / "later").exists()
    until(lambda: ready_pods(cluster, "counter", 1)["counter"]["status"]["containerStatuses"][0]["restartCount"] == 1)


def test_a_restore_that_fills_the_disk_changes_nothing(new_cluster):
    cluster = new_cluster(up=False)
    run("mount", "-t", "tmpfs", "-o", "size=24m", "small", cluster.home)
    try:
        cluster.mkube("up", "--control-plane-only")
        (volume := cluster.folder / "volumes/big").mkdir(parents=True)
        (volume / "data").write_bytes(b"x" * (8 << 20))
        cluster.mkube("snapshot", "save", "big")
        add_map(cluster, "new")

        assert "No space left on device" in refusal(cluster, "restore", "big")

        add_map(cluster, "newer")
        assert maps(cluster) == {"new", "newer"}
        assert (volume / "data").stat().st_size == 8 << 20
    finally:
        cluster.mkube("down", "--purge")
        run("umount", cluster.home)


def test_what_is_mounted_in_a_volume_is_never_copied(new_cluster):
    cluster = new_cluster("--control-plane-only")
    cluster.mkube("down")
    (point := cluster.folder / "volumes/data/mounted").mkdir(parents=True)
    run("mount", "-t", "tmpfs", "-o", "size=1m", "other", point)
    try:
        assert f"something is mounted at {point}" in refusal(cluster, "save", "all")
    finally:
        run("umount", point)
    cluster.mkube("snapshot", "save", "all")


def test_revisions_keep_rising_so_that_a_watcher_lists_again(new_cluster):
    cluster = new_cluster("--control-plane-only", "--ephemeral")
    add_map(cluster, "old")
    cluster.mkube("snapshot", "save", "early")
    add_map(cluster, "new")
    seen = read(cluster, MAPS)["metadata"]["resourceVersion"]
    watch = ["curl", "-sN", "--unix-socket", cluster.folder / "api.sock", f"http://mkube{MAPS}?watch=1"]

    with subprocess.Popen(watch, stdout=subprocess.PIPE) as watcher:
        assert watcher.stdout.readline()
        cluster.mkube("snapshot", "restore", "early")
        watcher.communicate(timeout=30)

    assert read(cluster, f"{MAPS}?watch=1&resourceVersion={seen}")["object"]["code"] == 410
    assert int(read(cluster, f"{MAPS}/old")["metadata"]["resourceVersion"]) > int(seen)
    assert maps(cluster) == {"old"}


def test_a_stopped_cluster_is_saved_and_repaired_and_its_snapshot_moves_to_another(new_cluster):
    cluster, other = new_cluster("--control-plane-only", "--fake-nodes", "1"), new_cluster("--control-plane-only")
    apply(cluster, COUNTER)
    volume = until(lambda: volume_of(cluster, "counts"))
    (volume / "note").write_text("kept")
    cluster.mkube("down")

    cluster.mkube("snapshot", "save", "cold")
    (cluster.folder / "store.db").write_text("not a database")
    cluster.mkube("snapshot", "restore", "cold")
    cluster.mkube("up")
    assert volume_of(cluster, "counts") == volume

    shutil.copytree(cluster.folder / "snapshots", other.folder / "snapshots")
    other.mkube("snapshot", "restore", "cold")
    moved = volume_of(other, "counts")
    assert read(other, f"/api/v1/persistentvolumes/{moved.name}")["spec"]["hostPath"]["path"] == str(moved)
    assert (moved / "note").read_text() == "kept"


@pytest.mark.parametrize(
    ("file", "change", "complaint"),
    [
        ("store.db", lambda content: content[:5000], "is damaged"),
        ("snapshot.json", lambda content: content.replace(b'"format": 1', b'"format": 2'), "upgrade mkube"),
        ("snapshot.json", lambda content: content.replace(b'"volumes": []', b'"volumes": ["gone"]'), "has lost"),
        ("snapshot.json", lambda content: b"[]", "is damaged"),
    ],
)
def test_a_snapshot_that_cannot_be_read_changes_nothing(plane, file, change, complaint):
    spoiled = shutil.copytree(plane.folder / "snapshots/early", plane.folder / "snapshots/spoiled")
    (spoiled / file).write_bytes(change((spoiled / file).read_bytes()))

    refused = refusal(plane, "restore", "spoiled")
    plane.mkube("snapshot", "rm", "spoiled")

    assert complaint in refused
    assert maps(plane) == {"old", "new"}


def test_names_are_checked_and_listed(plane):
    assert "already a snapshot" in refusal(plane, "save", "early")
    assert "the cluster has: early" in refusal(plane, "restore", "late")
    assert "cannot name a snapshot" in refusal(plane, "rm", "../pki")
    assert [line.split()[0] for line in plane.mkube("snapshot", "ls").splitlines()] == ["NAME", "early"]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [({"etcd_servers": ["http://127.0.0.1:1"]}, "etcdctl"), ({"joined": "https://127.0.0.1:1"}, "only a node")],
)
def test_a_cluster_whose_objects_are_elsewhere_is_refused(new_cluster, settings, complaint):
    cluster = new_cluster(up=False)
    cluster.folder.mkdir(parents=True)
    config.Config(**settings).save(Folder(cluster.home, "mkube"))

    assert complaint in refusal(cluster, "save", "any")
