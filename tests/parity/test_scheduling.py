"""What the scheduler says and does, on any number of nodes and without changing one."""

import pytest

from minikube.api.meta import condition_of
from tests.support.placement import REQUIRED, pod, term
from tests.support.waiting import until

NOT_HELPFUL = "Preemption is not helpful for scheduling."
NO_VICTIMS = "No preemption victims found for incoming pod."
SPREAD = [{**term("web", "no-such-label"), "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]


def create(kubectl, name, labels=None, **spec):
    kubectl.apply(pod(name, labels, namespace=kubectl.namespace, terminationGracePeriodSeconds=1, **spec))


def refusal(kubectl, name):
    condition = until(lambda: condition_of(kubectl.get("pod", name), "PodScheduled") or False)
    assert (condition["status"], condition["reason"]) == ("False", "Unschedulable")
    return condition["message"]


def node_of(kubectl, name):
    return until(lambda: kubectl.get("pod", name)["spec"]["nodeName"])


@pytest.fixture(scope="module")
def nodes(admin):
    return [node["metadata"]["name"] for node in admin.get("nodes")["items"]]


@pytest.mark.parametrize(
    ("name", "spec", "reason"),
    [
        ("selector", {"nodeSelector": {"no-such": "label"}}, "node(s) didn't match Pod's node affinity/selector"),
        ("huge", {"cpu": "9999"}, "Insufficient cpu"),
        ("lonely", {"affinity": {"podAffinity": {REQUIRED: [term("db")]}}}, "node(s) didn't match pod affinity rules"),
        (
            "spread",
            {"topologySpreadConstraints": SPREAD},
            "node(s) didn't match pod topology spread constraints (missing required label)",
        ),
    ],
)
def test_a_pod_that_fits_nowhere_says_why(module_kubectl, nodes, name, spec, reason):
    create(module_kubectl, name, **spec)

    message, count = refusal(module_kubectl, name), len(nodes)

    assert message.startswith(f"0/{count} nodes are available: {count} {reason}. ")
    assert message.endswith(f"preemption: 0/{count} nodes are available: {count} {NOT_HELPFUL}")


def test_anti_affinity_holds_a_pod_back_until_a_higher_priority_preempts(kubectl, nodes):
    rules = {
        "affinity": {"podAntiAffinity": {REQUIRED: [term("solo")]}},
        "nodeSelector": {"kubernetes.io/hostname": nodes[0]},
    }
    create(kubectl, "first", {"app": "solo"}, **rules)
    assert node_of(kubectl, "first") == nodes[0]

    create(kubectl, "equal", {"app": "solo"}, **rules)
    message = refusal(kubectl, "equal")
    assert "1 node(s) didn't match pod anti-affinity rules" in message
    assert f"1 {NO_VICTIMS.removesuffix('.')}" in message

    priority = kubectl.namespace
    kubectl("create", "priorityclass", priority, "--value=100")
    try:
        create(kubectl, "higher", {"app": "solo"}, priorityClassName=priority, **rules)
        assert node_of(kubectl, "higher") == nodes[0]
    finally:
        kubectl("delete", "priorityclass", priority)
    until(lambda: kubectl("get", "pods", "-o", "name").split() == ["pod/equal", "pod/higher"])
    [preempted] = kubectl.get("events", "--field-selector=reason=Preempted")["items"]
    assert preempted["involvedObject"]["name"] == "first"
