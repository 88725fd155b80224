"""Each node's own folders, and mounts that stay within the cluster."""

import os
from pathlib import Path

from tests.support.clusters import EXAMPLES
from tests.support.pods import IDLE, Pods, container, job, mount, pod
from tests.support.waiting import until

NODES = ("node-1", "node-2", "node-3")
PRIVILEGED = {"privileged": True}


def test_a_daemon_set_that_tails_the_logs_sees_its_own_nodes_lines_and_no_others(kubectl):
    def line(node):
        return f"from-{node}-in-{kubectl.namespace}"

    kubectl.apply(*(pod(node, container(f"echo {line(node)}; {IDLE}"), nodeName=node) for node in NODES))
    kubectl("apply", "-f", EXAMPLES / "nodes" / "log-collector.yaml")
    kubectl("rollout", "status", "daemonset/log-collector")

    collectors = {each["spec"]["nodeName"]: each for each in kubectl.get("pods", "-l", "app=log-collector")["items"]}

    assert collectors.keys() == set(NODES)
    for node, collector in collectors.items():
        name = collector["metadata"]["name"]
        until(lambda name=name, node=node: line(node) in kubectl("logs", name))
        assert [other for other in NODES if line(other) in kubectl("logs", name)] == [node]


def test_a_host_path_reaches_the_nodes_folders_and_elsewhere_the_machine(cluster, kubectl, tmp_path):
    name = kubectl.namespace
    paths = [f"/var/log/{name}", f"/var/lib//kubelet/{name}/", f"/etc/kubernetes/{name}", str(tmp_path)]
    volumes = [{"name": f"v{number}", "hostPath": {"path": path}} for number, path in enumerate(paths)]
    mounts = [mount(volume["name"]) for volume in volumes]
    script = "touch /v0/made /v1/made /v2/made /v3/made"

    kubectl.apply(job("writer", script, volumeMounts=mounts, spec={"volumes": volumes, "nodeName": "node-2"}))
    Pods(kubectl).output("writer")

    for path in paths[:3]:
        on_nodes = [Path(f"{cluster.folder}/nodes/{node}/root{path}/made").exists() for node in NODES]
        assert on_nodes == [False, True, False]
        assert not os.path.exists(path)
    assert (tmp_path / "made").exists()


def test_a_pods_mounts_never_reach_the_machine_and_their_data_outlives_its_empty_dir(kubectl, tmp_path):
    pods = Pods(kubectl)
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "precious").touch()
    (tmp_path / "point").mkdir()
    volumes = [{"name": "host", "hostPath": {"path": str(tmp_path)}}, {"name": "scratch", "emptyDir": {}}]
    mounts = [mount(volume["name"], mountPropagation="Bidirectional") for volume in volumes]
    kubectl.apply(pod("mounter", container(volumeMounts=mounts, securityContext=PRIVILEGED), volumes=volumes))
    pods.ready("mounter")

    pods.sh(
        "mounter", "mount --bind /host/data /host/point && mkdir /scratch/in && mount --bind /host/data /scratch/in"
    )

    assert list((tmp_path / "point").iterdir()) == []
    assert str(tmp_path) not in Path("/proc/self/mountinfo").read_text()
    pods.sh("mounter", "umount /host/point")
    kubectl("delete", "pod", "mounter")
    assert (tmp_path / "data" / "precious").exists()
