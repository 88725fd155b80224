"""What follows when nodes are tainted, labelled, added and deleted. These do not use the shared cluster."""

from contextlib import contextmanager

import pytest

from minikube.api import clock
from minikube.api.meta import condition_of, is_deleting
from tests.support.apps_api import cluster_to_disturb, idle, node_labelled, node_names, replicated
from tests.support.conformance import conformance, slow
from tests.support.operations import labelled, operations
from tests.support.pods import pod
from tests.support.waiting import until
from tests.support.workloads import version_of

TAINT = {"key": "example.com/evict", "value": "yes", "effect": "NoExecute"}
admin = pytest.fixture(cluster_to_disturb, scope="module", name="admin")


@pytest.fixture(scope="module")
def node(rest):
    return node_names(rest)[-1]


@contextmanager
def tainted(rest, node):
    rest.patch(f"/api/v1/nodes/{node}", {"spec": {"taints": [TAINT]}})
    try:
        yield
    finally:
        rest.patch(f"/api/v1/nodes/{node}", {"spec": {"taints": None}})


def tolerating(name, node, seconds):
    return pod(name, nodeName=node, tolerations=[TAINT | {"tolerationSeconds": seconds}])


def deleted_at(pod):
    return clock.parse(pod["metadata"]["deletionTimestamp"]) - pod["metadata"]["deletionGracePeriodSeconds"]


@conformance("Pod Eviction, Toleration limits")
def test_each_pod_is_evicted_when_its_own_toleration_ends(apps, node):
    limits = {"brief": 1, "longer": 3, "patient": 3600}
    for name, seconds in limits.items():
        apps.create(tolerating(name, node, seconds))
    apps.ready(3)

    start = int(clock.now())
    with apps.history() as up_to, tainted(apps.rest, node):
        states = up_to(lambda pods: list(pods) == ["patient"])

    for name in ("brief", "longer"):
        evicted = next(pods[name] for pods in states if is_deleting(pods[name]))
        assert deleted_at(evicted) >= start + limits[name]
        assert condition_of(evicted, "DisruptionTarget")["reason"] == "DeletionByTaintManager"
    assert list(apps.ready(1)) == ["patient"]


@slow
@conformance("Taint, Pod Eviction on taint removal")
def test_removing_the_taint_in_time_cancels_the_eviction(apps, node):
    apps.create(tolerating("spared", node, seconds := 15))
    apps.create(pod("intolerant", nodeName=node))
    apps.ready(2)

    with tainted(apps.rest, node):
        apps.events("intolerant", "TaintManagerEviction")
        due = clock.now() + seconds

    assert apps.events("spared", "TaintManagerEviction") == [f"Cancelling deletion of Pod {apps.rest.namespace}/spared"]
    until(lambda: clock.now() > due + 3)
    assert list(apps.ready(1)) == ["spared"]


@conformance("DaemonSet-NodeSelection")
def test_a_daemon_pod_follows_its_nodes_label(apps, node):
    web = apps.create(replicated("DaemonSet", template=idle(nodeSelector={"colour": "blue"})))
    apps.reports(web, desiredNumberScheduled=0)
    assert not apps.pods()

    with node_labelled(apps.rest, node, colour="blue"):
        assert [each["spec"]["nodeName"] for each in apps.ready(1).values()] == [node]

        apps.rest.patch(f"/api/v1/nodes/{node}", labelled(colour="green"))
        apps.ready(0)
        apps.reports(web, desiredNumberScheduled=0, currentNumberScheduled=0, numberMisscheduled=0)

        apps.change(web, template=idle("2", nodeSelector={"colour": "green"}))
        apps.ready(1, lambda each: (each["spec"]["nodeName"], version_of(each)) == (node, "2"))
        apps.reports(web, desiredNumberScheduled=1, numberReady=1, updatedNumberScheduled=1)


@conformance("Node, resource lifecycle")
def test_a_node_without_a_kubelet_takes_every_verb(rest):
    ready = {"type": "Ready", "status": "True", "reason": "Test", "message": "It has no kubelet"}
    body = {"spec": {"unschedulable": True}, "status": {"phase": "Running", "conditions": [ready]}}
    with operations(rest, "v1", "nodes") as nodes:
        nodes.exercise(body, body, how="strategic")
