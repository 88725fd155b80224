import pytest

from minikube.api.meta import annotations_of, is_deleting
from minikube.api.resources import REPLICA_SETS
from minikube.api.well_known import REVISION
from minikube.controllers.workloads.deployment.replica_sets import bounds_of
from tests.support.workloads import conditions, names, template, version_of, workload

pytestmark = pytest.mark.looptime


def rolling(surge, unavailable):
    return {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


async def sizes(stage):
    """Replicas by the version of the template."""
    return {version_of(each["spec"]["template"]): each["spec"]["replicas"] for each in await stage.all(REPLICA_SETS)}


async def running(stage, **spec):
    web = await stage.add(workload("Deployment", **spec))
    await stage.make_ready()
    return web


async def roll_out(stage, web, version):
    await stage.change(web, template=template(version=version))
    for _ in range(6):
        await stage.make_ready()


@pytest.mark.parametrize(
    ("replicas", "surge", "unavailable", "bounds"),
    [
        (10, "25%", "25%", (13, 8)),
        (3, "25%", "25%", (4, 3)),
        (3, 0, "10%", (3, 2)),
        (2, 1, 5, (3, 0)),
        (0, 1, 1, (0, 0)),
    ],
)
def test_surge_rounds_up_and_unavailability_down(replicas, surge, unavailable, bounds):
    assert bounds_of(workload("Deployment", replicas=replicas, strategy=rolling(surge, unavailable))) == bounds


async def test_a_rolling_update_moves_one_replica_at_a_time(staged):
    stage = await staged()
    web = await running(stage, replicas=3)

    await roll_out(stage, web, "2")

    steps = [(each.split()[1], each.split()[-1]) for each in await stage.events(web, "ScalingReplicaSet")]
    assert " ".join(map("-".join, steps)) == "up-3 up-1 down-2 up-2 down-1 up-3 down-0"
    web = await stage.read(web)
    assert conditions(web) == {
        "Available": ("True", "MinimumReplicasAvailable"),
        "Progressing": ("True", "NewReplicaSetAvailable"),
    }
    assert (annotations_of(web)[REVISION], web["metadata"]["generation"]) == ("2", 2)


async def test_a_stuck_rollout_is_scaled_in_proportion(staged):
    stage = await staged()
    web = await running(stage, replicas=10, strategy=rolling(3, 2))
    await stage.change(web, template=template(version="2"))
    assert await sizes(stage) == {"1": 8, "2": 5}

    await stage.change(web, replicas=15)
    assert await sizes(stage) == {"1": 11, "2": 7}
    await stage.change(web, replicas=0)
    assert await sizes(stage) == {"1": 0, "2": 0}


async def test_a_third_template_takes_over_from_the_stuck_one_first(staged):
    stage = await staged()
    web = await running(stage, replicas=4, strategy=rolling(2, 0))
    await stage.change(web, template=template(version="2"))

    await stage.change(web, template=template(version="3"))

    assert await sizes(stage) == {"1": 4, "2": 0, "3": 2}


async def test_recreate_waits_until_the_old_pods_have_stopped(staged):
    stage = await staged()
    web = await running(stage, replicas=2, strategy={"type": "Recreate"}, template=template(nodeName="a"))

    await stage.change(web, template=template(version="2"))
    first, second = await stage.pods()
    await stage.delete(first, grace_seconds=0)
    assert is_deleting(second)
    assert await sizes(stage) == {"1": 0}

    await stage.delete(second, grace_seconds=0)
    assert await sizes(stage) == {"1": 0, "2": 2}


async def test_a_paused_deployment_scales_but_neither_rolls_nor_times_out(staged):
    stage = await staged()
    web = await running(stage, replicas=2)

    await stage.change(web, paused=True, replicas=3, template=template(version="2"))
    await stage.settle(1000)
    assert await sizes(stage) == {"1": 3}
    assert conditions(await stage.read(web))["Progressing"] == ("Unknown", "DeploymentPaused")

    await stage.change(web, paused=False)
    assert await sizes(stage) == {"1": 3, "2": 1}
    assert conditions(await stage.read(web))["Progressing"] == ("True", "ReplicaSetUpdated")


async def test_the_deadline_counts_from_the_last_progress(staged):
    stage = await staged()
    web = await running(stage, replicas=2, progressDeadlineSeconds=60)
    await stage.change(web, template=template(version="2"))
    await stage.settle(50)
    await stage.make_ready()

    await stage.settle(50)
    assert conditions(await stage.read(web))["Progressing"] == ("True", "ReplicaSetUpdated")
    await stage.settle(12)
    assert conditions(await stage.read(web))["Progressing"] == ("False", "ProgressDeadlineExceeded")
    await stage.make_ready()
    assert conditions(await stage.read(web))["Progressing"] == ("True", "NewReplicaSetAvailable")


async def test_going_back_reuses_the_replica_set_and_history_is_trimmed(staged):
    stage = await staged()
    web = await running(stage, replicas=1, revisionHistoryLimit=1)
    [first] = await stage.all(REPLICA_SETS)

    for version in "2131":
        await roll_out(stage, web, version)

    assert await sizes(stage) == {"1": 1, "3": 0}
    annotations = annotations_of(await stage.read(first))
    assert (annotations[REVISION], annotations[f"{REVISION}-history"]) == ("5", "1,3")


async def test_a_name_that_is_taken_counts_as_a_collision(staged):
    stage = await staged()
    web = await running(stage)
    [taken] = names(await stage.all(REPLICA_SETS))
    await stage.delete(web)
    await stage.add(workload("ReplicaSet", taken, replicas=0))

    web = await running(stage)

    assert (await stage.status(web))["collisionCount"] == 1
    assert (await stage.status(web))["availableReplicas"] == 1


async def test_orphans_are_adopted_by_a_successor_and_keep_their_pods(staged):
    stage = await staged()
    await stage.delete(await running(stage, replicas=2), propagation="Orphan")
    pods = await stage.pods()

    web = await stage.add(workload("Deployment", replicas=2))

    assert len(await stage.all(REPLICA_SETS, web)) == 1
    assert await stage.pods() == pods


async def test_a_replica_sets_failure_shows_on_the_deployment(staged):
    stage = await staged()

    web = await stage.add(workload("Deployment", template=template(serviceAccountName="missing")))

    assert conditions(await stage.read(web))["ReplicaFailure"] == ("True", "FailedCreate")


async def test_a_finished_rollout_writes_nothing_more(staged, store):
    stage = await staged()
    await roll_out(stage, await running(stage, replicas=2), "2")
    writes = len(store.published)

    await stage.settle(3000)

    assert len(store.published) == writes
