"""A machine that runs short: a small disk, and a cgroup of the test's own that bounds memory and processes."""

import os
from dataclasses import replace

import pytest

from minikube.runtime import cgroups
from minikube.runtime.spec import Limits
from tests.support.clusters import MKUBE, empty_cluster
from tests.support.disks import small_disk
from tests.support.pods import IDLE, Pods, conditions, container, mount, pod, thing
from tests.support.waiting import until

MEBIBYTES, PIDS = 900, 400
SCRATCH = [{"name": "data", "emptyDir": {}}]


@pytest.fixture(scope="module")
def bounded():
    bounding = cgroups.current().only(cgroups.UNIFIED, "cpu", "cpuacct", "memory", "pids")  # A new cpuset is empty.
    cgroup = bounding.child(f"pressure-{os.urandom(4).hex()}")
    cgroup.create()
    try:
        cgroup.limit(Limits(cpu_request=1, memory=MEBIBYTES << 20, pids=PIDS))
        yield cgroup
    finally:
        cgroup.remove(timeout=5)


@pytest.fixture(scope="module")
def small(bounded):
    cluster = empty_cluster()
    enter = "".join(f"echo $$ > {folder}/cgroup.procs; " for folder in bounded.folders.values())
    try:
        with small_disk(cluster.home, "96m") as disk:
            try:
                replace(cluster, launcher=("sh", "-ec", f'{enter}exec "$@"', "sh", *MKUBE)).mkube("up", "--nodes", "2")
                cluster.load_images("busybox")
                cluster.kubectl.apply(thing("PriorityClass", "high", apiVersion="scheduling.k8s.io/v1", value=10))
                yield cluster, disk
                assert "Traceback" not in cluster.log
            finally:
                cluster.mkube("down", "--purge", "--now")
    finally:
        cluster.remove()


@pytest.fixture
def pods(small):
    kubectl = small[0].kubectl
    yield Pods(kubectl)
    kubectl("delete", "pods", "--all")


def wait_for_pressure(pods, type_, taint, truth):
    def everywhere():
        for node in pods.kubectl.get("nodes")["items"]:
            assert conditions(node["status"])[type_]["status"] == str(truth)
            assert any(each["key"] == f"node.kubernetes.io/{taint}" for each in node["spec"].get("taints", ())) == truth

    until(everywhere)


def evicted(pods, name):
    status = pods.phase(name, "Failed")
    disruption = conditions(status)["DisruptionTarget"]
    assert status["reason"] == "Evicted"
    assert (disruption["reason"], disruption["message"]) == ("TerminationByKubelet", status["message"])
    return status["message"]


def writer(name, script, node, **spec):
    return pod(
        name, container(f"{script}; {IDLE}", volumeMounts=[mount("data")]), volumes=SCRATCH, nodeName=node, **spec
    )


def test_a_disk_that_is_short_refuses_pods_and_evicts_only_the_one_that_filled_it(small, pods):
    cluster, disk = small
    pods.kubectl.apply(writer("keeper", "head -c 5m /dev/zero > /data/file", "node-1"))
    until(lambda: int(pods.sh("keeper", "wc -c < /data/file")) == 5 << 20)  # It is ready before it has written.
    room = os.statvfs(cluster.home)
    disk.filler.write_bytes(bytes(room.f_bavail * room.f_frsize - (1500 << 10)))

    wait_for_pressure(pods, "DiskPressure", "disk-pressure", True)
    pods.kubectl.apply(pod("late", nodeName="node-2"))
    assert pods.phase("late", "Failed")["message"] == "Pod was rejected: The node had condition: [DiskPressure]. "
    assert pods.event("node-2", "NodeHasDiskPressure")
    disk.free()
    room = os.statvfs(cluster.home)
    pods.kubectl.apply(
        writer("filler", f"head -c {room.f_bavail * room.f_frsize - 2**20} /dev/zero > /data/f", "node-2")
    )

    assert evicted(pods, "filler").startswith("The node was low on resource: ephemeral-storage. Threshold quantity: ")
    wait_for_pressure(pods, "DiskPressure", "disk-pressure", False)
    assert pods.sh("keeper", "wc -c < /data/file").strip() == str(5 << 20)


def holder(name, mebibytes, node, request="0", **spec):
    script = f"head -c {mebibytes}m /dev/zero > /data/file; touch /done; {IDLE}"
    main = container(script, volumeMounts=[mount("data")], resources={"requests": {"memory": request}})
    return pod(name, main, volumes=[{"name": "data", "emptyDir": {"medium": "Memory"}}], nodeName=node, **spec)


def test_a_memory_shortage_evicts_one_pod_of_the_machine_in_kubernetes_order(pods, bounded):
    pods.kubectl.apply(
        pod("tiny", nodeName="node-1"),
        holder("within", 110, "node-1", request="200Mi"),
        holder("over", 100, "node-2", request="10Mi"),
    )
    until(lambda: pods.sh("within", "ls /done") and pods.sh("over", "ls /done"))

    rest = MEBIBYTES - (bounded.memory_held() >> 20) - 50
    pods.kubectl.apply(holder("important", rest, "node-1", priorityClassName="high"))

    message = evicted(pods, "over")
    assert message.startswith("The node was low on resource: memory. Threshold quantity: 90Mi, available: ")
    assert message.endswith(", request is 10Mi, has larger consumption of memory. ")
    assert pods.event("node-2", "EvictionThresholdMet", "Attempting to reclaim memory")
    assert pods.event("node-1", "NodeHasInsufficientMemory")
    wait_for_pressure(pods, "MemoryPressure", "memory-pressure", False)
    assert {pods.status(name)["phase"] for name in ("tiny", "within", "important")} == {"Running"}


def test_a_pod_that_uses_up_the_process_ids_is_evicted(small, pods, bounded):
    count = PIDS - bounded.pids_in_use() - 25
    forks = container(f"for i in $(seq {count}); do sleep 300 & done; wait")

    pods.kubectl.apply(pod("quiet", nodeName="node-1"), pod("forks", forks, nodeName="node-2"))

    assert evicted(pods, "forks").startswith("The node was low on resource: pids. Threshold quantity: 40, available: ")
    assert "the machine" in small[0].mkube("why", "pod/forks", check=False).stdout
    assert pods.event("node-1", "NodeHasInsufficientPID")
    wait_for_pressure(pods, "PIDPressure", "pid-pressure", False)
    assert pods.status("quiet")["phase"] == "Running"
