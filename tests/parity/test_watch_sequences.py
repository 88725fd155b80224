"""Every event that a watch shows for each way to create, change and delete an object."""

import itertools
from contextlib import contextmanager

import pytest

from tests.support.rest import named

HOLD = "example.com/hold"
NUMBERS = itertools.count()
# No scheduler takes it, so nothing but the test writes to it.
POD_SPEC = {"schedulerName": "nobody", "containers": [{"name": "main", "image": "busybox"}]}
RBAC = "rbac.authorization.k8s.io/v1"
# Kinds that no controller writes to.
KINDS = {
    "configmaps": {"apiVersion": "v1", "kind": "ConfigMap"},
    "secrets": {"apiVersion": "v1", "kind": "Secret"},
    "serviceaccounts": {"apiVersion": "v1", "kind": "ServiceAccount"},
    "limitranges": {"apiVersion": "v1", "kind": "LimitRange"},
    "services": {"apiVersion": "v1", "kind": "Service", "spec": {"ports": [{"port": 80}]}},
    "pods": {"apiVersion": "v1", "kind": "Pod", "spec": POD_SPEC},
    "podtemplates": {"apiVersion": "v1", "kind": "PodTemplate", "template": {"spec": POD_SPEC}},
    "coordination.k8s.io/v1:leases": {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"},
    f"{RBAC}:roles": {"apiVersion": RBAC, "kind": "Role"},
    "apps/v1:controllerrevisions": {"apiVersion": "apps/v1", "kind": "ControllerRevision", "data": {}, "revision": 1},
    "networking.k8s.io/v1:networkpolicies": {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy"},
}


def new_object(plural, **metadata):
    name = f"watched-{next(NUMBERS)}"
    return f"{plural}/{name}", {**KINDS[plural], "metadata": {"name": name, **metadata}}


@contextmanager
def events_until_deleted(rest, path):
    """A list that is filled, after the block, with the type and the metadata of each event."""
    plural, _, name = path.rpartition("/")
    since, seen = rest.get(plural, limit=1)["metadata"]["resourceVersion"], []
    yield seen
    with rest.watch(plural, resourceVersion=since, fieldSelector=f"metadata.name={name}") as events:
        for event in events:
            seen.append((event["type"], event["object"]["metadata"]))
            if event["type"] == "DELETED":
                break
    revisions = [int(metadata["resourceVersion"]) for _, metadata in seen]
    assert revisions == sorted(set(revisions))


def showing(field, seen):
    return [(type_, metadata.get(field)) for type_, metadata in seen]


@pytest.mark.parametrize("plural", KINDS)
def test_each_write_that_changes_something_is_one_event(rest, plural):
    path, obj = new_object(plural, labels={"step": "create"})

    def step(name):
        return {"metadata": {"labels": {"step": name}}}

    with events_until_deleted(rest, path) as seen:
        rest.post(plural, obj, dryRun="All")
        created = rest.post(plural, obj)
        rest.put(path, created)
        rest.put(path, {**created, "metadata": {**created["metadata"], **step("update")["metadata"]}})
        rest.patch(path, step("dry"), dryRun="All")
        for how in ("merge", "merge", "strategic", "strategic"):
            rest.patch(path, step(how), how)
        rest.patch(path, [{"op": "replace", "path": "/metadata/labels/step", "value": "json"}], "json")
        obj["metadata"]["labels"]["step"] = "apply"
        rest.patch(path, obj, "apply", fieldManager="test", force="true")
        rest.delete(path, dryRun="All")
        rest.delete(path)

    changes = ["update", "merge", "strategic", "json", "apply", *(["apply"] if plural == "pods" else [])]
    assert [(type_, labels["step"]) for type_, labels in showing("labels", seen)] == [
        ("ADDED", "create"),
        *(("MODIFIED", change) for change in changes),
        ("DELETED", "apply"),
    ]
    assert ("deletionTimestamp" in seen[-1][1]) == (plural == "pods")


# The pod garbage collector writes to an unscheduled pod that is terminating, at a time of its own choosing.
@pytest.mark.parametrize("plural", [plural for plural in KINDS if plural != "pods"])
def test_after_the_last_finalizer_deleted_carries_what_was_stored(rest, plural):
    path, obj = new_object(plural, finalizers=[HOLD])

    with events_until_deleted(rest, path) as seen:
        rest.patch(path, obj, "apply", 201, fieldManager="test")
        rest.delete(path)
        rest.delete(path)
        reply = rest.patch(path, {"metadata": {"finalizers": None, "labels": {"never": "stored"}}})["metadata"]

    assert showing("finalizers", seen) == [("ADDED", [HOLD]), ("MODIFIED", [HOLD]), ("DELETED", [HOLD])]
    assert "labels" not in seen[-1][1]
    assert (reply.get("finalizers"), reply["labels"]) == (None, {"never": "stored"})


@pytest.mark.parametrize(("policy", "finalizer"), [("Orphan", "orphan"), ("Foreground", "foregroundDeletion")])
def test_the_garbage_collector_s_finalizer_is_still_on_the_deleted_object(rest, policy, finalizer):
    path, obj = new_object("configmaps")

    with events_until_deleted(rest, path) as seen:
        rest.post("configmaps", obj)
        rest.send("DELETE", path, {"propagationPolicy": policy}).raise_for_status()

    assert showing("finalizers", seen) == [("ADDED", None), ("MODIFIED", [finalizer]), ("DELETED", [finalizer])]


@pytest.mark.parametrize("way", ["delete", "collection", "eviction"])
def test_an_unscheduled_pod_is_marked_before_it_goes(rest, way):
    path, pod = new_object("pods")
    name = pod["metadata"]["name"]

    with events_until_deleted(rest, path) as seen:
        rest.post("pods", pod)
        if way == "delete":
            rest.delete(path)
        elif way == "collection":
            rest.delete("pods", fieldSelector=f"metadata.name={name}")
        else:
            rest.post(f"{path}/eviction", named(name, apiVersion="policy/v1", kind="Eviction"))

    condition = [("MODIFIED", None)] if way == "eviction" else []
    expected = [("ADDED", None), *condition, ("MODIFIED", 0), ("DELETED", 0)]
    assert showing("deletionGracePeriodSeconds", seen) == expected


@pytest.mark.parametrize("graces", [[0], [30, 0], [30, 10, 0]], ids=str)
def test_each_shorter_grace_period_is_an_event_before_the_pod_goes(rest, graces):
    path, pod = new_object("pods")

    with events_until_deleted(rest, path) as seen:
        rest.post("pods", {**pod, "spec": {**POD_SPEC, "nodeName": "absent"}})
        for grace in graces:
            rest.delete(path, gracePeriodSeconds=grace)

    expected = [("ADDED", None), *(("MODIFIED", grace) for grace in graces), ("DELETED", 0)]
    assert showing("deletionGracePeriodSeconds", seen) == expected
