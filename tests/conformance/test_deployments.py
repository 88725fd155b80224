"""Deployments: the two strategies, changes in the middle of a rollout, and the history that is kept."""

from minikube.api.meta import annotations_of, controller_of, is_deleting
from minikube.api.pods import is_finished, is_ready
from minikube.api.well_known import REVISION
from tests.support.apps_api import broken, idle, replicated
from tests.support.conformance import conformance
from tests.support.operations import merged
from tests.support.waiting import until
from tests.support.workloads import conditions, version_of


def sets_by_version(apps):
    return {version_of(each["spec"]["template"]): each for each in apps.all("apps/v1:replicasets").values()}


def sized(apps, expected):
    until(lambda: {key: each["spec"]["replicas"] for key, each in sets_by_version(apps).items()} == expected)


def revision_of(obj):
    return annotations_of(obj)[REVISION]


def rolled_out(apps, deployment, count):
    apps.reports(deployment, replicas=count, updatedReplicas=count, availableReplicas=count)


def only(version, count):
    """For a history: the state in which just that many pods are left, all ready and of that version."""
    return lambda pods: [(version_of(pod), is_ready(pod)) for pod in pods.values()] == [(version, True)] * count


def serving(pods):
    return sum(is_ready(pod) and not is_deleting(pod) for pod in pods.values())


def rolling(surge, unavailable):
    return {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


@conformance("Deployment Recreate")
def test_recreate_never_runs_old_and_new_pods_together(apps):
    web = apps.create(replicated("Deployment", replicas=2, strategy={"type": "Recreate"}))
    rolled_out(apps, web, 2)

    with apps.history() as up_to:
        apps.change(web, template=idle("2"))
        states = up_to(only("2", 2))

    for pods in states:
        assert len({version_of(pod) for pod in pods.values() if not is_finished(pod)}) <= 1
    rolled_out(apps, web, 2)
    assert revision_of(apps.read(web)) == revision_of(sets_by_version(apps)["2"]) == "2"


@conformance("Deployment RollingUpdate")
def test_a_rolling_update_takes_over_from_an_adopted_replica_set_without_a_gap(apps):
    apps.create(merged(replicated("ReplicaSet"), {"metadata": adopted(annotations={REVISION: str(2**62)})}))
    apps.ready(1)

    with apps.history() as up_to:
        web = apps.create(replicated("Deployment", template=idle("2")))
        states = up_to(only("2", 1))

    assert min(map(serving, states)) == 1
    rolled_out(apps, web, 1)
    sized(apps, {"1": 0, "2": 1})
    sets = sets_by_version(apps)
    assert controller_of(sets["1"])["uid"] == web["metadata"]["uid"]
    assert revision_of(apps.read(web)) == revision_of(sets["2"]) == str(2**62 + 1)


def adopted(**metadata):
    return {"name": "earlier", "labels": {"app": "web"}, **metadata}


@conformance("Deployment RevisionHistoryLimit")
def test_replica_sets_beyond_the_history_limit_are_deleted(apps):
    apps.create(merged(replicated("ReplicaSet"), {"metadata": adopted()}))
    apps.ready(1)

    web = apps.create(replicated("Deployment", template=idle("2"), revisionHistoryLimit=0))
    sized(apps, {"2": 1})

    apps.change(web, template=idle("3"), revisionHistoryLimit=1)
    sized(apps, {"2": 0, "3": 1})
    apps.change(web, template=idle("4"))
    sized(apps, {"3": 0, "4": 1})


@conformance("Deployment Rollover")
def test_a_new_template_overtakes_a_rollout_that_is_stuck(apps):
    apps.create(merged(replicated("ReplicaSet"), {"metadata": adopted()}))
    apps.ready(1)

    with apps.history() as up_to:
        web = apps.create(replicated("Deployment", template=broken("2"), strategy=rolling(1, 0), minReadySeconds=1))
        apps.reports(web, replicas=2, updatedReplicas=1)
        sized(apps, {"1": 1, "2": 1})
        assert revision_of(apps.read(web)) == "1"

        apps.change(web, template=idle("3"))
        states = up_to(only("3", 1))

    assert min(map(serving, states)) == 1
    rolled_out(apps, web, 1)
    sized(apps, {"1": 0, "2": 0, "3": 1})
    assert revision_of(apps.read(web)) == "2"
    assert conditions(apps.read(web))["Progressing"] == ("True", "NewReplicaSetAvailable")


@conformance("Deployment Proportional Scaling")
def test_scaling_during_a_rollout_keeps_the_proportion_of_old_and_new(apps):
    web = apps.create(replicated("Deployment", replicas=5, strategy=rolling(2, 1)))
    rolled_out(apps, web, 5)
    apps.change(web, template=broken("2"))
    sized(apps, {"1": 4, "2": 3})
    apps.reports(web, replicas=7, availableReplicas=4)

    apps.change(web, replicas=9)

    sized(apps, {"1": 6, "2": 5})
    apps.reports(web, replicas=11, updatedReplicas=5, availableReplicas=6)
    for each in sets_by_version(apps).values():
        assert annotations_of(each)["deployment.kubernetes.io/desired-replicas"] == "9"
        assert annotations_of(each)["deployment.kubernetes.io/max-replicas"] == "11"
