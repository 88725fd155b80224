"""Nothing is lost: crashes, reboots and full disks."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

from tests.support import machine
from tests.support.apps import answers, pods_of, read, ready_pods, web
from tests.support.clusters import run
from tests.support.crashes import Trial
from tests.support.disks import small_disk
from tests.support.waiting import until

KEEPER = """
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: notes}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: keeper}
spec:
  terminationGracePeriodSeconds: 0
  volumes: [{name: notes, persistentVolumeClaim: {claimName: notes}}]
  containers:
    - name: main
      image: host
      command: [sh, -c, "echo started >> /notes/starts; trap exit TERM; sleep infinity & wait"]
      volumeMounts: [{name: notes, mountPath: /notes}]
"""


def kill(pids):
    for pid in pids:
        if machine.is_alive(pid):
            os.kill(pid, signal.SIGKILL)
    until(lambda: not any(map(machine.is_alive, pids)))


def test_rounds_of_kill_9_lose_no_write_and_leave_no_stray_container(new_cluster):
    trial = Trial(new_cluster(up=False))
    trial.begin()

    for seed in range(5):
        trial.round(seed)

    assert len(trial.revisions) > 20


def test_while_the_daemon_is_dead_traffic_flows_and_exit_codes_are_kept(new_cluster, tmp_path):
    cluster = new_cluster("--nodes", "2")
    cluster.mkube("apply", "-f", "-", input=web(replicas=2))
    pods = until(lambda: ready_pods(cluster, "web", 2))
    address = read(cluster, "/api/v1/namespaces/default/services/web")["spec"]["clusterIP"]
    calls = f"for call in $(seq 20); do curl -s --max-time 5 {address}; done"
    script = f"until [ -e /out/go ]; do sleep 0.05; done; {calls} > /out/answers; exit 7"
    container = {
        "name": "main",
        "image": "host",
        "command": ["sh", "-c", script],
        "volumeMounts": [{"name": "out", "mountPath": "/out"}],
    }
    spec = {
        "restartPolicy": "Never",
        "containers": [container],
        "volumes": [{"name": "out", "hostPath": {"path": str(tmp_path)}}],
    }
    cluster.mkube(
        "apply",
        "-f",
        "-",
        input=json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "caller"}, "spec": spec}),
    )
    cluster.mkube("wait", "pod/caller", "--for", "condition=Ready")
    (caller,) = [pid for pid in machine.processes_of(cluster) if machine.command_of(pid).startswith("sh -c until")][:1]

    kill([cluster.status["pid"]])
    (tmp_path / "go").touch()
    until(lambda: not machine.is_alive(caller))
    assert not cluster.status["running"]
    cluster.mkube("up")

    served = (tmp_path / "answers").read_text().split()
    assert len(served) == 20 and set(served) == pods.keys()
    cluster.mkube("wait", "pod/caller", "--for", "jsonpath={.status.containerStatuses[0].state.terminated.exitCode}=7")
    for name, pod in until(lambda: ready_pods(cluster, "web", 2)).items():
        assert pod["status"]["containerStatuses"] == pods[name]["status"]["containerStatuses"]


def test_up_brings_everything_back_after_down_and_after_the_death_of_every_process(new_cluster):
    cluster = new_cluster("--nodes", "2")
    cluster.mkube("node", "add", "special", "--label", "size=large")
    cluster.mkube("apply", "-f", "-", input=web(replicas=2))
    cluster.mkube("apply", "-f", "-", input=KEEPER)
    cluster.mkube("delete", "ingressclass", "mkube")
    until(lambda: cluster.mkube("exec", "keeper", "--", "cat", "/notes/starts") == "started\n")
    names, kubeconfig = until(lambda: ready_pods(cluster, "web", 2)).keys(), cluster.kubeconfig.read_text()
    before = cluster.status | {"pid": None}

    for starts, stop in enumerate((lambda: cluster.mkube("down"), lambda: kill(machine.processes_of(cluster))), 2):
        stop()
        assert machine.processes_of(cluster) == []
        cluster.mkube("up")

        assert cluster.status | {"pid": None} == before
        assert cluster.kubeconfig.read_text() == kubeconfig
        until(lambda n=starts: cluster.kubectl("exec", "keeper", "--", "cat", "/notes/starts") == "started\n" * n)
        until(lambda: set(answers(cluster, "http://web/", 16)) == names)
    assert cluster.mkube("get", "ingressclasses", "-o", "name") == ""


def test_a_dead_supervisor_is_replaced_and_its_pods_restart(new_cluster):
    cluster = new_cluster()
    cluster.mkube("apply", "-f", "-", input=web(replicas=1))
    (name,) = until(lambda: ready_pods(cluster, "web", 1))

    kill([pid for pid in machine.processes_of(cluster) if "supervisor" in machine.command_of(pid)])

    until(lambda: pods_of(cluster, "web")[name]["status"]["containerStatuses"][0]["restartCount"] == 1)
    until(lambda: answers(cluster, "http://web/", 1) == [name])


def test_two_ups_at_once_give_one_cluster(new_cluster):
    cluster = new_cluster(up=False)

    with ThreadPoolExecutor() as threads:
        said = list(threads.map(lambda _: cluster.mkube("up", "--control-plane-only"), range(2)))

    assert sorted("already up" in each for each in said) == [False, True]
    assert machine.processes_of(cluster) == [cluster.status["pid"]]


def test_a_full_disk_refuses_writes_clearly_serves_reads_and_recovers(new_cluster):
    cluster = new_cluster(up=False)
    with small_disk(cluster.home, "64m") as disk:  # The `host` image may hold a copy of a large Python.
        try:
            cluster.mkube("up")
            cluster.mkube("apply", "-f", "-", input=web(replicas=1))
            (name,) = until(lambda: ready_pods(cluster, "web", 1))
            large = ("create", "configmap", "large", "--from-literal", "text=" + "x" * 100_000)
            disk.fill()

            assert "is full; writes resume once it has room" in cluster.mkube(*large, check=False).stderr
            assert name in cluster.mkube("get", "pods")
            assert cluster.mkube("logs", name).startswith("serving")
            assert "No space left" in cluster.mkube("node", "add", "extra", check=False).stderr
            assert len(cluster.status["nodes"]) == 1

            kill([cluster.status["pid"]])
            cluster.mkube("up")
            disk.fill()  # Starting gave up the reserve.
            assert "writes: off, because the disk" in cluster.mkube("up", check=False).stderr
            assert name in cluster.mkube("get", "pods")

            disk.free()
            cluster.mkube(*large)
            cluster.mkube("scale", "deploy/web", "--replicas", "2")
            until(lambda: ready_pods(cluster, "web", 2))
            assert "Traceback" not in cluster.log

            cluster.mkube("down")
            disk.fill()
            assert "is full; make room" in cluster.mkube("up", check=False).stderr
        finally:
            cluster.mkube("down", "--purge")


def test_a_damaged_journal_or_a_newer_format_is_named_and_left_untouched(new_cluster):
    cluster = new_cluster("--control-plane-only")
    cluster.mkube("down")
    journal, config = cluster.folder / "store.db", cluster.folder / "cluster.json"

    for path, spoil, cause in (
        (journal, lambda whole: whole[:5000], f"{journal} is damaged"),
        (config, lambda whole: whole[:20], f"{config} is damaged"),
        (config, lambda whole: whole.replace(b'"format": 1', b'"format": 2'), "has format 2"),
    ):
        sound = path.read_bytes()
        path.write_bytes(spoil(sound))
        assert cause in cluster.mkube("up", check=False).stderr
        assert path.read_bytes() == spoil(sound)
        path.write_bytes(sound)
    journal.rename(aside := cluster.home / "aside")
    assert "is missing; restore a snapshot" in cluster.mkube("up", check=False).stderr
    aside.rename(journal)
    assert "is up" in cluster.mkube("up")


def test_no_file_of_a_cluster_can_be_reached_by_other_users_and_no_key_is_logged(cluster):
    assert run("find", cluster.home / "clusters", cluster.folder, "-maxdepth", "0", "-perm", "/077") == ""
    assert (
        run("find", cluster.folder / "pki", cluster.kubeconfig, *cluster.folder.glob("[as]*.*"), "-perm", "/077") == ""
    )
    assert "PRIVATE KEY" not in cluster.log and "eyJ" not in cluster.log
