"""The walk-throughs of examples/scheduling, on a cluster whose nodes may be labelled, tainted and drained."""

import pytest

from minikube.api.meta import condition_of, is_deleting
from minikube.api.pods import is_ready
from tests.support.clusters import EXAMPLES, fresh_namespace
from tests.support.waiting import until

NODES = ["node-1", "node-2", "node-3"]


@pytest.fixture(scope="module")
def admin(new_module_cluster):
    return new_module_cluster("--nodes", "3").kubectl


@pytest.fixture
def kubectl(admin):
    yield from fresh_namespace(admin)
    admin("label", "nodes", "--all", "disktype-", "env-")
    for name in NODES:
        admin("patch", "node", name, "--type=merge", "-p", '{"spec": {"taints": null, "unschedulable": null}}')


def apply(kubectl, example):
    kubectl("apply", "-f", EXAMPLES / "scheduling" / f"{example}.yaml")


def nodes_of(kubectl, app, count):
    """Once that many of the app's pods are Ready."""

    def check():
        ready = [
            pod for pod in kubectl.get("pods", "-l", f"app={app}")["items"] if is_ready(pod) and not is_deleting(pod)
        ]
        assert len(ready) == count
        return sorted(pod["spec"]["nodeName"] for pod in ready)

    return until(check)


def wait_until_refused(kubectl, app, words):
    def check():
        pod = kubectl.get("pods", "-l", f"app={app}")["items"][0]
        assert words in (condition_of(pod, "PodScheduled") or {}).get("message", "")

    until(check)


def test_a_node_selector_waits_for_its_label(kubectl):
    apply(kubectl, "node-selector")
    wait_until_refused(
        kubectl, "on-ssd", "0/3 nodes are available: 3 node(s) didn't match Pod's node affinity/selector."
    )

    kubectl("label", "node", "node-2", "disktype=ssd")

    assert nodes_of(kubectl, "on-ssd", 3) == ["node-2"] * 3


def test_a_node_name_overrides_a_cordon(kubectl):
    kubectl("cordon", "node-1")

    apply(kubectl, "node-name")

    assert nodes_of(kubectl, "pinned", 2) == ["node-1"] * 2


def test_node_affinity_takes_the_preferred_of_the_allowed(kubectl):
    kubectl("label", "node", "node-1", "env=test", "disktype=ssd")
    kubectl("label", "node", "node-3", "disktype=ssd")

    apply(kubectl, "node-affinity")

    assert nodes_of(kubectl, "choosy", 1) == ["node-3"]


def test_pod_affinity_gathers_and_anti_affinity_scatters(kubectl):
    apply(kubectl, "pod-affinity")

    assert nodes_of(kubectl, "together", 3) == nodes_of(kubectl, "companion", 1) * 3
    assert nodes_of(kubectl, "apart", 3) == NODES


def test_no_schedule_keeps_out_and_no_execute_evicts(kubectl):
    kubectl("taint", "node", "node-1", "repair=disk:NoSchedule")
    assert "repair=disk:NoSchedule" in kubectl("describe", "node", "node-1")
    apply(kubectl, "tolerations")
    wait_until_refused(kubectl, "intolerant", "1 node(s) had untolerated taint(s)")
    until(lambda: "node-1: node(s) had untolerated taint {repair: disk}" in kubectl("events", "--types=Normal"))
    kubectl("wait", "--for=condition=Ready", "pod/brief", "pod/any-repair", "pod/anything")

    kubectl("taint", "node", "node-1", "repair=disk:NoSchedule-")
    assert nodes_of(kubectl, "intolerant", 1) == ["node-1"]

    kubectl("taint", "node", "node-1", "repair=disk:NoExecute")
    until(lambda: kubectl("get", "pods", "-o", "name").split() == ["pod/any-repair", "pod/anything"])
    evictions = kubectl.get("events", "--field-selector=reason=TaintManagerEviction")["items"]
    when = {event["involvedObject"]["name"]: event["firstTimestamp"] for event in evictions}
    assert when["intolerant"] < when["brief"]


def test_a_drain_moves_pods_away_and_stops_at_the_budget(kubectl):
    drain = "drain", "--ignore-daemonsets", "--pod-selector=app=guarded"
    apply(kubectl, "drain")
    assert nodes_of(kubectl, "guarded", 3) == NODES

    kubectl(*drain, "node-1")
    assert "Ready,SchedulingDisabled" in kubectl("get", "node", "node-1")
    assert "node-1" not in nodes_of(kubectl, "guarded", 3)

    kubectl("patch", "pdb", "guarded", "-p", '{"spec": {"minAvailable": 3}}')
    kubectl("wait", "--for=jsonpath={.status.disruptionsAllowed}=0", "pdb/guarded")
    refused = kubectl(*drain, "node-2", "--timeout=1s", check=False)
    assert "Cannot evict pod as it would violate the pod's disruption budget" in refused.stderr

    kubectl("uncordon", "node-1", "node-2")
    kubectl("scale", "deployment/guarded", "--replicas=4")
    assert "node-1" in nodes_of(kubectl, "guarded", 4)
