import asyncio

import pytest

from minikube.api import clock
from minikube.api.errors import Unreachable
from minikube.api.meta import controller_of, key_of
from minikube.api.resources import PODS, RESOURCE_QUOTAS
from minikube.controllers.workloads import replica_set
from minikube.controllers.workloads.replica_set import plan
from tests.support.workloads import Lagging, bare_pod, conditions, names, template, workload

pytestmark = pytest.mark.looptime
NOW = 10_000


def pod(name, *, node="a", phase="Running", ready_for=100, cost=0, restarts=0):
    ready = {"type": "Ready", "status": str(bool(ready_for)), "lastTransitionTime": clock.timestamp(NOW - ready_for)}
    annotations = {"controller.kubernetes.io/pod-deletion-cost": str(cost)}
    return {
        "metadata": {"name": name, "creationTimestamp": clock.timestamp(0), "annotations": annotations},
        "spec": {"nodeName": node} if node else {},
        "status": {"phase": phase, "conditions": [ready], "containerStatuses": [{"restartCount": restarts}]},
    }


def dropped(pods, **spec):
    return [each["metadata"]["name"] for each in plan(workload("ReplicaSet", **spec), pods, NOW).delete]


def test_scaling_down_gives_up_the_least_useful_first():
    pods = [
        pod("unbound", node="", phase="Pending", ready_for=0),
        pod("pending", phase="Pending", ready_for=0),
        pod("unready", ready_for=0),
        pod("not-yet-available", ready_for=1),
        pod("cheap", cost=-1),
        pod("young", ready_for=50),
        pod("crashy", restarts=3),
        pod("steady"),
        pod("dear", cost=1, ready_for=20),
    ]

    assert dropped(pods[::-1], replicas=0, minReadySeconds=10) == [each["metadata"]["name"] for each in pods]


def test_scaling_down_keeps_the_pods_spread():
    pods = [pod(f"{node}{n}", node=node) for node, count in {"a": 4, "b": 3, "c": 1}.items() for n in range(count)]

    assert sorted(name[0] for name in dropped(pods, replicas=3)) == ["a", "a", "a", "b", "b"]


@pytest.mark.parametrize("kind", ["ReplicaSet", "ReplicationController"])
async def test_it_keeps_its_number_of_pods(staged, kind):
    stage, manifest = await staged(), workload(kind, replicas=3)
    if kind == "ReplicationController":
        manifest |= {"apiVersion": "v1", "spec": {"replicas": 3, "template": template()}}
    web = await stage.add(manifest)
    deleted, failed, kept = await stage.pods()

    await stage.make_ready()
    await stage.delete(deleted)
    await stage.finish(failed, code=1)

    assert len(await stage.pods()) == 4
    counts = {"replicas": 3, "fullyLabeledReplicas": 3, "readyReplicas": 1, "availableReplicas": 1}
    assert await stage.status(web) == {**counts, "observedGeneration": 1}
    await stage.change(web, replicas=1)
    assert names(await stage.pods()) == names([failed, kept])


async def test_it_adopts_a_matching_orphan_and_releases_a_relabelled_pod(staged):
    stage = await staged()
    orphan, stranger = await stage.add(bare_pod("orphan")), await stage.add(bare_pod("stranger", app="other"))
    web = await stage.add(workload("ReplicaSet", replicas=1))
    assert names(await stage.all(PODS, web)) == ["orphan"]

    await stage.patch(orphan, metadata={"labels": {"app": "debug"}})

    assert controller_of(await stage.read(orphan)) is controller_of(await stage.read(stranger)) is None
    assert len(await stage.all(PODS, web)) == 1


async def test_a_pod_that_turns_up_later_is_adopted_and_is_one_too_many(staged):
    stage = await staged()
    await stage.add(workload("ReplicaSet", replicas=1))
    await stage.make_ready()

    assert not await stage.exists(await stage.add(bare_pod("late")))


async def test_a_pod_becomes_available_by_the_passing_of_time(staged):
    stage = await staged()
    web = await stage.add(workload("ReplicaSet", replicas=1, minReadySeconds=30))
    await stage.make_ready()

    await stage.settle(25)
    assert "availableReplicas" not in await stage.status(web)
    await stage.settle(6)
    assert (await stage.status(web))["availableReplicas"] == 1


async def test_a_refusal_is_reported_holds_up_no_other_and_is_retried(staged):
    stage = await staged()
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "few"}, "spec": {"hard": {"pods": "2"}}}
    refused = await stage.add(workload("ReplicaSet", "refused", template=template("refused", serviceAccountName="no")))
    quota = await stage.add(quota)
    web = await stage.add(workload("ReplicaSet", replicas=3))

    assert len(await stage.pods()) == 2
    assert conditions(await stage.read(refused)) == {"ReplicaFailure": ("True", "FailedCreate")}
    assert "exceeded quota: few" in (await stage.events(web, "FailedCreate"))[0]
    await stage.api.delete(RESOURCE_QUOTAS, key_of(quota))
    await stage.settle(60)
    assert len(await stage.pods()) == 3
    assert conditions(await stage.read(web)) == {}


@pytest.mark.parametrize("lag", [1, 100])
async def test_a_lagging_watch_makes_no_pod_too_many(staged, api, store, lag):
    stage = await staged(Lagging(api, lambda resource: lag if resource == PODS else 0))
    await stage.add(workload("ReplicaSet", replicas=5))

    await stage.settle(10 * lag)

    assert len({record.key for record in store.published if record.object.get("kind") == "Pod"}) == 5


@pytest.mark.parametrize("takes_effect_after", [0, 2, None])
async def test_a_lost_answer_makes_no_pod_too_many(staged, api, store, start, takes_effect_after):
    class Lossy(Lagging):
        losses = 2

        async def create(self, resource, obj):
            if resource != PODS or not self.losses:
                return await api.create(resource, obj)
            self.losses -= 1
            if takes_effect_after is not None:
                start(deliver(obj))
            raise Unreachable("no answer")

    async def deliver(obj):
        await asyncio.sleep(takes_effect_after)
        await asyncio.gather(api.create(PODS, obj), return_exceptions=True)

    stage = await staged(Lossy(api, lambda _: 1))
    await stage.add(workload("ReplicaSet", replicas=3))

    await stage.settle(30)

    assert len({record.key for record in store.published if record.object.get("kind") == "Pod"}) == 3


async def test_a_stream_of_pod_changes_merges_into_few_passes(staged, monkeypatch):
    stage = await staged()
    web = await stage.add(workload("ReplicaSet", replicas=400))
    read = []
    monkeypatch.setattr(replica_set, "plan", lambda owner, pods, now: read.append(len(pods)) or plan(owner, pods, now))

    stage.moment = 0.001
    for each in await stage.pods():
        await stage.make_ready(each)
    await stage.settle(1)

    assert (await stage.status(web))["readyReplicas"] == 400
    assert sum(read) < 30 * 400
