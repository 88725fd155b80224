"""A Namespace's own fields, and what its deletion takes with it."""

from dataclasses import replace

import pytest

from tests.support.conformance import conformance
from tests.support.operations import holds, labelled, operations
from tests.support.pods import pod
from tests.support.rest import named, names
from tests.support.waiting import until


@pytest.fixture
def namespaces(rest):
    with operations(rest, "v1", "namespaces") as steps:
        yield steps


@pytest.fixture
def name(namespaces):
    return namespaces.create({})["metadata"]["name"]


@pytest.fixture
def inside(rest, name):
    inside = replace(rest, namespace=name)
    until(lambda: inside.get("serviceaccounts/default"))
    return inside


def run_pod(inside, **metadata):
    inside.post("pods", pod("a", metadata=metadata))
    until(lambda: inside.get("pods/a")["status"]["phase"] == "Running")


@conformance("Namespace patching")
@conformance("Namespace, apply update to a namespace")
def test_a_namespace_is_labelled_by_a_patch_and_by_an_update(namespaces, name):
    namespaces.patch(name, labelled(patched="yes"), how="strategic")
    namespaces.update(name, labelled(updated="yes"))

    assert holds(namespaces.get(name), labelled(patched="yes", updated="yes"))


@conformance("Namespace, apply changes to a namespace status")
def test_conditions_are_written_to_a_namespaces_status(namespaces, name):
    patched, updated = ({"type": type_, "status": "True", "reason": "Test", "message": "Hi"} for type_ in ("A", "B"))
    assert namespaces.get(name, "status")["status"] == {"phase": "Active"}

    namespaces.exercise_status(name, {"conditions": [patched]}, {"conditions": [patched, updated]})

    assert holds(namespaces.get(name)["status"], {"phase": "Active", "conditions": [patched, updated]})


@conformance("Namespace, apply finalizer to a namespace")
def test_finalizers_are_added_and_removed_through_their_subresource(rest, namespaces, name):
    for finalizers in (["kubernetes", "example.com/wait"], ["kubernetes"]):
        spec = {"finalizers": finalizers}

        reply = rest.put(namespaces.path(name, "finalize"), namespaces.get(name) | {"spec": spec})

        assert reply["spec"] == namespaces.get(name)["spec"] == spec


@conformance("namespace-deletion-removes-pods")
@conformance("namespace-deletion-removes-services")
def test_a_namespace_made_again_has_none_of_the_old_pods_and_services(namespaces, name, inside):
    run_pod(inside)
    inside.post("services", named("a", spec={"selector": {"app": "a"}, "ports": [{"port": 80}]}))

    namespaces.delete(name)
    namespaces.create(named(name))

    assert names(inside.get("pods")) == names(inside.get("services")) == []


@conformance("Ordered Namespace Deletion")
def test_nothing_else_is_deleted_while_a_pod_remains(rest, namespaces, name, inside):
    run_pod(inside, finalizers=["example.com/wait"])
    inside.post("configmaps", named("a"))

    rest.delete(namespaces.path(name))
    try:
        reported = {"conditions": [{"type": "NamespaceDeletionContentFailure"}]}
        until(lambda: holds(namespaces.get(name)["status"], reported))

        assert "deletionTimestamp" in inside.get("pods/a")["metadata"]
        assert "deletionTimestamp" not in inside.get("configmaps/a")["metadata"]
    finally:
        inside.patch("pods/a", {"metadata": {"finalizers": None}})
    until(lambda: rest.get(namespaces.path(name), 404))
