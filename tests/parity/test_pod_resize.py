"""A pod's CPU and memory are changed in place, through the subresource `resize`."""

import pytest

from tests.support.pods import IDLE, Given, Pods, conditions, container, mount, pod, resized, sized, thing
from tests.support.waiting import until

given = Given()
LIMITS = """
    cd /sys/fs/cgroup
    if [ -e memory.max ]; then cut -d' ' -f1 cpu.max memory.max; else cat cpu/*quota_us memory/memory.limit_in_bytes; fi
"""
RESTART_FOR_MEMORY = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]


@pytest.fixture(scope="module")
def pods(module_kubectl):
    return given.start(module_kubectl)


def limits(pods, name, called="main"):
    quota, memory = pods.sh(name, LIMITS, called=called).split()
    return f"{int(quota) // 100}m", f"{int(memory) >> 20}Mi"


def condition(pods, name, type_, reason):
    return conditions(pods.status(name, lambda status: conditions(status)[type_]["reason"] == reason))[type_]


@given(pod("grows", container(resources=sized("100m", "32Mi"))))
def test_limits_go_up_and_down_without_a_restart(pods):
    pods.ready("grows")

    for size in (("200m", "64Mi"), ("50m", "24Mi")):
        status = resized(pods, "grows", sized(*size))

        assert limits(pods, "grows") == size
        assert (status["allocatedResources"], status["restartCount"]) == (sized(*size)["requests"], 0)
    summary = '{"containers":[{"name":"main","resources":{"limits":{"cpu":"50m","memory":"24Mi"},"requests":'
    assert pods.event("grows", "ResizeCompleted", f"Pod resize completed: {summary}")


@given(pod("restarts", container(resources=sized("100m", "32Mi"), resizePolicy=RESTART_FOR_MEMORY)))
def test_only_the_resource_whose_policy_says_so_restarts_the_container(pods):
    pods.ready("restarts")

    assert resized(pods, "restarts", sized("150m", "32Mi"))["restartCount"] == 0
    assert resized(pods, "restarts", sized("150m", "48Mi"))["restartCount"] == 1
    assert limits(pods, "restarts") == ("150m", "48Mi")
    assert pods.event("restarts", "Killing", "Container main resize requires restart")


SIDECAR = container(name="side", restartPolicy="Always", resources=sized("50m", "32Mi"))
LIMIT_FILE = {"path": "limit", "resourceFieldRef": {"containerName": "side", "resource": "limits.memory"}}


@given(
    pod(
        "sidecar",
        container(resources=sized("50m", "32Mi"), volumeMounts=[mount("own")]),
        initContainers=[SIDECAR],
        volumes=[{"name": "own", "downwardAPI": {"items": [LIMIT_FILE]}}],
    )
)
def test_a_sidecar_is_resized_and_the_downward_api_follows(pods):
    pods.ready("sidecar")

    resized(pods, "sidecar", sized("100m", "96Mi"), called="side", among="initContainers")

    assert limits(pods, "sidecar", "side") == ("100m", "96Mi")
    assert limits(pods, "sidecar") == ("50m", "32Mi")
    until(lambda: pods.sh("sidecar", "cat /own/limit") == str(96 << 20), within=120)


@given(pod("huge", container(resources=sized("50m", "32Mi"))))
def test_more_than_the_node_has_is_infeasible_until_it_is_taken_back(pods):
    pods.ready("huge")

    pods.resize("huge", sized("5000", "32Mi"))

    pending = condition(pods, "huge", "PodResizePending", "Infeasible")
    assert pending["message"].startswith("Node didn't have enough capacity: cpu, requested: 5000000, capacity: ")
    assert (pending["status"], pending["observedGeneration"]) == ("True", 2)
    assert pods.container("huge")["allocatedResources"]["cpu"] == "50m"
    resized(pods, "huge", sized("50m", "32Mi"))


@given(pod("waits", container(resources={"requests": {"cpu": "10m"}})))
def test_more_than_is_free_is_deferred(pods):
    pods.ready("waits")
    node = pods.kubectl.get("pod", "waits")["spec"]["nodeName"]
    pods.kubectl.apply(pod("neighbour", container(resources={"requests": {"cpu": "10m"}}), nodeName=node))
    pods.ready("neighbour")

    pods.resize("waits", {"requests": {"cpu": pods.kubectl.get("node", node)["status"]["allocatable"]["cpu"]}})

    try:
        pending = condition(pods, "waits", "PodResizePending", "Deferred")
        assert pending["message"].startswith("Node didn't have enough resource: cpu, requested: ")
        assert pods.container("waits")["resources"] == {"requests": {"cpu": "10m"}}
    finally:
        pods.kubectl("delete", "pod", "waits")  # The scheduler counts the node as full meanwhile.


@given(
    pod("full", container(f"head -c 30m /dev/zero > /dev/shm/x; touch /done; {IDLE}", resources=sized("200m", "64Mi")))
)
def test_a_memory_limit_beneath_what_is_in_use_waits_until_that_is_freed(pods):
    pods.ready("full")
    until(lambda: pods.sh("full", "ls /done"))

    pods.resize("full", sized("200m", "20Mi"))

    message = condition(pods, "full", "PodResizeInProgress", "Error")["message"]
    assert message.startswith("cannot decrease memory limits: [attempting to set pod memory limit (20971520) below")
    assert 'attempting to set container "main" memory limit (20971520) below current usage (' in message
    assert pods.container("full")["allocatedResources"]["memory"] == "20Mi"
    assert limits(pods, "full") == ("200m", "64Mi")
    pods.sh("full", "rm /dev/shm/x")
    assert resized(pods, "full", sized("200m", "20Mi"))["restartCount"] == 0


@given(pod("pod-level", container(resources={"requests": {"cpu": "10m"}}), resources={"requests": {"cpu": "20m"}}))
def test_a_pod_with_resources_of_its_own_cannot_be_resized(pods):
    refused = pods.resize("pod-level", {"requests": {"cpu": "15m"}}, check=False)

    assert "[]: Forbidden: pods with pod-level resources cannot be resized" in refused.stderr


def test_a_quota_charges_a_resize_and_gets_back_what_is_infeasible(kubectl):
    def used():
        return kubectl.get("quota", "cpu")["status"]["used"]["requests.cpu"]

    pods = Pods(kubectl)
    kubectl.apply(thing("ResourceQuota", "cpu", spec={"hard": {"requests.cpu": "6000"}}))
    until(used)
    kubectl.apply(pod("counted", container(resources={"requests": {"cpu": "10m"}})))
    pods.ready("counted")

    assert "exceeded quota" in pods.resize("counted", {"requests": {"cpu": "7000"}}, check=False).stderr
    resized(pods, "counted", {"requests": {"cpu": "30m"}})
    until(lambda: used() == "30m")
    pods.resize("counted", {"requests": {"cpu": "5000"}})
    condition(pods, "counted", "PodResizePending", "Infeasible")
    kubectl("patch", "quota", "cpu", "-p", '{"spec": {"hard": {"pods": "9"}}}')  # Kubernetes recounts only then.
    until(lambda: used() == "30m")
