"""The verbs and subresources of the workload kinds, while their controllers are at work."""

import pytest

from tests.support.apps_api import idle, node_names, path_of, replicated
from tests.support.conformance import conformance
from tests.support.operations import holds, labelled, merged, operations, unique
from tests.support.waiting import until
from tests.support.workloads import job, resource_of, version_of


def case(kind, *names):
    return pytest.param(kind, marks=[conformance(name) for name in names])


def operations_on(apps, obj):
    return operations(apps.rest, obj["apiVersion"], resource_of(obj).plural)


def size_of(apps, kind):
    """How many pods `replicated(kind)` has."""
    return len(node_names(apps.rest)) if kind == "DaemonSet" else 1


def new_round(apps, obj):
    """Has the controller write the status again, and returns that."""
    apps.change(obj, minReadySeconds=1)
    return apps.reports(obj)


@pytest.mark.parametrize(
    "kind",
    [
        case("Deployment", "Deployment, completes the lifecycle of a Deployment"),
        case(
            "ReplicaSet",
            "ReplicaSet, is created, Replaced and Patched",
            "ReplicaSet, list and delete a collection of ReplicaSets",
        ),
        case("StatefulSet", "StatefulSet, list, patch and delete a collection of StatefulSets"),
        case("DaemonSet", "DaemonSet, list and delete a collection of DaemonSets"),
        case("ReplicationController", "Replication Controller, lifecycle"),
    ],
)
def test_a_workload_is_made_patched_replaced_listed_and_deleted_with_its_pods(apps, kind):
    web, size = replicated(kind), size_of(apps, kind)
    ready = "numberReady" if kind == "DaemonSet" else "readyReplicas"
    with operations_on(apps, web) as steps, steps.watch() as expect:
        steps.create(web)
        expect("ADDED", "web")
        expect("MODIFIED", "web", {"status": {ready: size}})

        steps.patch("web", labelled(patched="yes") | {"spec": {"template": idle("2")}}, how="strategic")
        expect("MODIFIED", "web", labelled(patched="yes"))
        if kind != "DaemonSet":
            steps.update("web", {"spec": {"replicas": (size := 2)}})
        steps.update("web", labelled(updated="yes"))
        expect("MODIFIED", "web", labelled(updated="yes"))
        versions = ["1", "2"] if kind.startswith("Replica") else ["2"] * size
        until(lambda: sorted(map(version_of, apps.ready(size).values())) == versions)
        assert list(steps.list(everywhere=True)) == ["web"]

        apps.reports(web, **{ready: size})
        available = "numberAvailable" if kind == "DaemonSet" else "availableReplicas"
        wrong = apps.rest.patch(path_of(web, "status"), {"status": {ready: 0, available: 0}})
        assert not wrong["status"].get(ready)
        apps.reports(web, **{ready: size})
        assert steps.get("web", "status")["metadata"]["labels"]["updated"] == "yes"

        steps.delete_collection(propagationPolicy="Background")
        expect("DELETED", "web")
    apps.ready(0)


@pytest.mark.parametrize(
    "kind",
    [
        case("Deployment", "Deployment, completes the scaling of a Deployment subresource"),
        case("ReplicaSet", "ReplicaSet, completes the scaling of a ReplicaSet subresource"),
        case("StatefulSet", "StatefulSet resource Replica scaling"),
        case(
            "ReplicationController",
            "Replication Controller, get and update ReplicationController scale",
            "Replication Controller, lifecycle",
        ),
    ],
)
def test_the_scale_is_read_replaced_and_patched(apps, kind):
    web = apps.create(replicated(kind))
    apps.reports(web, readyReplicas=1)
    scale = apps.rest.get(path := path_of(web, "scale"))
    assert (scale["apiVersion"], scale["kind"]) == ("autoscaling/v1", "Scale")
    assert (scale["spec"], scale["status"]) == ({"replicas": 1}, {"replicas": 1, "selector": "app=web"})

    unconditional = merged(scale, {"metadata": {"resourceVersion": None}, "spec": {"replicas": 2}})
    assert apps.rest.put(path, unconditional)["spec"] == {"replicas": 2}
    assert apps.read(web)["spec"]["replicas"] == 2
    # As client-go writes a Scale that has only its replicas set.
    patch = {"metadata": {"creationTimestamp": None}, "spec": {"replicas": 3}, "status": {"replicas": 0}}
    assert apps.rest.patch(path, patch, "strategic")["spec"] == {"replicas": 3}

    assert apps.read(web)["spec"]["replicas"] == 3
    apps.reports(web, readyReplicas=3)
    assert apps.rest.get(path)["status"]["replicas"] == 3


@pytest.mark.parametrize(
    "kind",
    [
        case("Deployment", "Deployment, status sub-resource"),
        case("ReplicaSet", "ReplicaSet, status sub-resource"),
        case("StatefulSet", "StatefulSet, status sub-resource"),
        case("DaemonSet", "DaemonSet, status sub-resource"),
    ],
)
def test_a_condition_that_a_client_writes_is_left_by_the_controller(apps, kind):
    web, ready = replicated(kind), "numberAvailable" if kind == "DaemonSet" else "availableReplicas"
    updated = {"type": "Updated", "status": "True", "reason": "Test", "message": "By an update"}
    patched = {"type": "Patched", "status": "True"}
    with operations_on(apps, web) as steps, steps.watch() as expect:
        steps.create(web)
        before = apps.reports(web, **{ready: size_of(apps, kind)}).get("conditions", [])

        steps.update("web", {"status": {"conditions": [*before, updated]}}, "status")
        expect("MODIFIED", "web", {"status": {"conditions": [updated]}})
        assert holds(steps.get("web", "status")["status"], {"conditions": [updated]})
        steps.patch("web", {"status": {"conditions": [patched]}}, "status")
        expect("MODIFIED", "web", {"status": {"conditions": [patched]}})
        assert holds(steps.get("web", "status")["status"], {"conditions": [patched]})

        # Only a StatefulSet's controller starts each new status from nothing.
        assert holds(new_round(apps, web), {"conditions": [patched]}) == (kind != "StatefulSet")


@conformance("ControllerRevision, resource lifecycle")
def test_revisions_are_edited_and_deleted_under_their_daemon_set(apps):
    def numbers():
        return sorted(
            each["revision"] for each in apps.all("apps/v1:controllerrevisions", labelSelector="app=web").values()
        )

    # Kubernetes compares a revision's data as bytes, so this template has no `&`, which only Go would escape.
    web = apps.create(replicated("DaemonSet", template=idle(script="exec sleep 3600")))
    apps.reports(web, numberAvailable=size_of(apps, "DaemonSet"))
    [first] = apps.all("apps/v1:controllerrevisions", labelSelector="app=web").values()
    assert first["metadata"]["ownerReferences"][0]["uid"] == web["metadata"]["uid"]

    with operations(apps.rest, "apps/v1", "controllerrevisions") as revisions:
        revisions.patch(name := first["metadata"]["name"], labelled(patched="yes"), how="strategic")
        metadata = {
            "name": "web-copy",
            "labels": {"app": "web", "controller-revision-hash": "copy"},
            "ownerReferences": first["metadata"]["ownerReferences"],
        }
        with apps.history("apps/v1:controllerrevisions") as up_to:
            revisions.create({"metadata": metadata, "data": first["data"], "revision": 2})
            both = up_to(lambda found: "web-copy" in found)[-1]
        assert sorted(each["revision"] for each in both.values()) == [1, 2]
        # The controller may be first, as it merges revisions that are alike.
        assert apps.rest.send("DELETE", revisions.path(name)).status_code in (200, 404)
        assert numbers() == [2]
        revisions.update("web-copy", labelled(updated="yes"))
        apps.change(web, template=idle("2"))
        until(lambda: numbers() == [2, 3])
        revisions.delete_collection()
    assert numbers() == [3]


def test_a_daemon_set_merges_revisions_that_are_alike_and_keeps_their_pods(apps):
    web, size = (
        apps.create(replicated("DaemonSet", template=idle(script="exec sleep 3600"))),
        size_of(apps, "DaemonSet"),
    )
    before = apps.ready(size)
    [first] = apps.all(path := "apps/v1:controllerrevisions").values()
    labels = {"app": "web", "controller-revision-hash": "copy"}
    metadata = {"name": "web-copy", "labels": labels, "ownerReferences": first["metadata"]["ownerReferences"]}

    apps.rest.post(path, {"metadata": metadata, "data": first["data"], "revision": 2})

    def merged_on_the_next_round():
        apps.rest.patch(path_of(web), labelled(round=unique("a")))
        return list(apps.all(path)) == ["web-copy"]

    until(merged_on_the_next_round)
    apps.reports(web, updatedNumberScheduled=size)
    assert apps.ready(size, lambda pod: holds(pod, labelled(**labels))).keys() == before.keys()


def test_a_daemon_set_replaces_its_present_revision_when_that_is_deleted(apps):
    web = apps.create(replicated("DaemonSet", template=idle(nodeSelector={"no": "where"})))
    apps.reports(web)
    [(name, first)] = apps.all("apps/v1:controllerrevisions").items()

    apps.rest.delete(path := f"apps/v1:controllerrevisions/{name}")

    assert until(lambda: apps.rest.get(path))["data"] == first["data"]


@conformance("Jobs, manage lifecycle")
def test_suspended_jobs_take_every_verb(apps):
    with operations(apps.rest, "batch/v1", "jobs") as jobs, jobs.watch() as expect:
        jobs.create(job(suspend=True))
        expect("MODIFIED", "work", {"status": {"conditions": [{"type": "Suspended", "status": "True"}]}})
        jobs.patch("work", labelled(patched="yes"), how="strategic")
        expect("MODIFIED", "work", labelled(patched="yes"))
        assert not apps.pods()

        change = {"metadata": {"annotations": {"updated": "yes"}}, "spec": {"suspend": False}}
        jobs.update("work", change)
        expect("MODIFIED", "work", change)
        assert list(jobs.list(everywhere=True)) == ["work"]
        expect("MODIFIED", "work", {"status": {"succeeded": 1, "conditions": [{"type": "Complete"}]}})

        jobs.delete_collection(propagationPolicy="Background")
        expect("DELETED", "work")


@conformance("Jobs, apply changes to status")
def test_the_status_of_a_running_job_is_patched_and_replaced(apps):
    def condition(time):
        return {"conditions": [{"type": "Custom", "status": "True", "lastTransitionTime": time}]}

    first, second = condition("2024-01-01T00:00:00Z"), condition("2024-01-02T00:00:00Z")
    with operations(apps.rest, "batch/v1", "jobs") as jobs:
        jobs.create(job(script="sleep 3600", parallelism=2, completions=4))
        apps.ready(2)

        patched = jobs.exercise_status("work", first, second)

        assert patched["metadata"]["annotations"]["patched-status"] == "true"
        assert holds(jobs.get("work", "status")["status"], second)


@conformance("CronJob API Operations")
def test_cron_jobs_take_every_verb(rest):
    spec = {"schedule": "0 0 29 2 ?", "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": job()["spec"]}}
    times = [{"lastScheduleTime": f"2096-03-0{day}T00:00:00Z"} for day in (1, 2)]
    with operations(rest, "batch/v1", "cronjobs") as cron_jobs:
        cron_jobs.exercise({"spec": spec}, {"spec": spec}, status=times[0], updated_status=times[1])
