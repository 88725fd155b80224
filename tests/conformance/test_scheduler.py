"""The scheduler's filters and preemption. These label and fill nodes, and so do not use the shared cluster."""

import pytest

from minikube.api.meta import condition_of, is_deleting
from minikube.api.pods import is_ready
from minikube.api.quantity import parse
from tests.support.apps_api import cluster_to_disturb, idle, node_labelled, node_names, replicated
from tests.support.conformance import conformance
from tests.support.operations import holds, operations, unique
from tests.support.pods import container, pod
from tests.support.waiting import until

SLOT = "example.com/slot"
admin = pytest.fixture(cluster_to_disturb, scope="module", name="admin")


@pytest.fixture(scope="module")
def nodes(rest):
    return node_names(rest)


def on(node):
    return {"nodeSelector": {"kubernetes.io/hostname": node}}


def asking(amounts):
    return {"resources": {"requests": amounts, "limits": amounts}}


def refusal(apps, name):
    message = apps.events(name, "FailedScheduling")[0]
    condition = until(lambda: condition_of(apps.pod(name), "PodScheduled") or False)
    assert (condition["status"], condition["reason"]) == ("False", "Unschedulable")
    assert "nodeName" not in apps.pod(name)["spec"]
    return message


def runs(apps, name):
    """Its node."""
    until(lambda: is_ready(apps.pod(name)))
    return apps.pod(name)["spec"]["nodeName"]


@conformance("Scheduler, node selector not matching")
@conformance("Scheduler, node selector matching")
def test_a_pod_goes_only_to_a_node_with_the_label_that_it_selects(apps, nodes):
    selector = {"nodeSelector": {"example.com/answer": "42"}}
    apps.create(pod("early", **selector))
    assert f"{len(nodes)} node(s) didn't match Pod's node affinity/selector" in refusal(apps, "early")

    with node_labelled(apps.rest, nodes[-1], **selector["nodeSelector"]):
        apps.create(pod("late", **selector))

        assert runs(apps, "late") == runs(apps, "early") == nodes[-1]


@conformance("Scheduler, resource limits")
def test_a_pod_that_asks_for_more_than_is_left_is_not_scheduled(apps, nodes):
    for node in nodes:
        most = {"cpu": f"{int(parse(apps.rest.get(f'/api/v1/nodes/{node}')['status']['allocatable']['cpu']) * 700)}m"}
        apps.create(pod(f"filler-{node}", container(**asking(most)), **on(node)))
    apps.ready(len(nodes))

    apps.create(pod("extra", container(**asking(most))))

    assert refusal(apps, "extra").startswith(f"0/{len(nodes)} nodes are available: {len(nodes)} Insufficient cpu.")


@conformance("Scheduling, HostPort and Protocol match, HostIPs different but one is default HostIP (0.0.0.0)")
def test_a_host_port_on_all_addresses_conflicts_with_the_same_port_on_one(apps, nodes):
    def listener(name, address):
        ports = [{"containerPort": 80, "hostPort": 21122, "hostIP": address}]
        return pod(name, container(ports=ports), **on(nodes[0]))

    apps.create(listener("everywhere", "0.0.0.0"))
    [first] = apps.ready(1).values()

    apps.create(listener("one-address", first["status"]["hostIP"]))

    assert "1 node(s) didn't have free ports for the requested pod ports" in refusal(apps, "one-address")


@pytest.fixture
def node(apps, rest, nodes):
    """One that has ten slots, which its kubelet knows nothing about."""

    def offer(amount):
        rest.patch(f"{path}/status", {"status": {"capacity": {SLOT: amount}}})
        until(lambda: rest.get(path)["status"]["allocatable"].get(SLOT) == amount)

    path = f"/api/v1/nodes/{nodes[0]}"
    try:
        offer("10")
        yield nodes[0]
    finally:
        for kind in ("apps/v1:replicasets", "pods"):  # Or they would take the next test's slots.
            apps.rest.delete(kind)
        apps.ready(0)
        offer(None)


@pytest.fixture
def priority(rest):
    """`priority(value)` is the part of a pod's spec that gives it that priority."""

    def of(value):
        spec = {"priorityClassName": classes.create({"value": value})["metadata"]["name"]}
        until(lambda: rest.post("pods", pod("trial", **spec), dryRun="All"))  # Admission reads classes from a cache.
        return spec

    with operations(rest, "scheduling.k8s.io/v1", "priorityclasses") as classes:
        yield of


@pytest.fixture
def filled(apps, node, priority):
    """The node's slots are shared by a pod of low priority and one of medium."""
    for name, value in (("low", 1), ("medium", 100)):
        apps.create(taking(4, name, **priority(value)))
    apps.ready(2)


def taking(slots, name, **spec):
    return pod(name, container(**asking({SLOT: str(slots)})), **spec)


@conformance("Scheduler, Basic Preemption")
def test_a_pod_of_higher_priority_preempts_the_lowest(apps, node, filled, priority):
    high = apps.create(taking(4, "high", **priority(1000)))

    assert runs(apps, "high") == node
    assert sorted(apps.ready(2)) == ["high", "medium"]
    assert apps.events("low", "Preempted") == [f"Preempted by pod {high['metadata']['uid']} on node {node}"]


@conformance("Scheduler, Preemption for critical pod")
def test_a_critical_pod_preempts_the_lowest(apps, rest, filled):
    critical = taking(4, name := unique("critical"), priorityClassName="system-cluster-critical")
    rest.post(system := "/api/v1/namespaces/kube-system/pods", critical)
    try:
        until(lambda: is_ready(rest.get(f"{system}/{name}")))

        assert list(apps.ready(1)) == ["medium"]
    finally:
        rest.delete(f"{system}/{name}", gracePeriodSeconds=0)


@conformance("Verify the DisruptionTarget condition is added to the preempted pod")
def test_a_preempted_pod_says_why_it_was_deleted(apps, node, priority):
    apps.create(taking(10, "victim", metadata={"finalizers": ["example.com/keep"]}, **priority(1)))
    try:
        apps.ready(1)
        apps.create(taking(10, "high", **priority(1000)))

        until(lambda: is_deleting(apps.pod("victim")))
        message = "default-scheduler: preempting to accommodate a higher priority pod"
        expected = {"status": "True", "reason": "PreemptionByScheduler", "message": message}
        assert holds(condition_of(apps.pod("victim"), "DisruptionTarget"), expected)
        assert runs(apps, "high") == node
        assert holds(condition_of(apps.pod("victim"), "DisruptionTarget"), expected)
    finally:
        apps.rest.patch("pods/victim", {"metadata": {"finalizers": None}})
    assert list(apps.ready(1)) == ["high"]


@conformance("Pod preemption verification")
def test_preemption_takes_each_victim_once_though_replica_sets_replace_them(apps, node, priority):
    def made(states, app):
        return len({name for pods in states for name in pods if name.startswith(app)})

    with apps.history() as up_to:
        sets = {}
        for app, slots, value in (("first", 2, 1), ("second", 3, 2), ("third", 4, 3)):
            template = idle(app=app, main=asking({SLOT: str(slots)}), **priority(value))
            sets[app] = apps.create(replicated("ReplicaSet", app, template=template))
        apps.ready(3)

        apps.create(taking(5, "top", **priority(4)))

        assert runs(apps, "top") == node
        for app, ready in (("first", 0), ("second", 0), ("third", 1)):
            apps.reports(sets[app], replicas=1, readyReplicas=ready)
        apps.create(pod("end", nodeSelector={"no": "where"}))
        states = up_to(lambda pods: "end" in pods)

    assert [made(states, app) for app in sets] == [2, 2, 1]


@conformance("Scheduler, Verify PriorityClass endpoints")
def test_only_a_priority_classes_description_can_change(rest):
    with operations(rest, "scheduling.k8s.io/v1", "priorityclasses") as classes:
        name = classes.create({"value": 7})["metadata"]["name"]
        for change in ({"value": 70}, {"preemptionPolicy": "Never"}):
            assert rest.patch(classes.path(name), change, "strategic", code=422)["reason"] == "Invalid"
            assert rest.put(classes.path(name), classes.get(name) | change, code=422)["reason"] == "Invalid"

        classes.patch(name, {"description": "Patched"}, how="strategic")
        classes.update(name, {"description": "Updated"})

        assert holds(classes.list(), {name: {"value": 7, "description": "Updated"}})
