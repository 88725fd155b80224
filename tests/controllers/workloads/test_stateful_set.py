import pytest

from minikube.api.meta import is_deleting
from minikube.api.resources import CONTROLLER_REVISIONS, PERSISTENT_VOLUME_CLAIMS
from tests.support.workloads import bare_pod, names, template, version_of, workload

pytestmark = pytest.mark.looptime

DATA = {
    "metadata": {"name": "data"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}},
}


async def running(stage, replicas, **spec):
    web = await stage.add(workload("StatefulSet", replicas=replicas, serviceName="site", **spec))
    await ready_in_turn(stage)
    return web


async def ready_in_turn(stage):
    for _ in range(4):
        await stage.make_ready()


async def versions(stage):
    return "".join(map(version_of, await stage.pods()))


async def test_pods_start_in_order_each_with_its_identity(staged):
    stage = await staged()
    await stage.add(
        workload("StatefulSet", replicas=2, serviceName="site", volumeClaimTemplates=[DATA], minReadySeconds=9)
    )

    await stage.make_ready()
    assert names(await stage.pods()) == ["web-0"]
    await stage.settle(10)

    second = await stage.pod("web-1")
    assert (second["spec"]["hostname"], second["spec"]["subdomain"]) == ("web-1", "site")
    assert second["metadata"]["labels"]["apps.kubernetes.io/pod-index"] == "1"
    assert second["spec"]["volumes"][0] == {"name": "data", "persistentVolumeClaim": {"claimName": "data-web-1"}}
    assert names(await stage.all(PERSISTENT_VOLUME_CLAIMS)) == ["data-web-0", "data-web-1"]


@pytest.mark.parametrize(("policy", "stopping"), [("OrderedReady", ["web-2"]), ("Parallel", ["web-1", "web-2"])])
async def test_pods_stop_from_the_top(staged, policy, stopping):
    stage = await staged()
    web = await running(stage, 3, podManagementPolicy=policy, template=template(nodeName="a"))

    await stage.change(web, replicas=1)

    assert names(filter(is_deleting, await stage.pods())) == stopping


async def test_parallel_pods_start_together_from_the_first_ordinal(staged):
    stage = await staged()

    await stage.add(workload("StatefulSet", replicas=2, podManagementPolicy="Parallel", ordinals={"start": 5}))

    assert names(await stage.pods()) == ["web-5", "web-6"]


async def test_an_update_goes_from_the_top_down_to_the_partition(staged):
    stage = await staged()
    web = await running(stage, 3, updateStrategy={"rollingUpdate": {"partition": 1}})

    await stage.change(web, template=template(version="2"))
    assert await versions(stage) == "112"
    await ready_in_turn(stage)
    await stage.delete(await stage.pod("web-0"))
    await ready_in_turn(stage)
    assert await versions(stage) == "122"
    status = await stage.status(web)
    assert (status["currentReplicas"], status["updatedReplicas"]) == (1, 2)

    await stage.change(web, updateStrategy={"rollingUpdate": {"partition": 0}})
    await ready_in_turn(stage)
    assert await versions(stage) == "222"
    assert (await stage.status(web))["currentRevision"] == status["updateRevision"]


async def test_on_delete_updates_only_what_is_deleted_or_fails(staged):
    stage = await staged()
    web = await running(stage, 3, updateStrategy={"type": "OnDelete"})
    await stage.change(web, template=template(version="2"))

    await stage.finish(await stage.pod("web-1"), code=1)

    assert await versions(stage) == "121"


async def test_going_back_renumbers_the_revision_and_history_is_trimmed(staged):
    stage = await staged()
    web = await running(stage, 1, revisionHistoryLimit=1)
    [first] = await stage.all(CONTROLLER_REVISIONS)

    for version in "2134":
        await stage.change(web, template=template(version=version))
        await ready_in_turn(stage)
        if version == "1":
            assert (await stage.read(first))["revision"] == 3

    assert sorted(each["revision"] for each in await stage.all(CONTROLLER_REVISIONS)) == [4, 5]


@pytest.mark.parametrize("when_scaled", ["Retain", "Delete"])
@pytest.mark.parametrize("when_deleted", ["Retain", "Delete"])
async def test_claims_follow_the_retention_policy(staged, when_scaled, when_deleted):
    stage = await staged()
    web = await running(stage, 2, volumeClaimTemplates=[DATA])
    policy = {"whenScaled": when_scaled, "whenDeleted": when_deleted}
    await stage.change(web, persistentVolumeClaimRetentionPolicy=policy)

    await stage.delete(await stage.pod("web-0"))
    await stage.make_ready()
    await stage.change(web, replicas=1)
    kept = names(await stage.all(PERSISTENT_VOLUME_CLAIMS))
    assert kept == (["data-web-0", "data-web-1"] if when_scaled == "Retain" else ["data-web-0"])

    await stage.delete(web)
    assert names(await stage.all(PERSISTENT_VOLUME_CLAIMS)) == (kept if when_deleted == "Retain" else [])


async def test_a_strangers_pod_under_its_name_is_reported_and_left_alone(staged):
    stage = await staged()
    stranger = await stage.add(bare_pod("web-0", app="other"))

    web = await stage.add(workload("StatefulSet", replicas=1))

    assert await stage.pods() == [stranger]
    assert 'pods "web-0" already exists' in (await stage.events(web, "FailedCreate"))[0]
