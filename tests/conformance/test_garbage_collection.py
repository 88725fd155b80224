"""What becomes of dependents under each propagation policy."""

import pytest

from tests.support.apps_api import idle
from tests.support.conformance import conformance
from tests.support.pods import pod
from tests.support.rest import named
from tests.support.waiting import until
from tests.support.workloads import workload

CONTROLLERS = "replicationcontrollers"


def members(rest, app, resource="pods"):
    """Their metadata by name."""
    return {
        each["metadata"]["name"]: each["metadata"] for each in rest.get(resource, labelSelector=f"app={app}")["items"]
    }


def replicate(rest, name, replicas):
    made = rest.post(CONTROLLERS, named(name, spec={"replicas": replicas, "template": idle(app=name)}))
    until(lambda: rest.get(f"{CONTROLLERS}/{name}")["status"]["replicas"] == replicas)
    return made


def deploy(rest, name):
    rest.post("apps/v1:deployments", workload("Deployment", name, replicas=2, template=idle(app=name)))
    until(lambda: len(members(rest, name)) == 2)


def delete(rest, path, policy):
    """Returns once it is gone."""
    reply = rest.delete(path, {"propagationPolicy": policy})
    until(lambda: rest.get(path, 404), within=120)
    return reply


def reference(owner, **fields):
    kind = {key: owner[key] for key in ("apiVersion", "kind")}
    return kind | {key: owner["metadata"][key] for key in ("name", "uid")} | fields


def owners(metadata):
    assert "deletionTimestamp" not in metadata
    return [each["name"] for each in metadata.get("ownerReferences", ())]


@pytest.fixture(autouse=True)
def _no_pods_left(rest):
    yield
    for resource in (CONTROLLERS, "apps/v1:replicasets", "pods"):
        rest.delete(resource)


@conformance("Garbage Collector, delete replication controller, propagation policy background")
def test_pods_follow_their_controller(rest):
    replicate(rest, "background", 2)

    assert delete(rest, f"{CONTROLLERS}/background", "Background")["kind"] == "Status"

    until(lambda: not members(rest, "background"))


@conformance("Garbage Collector, delete replication controller, propagation policy orphan")
def test_orphaned_pods_stay_with_no_owner(rest):
    replicate(rest, "orphan", 10)
    before = members(rest, "orphan")

    delete(rest, f"{CONTROLLERS}/orphan", "Orphan")

    assert {name: owners(each) for name, each in members(rest, "orphan").items()} == {name: [] for name in before}


@conformance("Garbage Collector, delete replication controller, after owned pods")
def test_a_controller_deleted_in_the_foreground_outlasts_its_pods(rest):
    replicate(rest, "foreground", 10)

    marked = delete(rest, f"{CONTROLLERS}/foreground", "Foreground")

    assert marked["metadata"]["finalizers"] == ["foregroundDeletion"]
    assert members(rest, "foreground") == {}


@conformance("Garbage Collector, multiple owners")
def test_pods_with_a_second_owner_survive_the_first(rest):
    replicate(rest, "leaving", 10)
    shared = {"metadata": {"ownerReferences": [reference(replicate(rest, "staying", 0))]}}
    half = list(members(rest, "leaving"))[:5]
    for name in half:
        rest.patch(f"pods/{name}", shared, "strategic")

    delete(rest, f"{CONTROLLERS}/leaving", "Foreground")

    assert {name: owners(each) for name, each in members(rest, "leaving").items()} == {
        name: ["staying"] for name in half
    }


@conformance("Garbage Collector, dependency cycle")
def test_a_circle_of_owners_is_collected(rest):
    circle = [rest.post("pods", pod(name, metadata={"labels": {"app": "circle"}})) for name in "abc"]
    for name, owner in zip("bca", circle, strict=True):
        blocking = reference(owner, controller=True, blockOwnerDeletion=True)
        rest.patch(f"pods/{name}", {"metadata": {"ownerReferences": [blocking]}}, "strategic")

    delete(rest, "pods/a", "Foreground")

    until(lambda: not members(rest, "circle"))


@conformance("Garbage Collector, delete deployment,  propagation policy background")
def test_replica_sets_and_pods_follow_their_deployment(rest):
    deploy(rest, "cascade")

    delete(rest, "apps/v1:deployments/cascade", "Background")

    until(lambda: members(rest, "cascade") == members(rest, "cascade", "apps/v1:replicasets") == {})


@conformance("Garbage Collector, delete deployment, propagation policy orphan")
def test_an_orphaned_replica_set_keeps_its_pods(rest):
    deploy(rest, "kept")

    delete(rest, "apps/v1:deployments/kept", "Orphan")

    ((name, replica_set),) = members(rest, "kept", "apps/v1:replicasets").items()
    assert owners(replica_set) == []
    assert list(map(owners, members(rest, "kept").values())) == [[name], [name]]
