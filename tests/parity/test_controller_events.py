"""Events by which people and programs follow the controllers."""

from tests.support.waiting import until


def test_a_new_node_is_announced(kubectl):
    name = kubectl.namespace
    kubectl.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": {"unschedulable": True}})
    about = f"--field-selector=reason=RegisteredNode,involvedObject.name={name}"
    try:
        (event,) = until(lambda: kubectl.get("events", "--all-namespaces", about)["items"])
    finally:
        kubectl("delete", "node", name)

    assert event["message"] == f"Node {name} event: Registered Node {name} in Controller"
    assert event["source"] == {"component": "node-controller"}


def test_a_budgets_events_come_from_the_controller_manager(kubectl):
    kubectl("create", "poddisruptionbudget", "lonely", "--selector=app=none", "--min-available=1")

    (event,) = until(lambda: kubectl.get("events", "--field-selector=reason=NoPods")["items"])

    assert event["source"] == {"component": "controllermanager"}
