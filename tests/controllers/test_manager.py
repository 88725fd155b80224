import asyncio
from functools import partial

import pytest

from minikube.api.errors import MkubeError
from minikube.api.resources import NODES, PODS, REPLICA_SETS
from minikube.client.context import open_context
from minikube.controllers import manager
from minikube.controllers.workloads import replica_set
from tests.support.waiting import eventually
from tests.support.workloads import Lagging, Stage, job, workload


def test_an_unknown_controller_is_refused_with_the_choices():
    with pytest.raises(MkubeError, match=r'no controller named "deploy"; choose from .*deployment, '):
        manager.Settings(disabled=("deploy",))


@pytest.mark.looptime
@pytest.mark.parametrize("name", ["replicaset", "replicaset-controller"])
async def test_a_disabled_controller_does_nothing_and_the_rest_run(api, context, start, name):
    start(manager.run(context, manager.Settings(disabled=(name,))))
    stage = Stage(api)

    await stage.add(workload("Deployment"))

    assert len(await stage.all(REPLICA_SETS)) == 1
    assert await stage.all(PODS) == []


@pytest.mark.looptime
async def test_a_controller_that_crashes_is_logged_and_restarted(api, context, start, monkeypatch, caplog):
    real = replica_set.workload_loop

    def crash_once(*_):
        monkeypatch.setattr(replica_set, "workload_loop", real)
        raise RuntimeError("a fault")

    monkeypatch.setattr(replica_set, "workload_loop", crash_once)
    start(manager.run(context, manager.Settings(disabled=("replicationcontroller",))))
    await Stage(api).add(workload("ReplicaSet"))
    await asyncio.sleep(10)

    assert "replicaset-controller" in caplog.text
    assert len(await Stage(api).pods()) == 1


POD_OWNERS = {
    "ReplicaSet": "replicas",
    "StatefulSet": "replicas",
    "DaemonSet": "currentNumberScheduled",
    "Job": "active",
}


async def add_one_with_a_node(stage, kind):
    await stage.change(await stage.api.create(NODES, {"metadata": {"name": "a"}}), taints=None)
    return await stage.add(job() if kind == "Job" else workload(kind))


@pytest.mark.parametrize(("kind", "count"), POD_OWNERS.items())
async def test_a_workload_that_is_large_enough_to_be_planned_in_a_thread_works_alike(
    api, context, start, monkeypatch, kind, count
):
    async def reported():
        assert (await stage.status(subject)).get(count) == len(await stage.pods()) > 0

    monkeypatch.setattr("minikube.client.pacing.MANY_OBJECTS", -1)
    start(manager.run(context, manager.Settings(disabled=("node-lifecycle",))))
    subject = await add_one_with_a_node(stage := Stage(api, moment=0), kind)

    await eventually(reported)


@pytest.mark.looptime
@pytest.mark.parametrize("kind", POD_OWNERS)
async def test_a_controller_stops_when_told_even_in_the_middle_of_a_pass(api, start, kind):
    async def run():
        async with open_context(Lagging(api, lambda resource: 1000 if resource == PODS else 0)) as context:
            await manager.run(context, manager.Settings(disabled=("node-lifecycle",)))

    stage, running = Stage(api), start(run())
    subject = await add_one_with_a_node(stage, kind)
    assert await stage.pods()
    await stage.patch(subject, metadata={"annotations": {"changed": "meanwhile"}})

    running.cancel()
    await stage.settle(1)

    assert running.done()


@pytest.mark.looptime
async def test_each_controller_writes_as_its_own_service_account(server, api, context, start):
    creators = set()

    async def record(request, _store):
        if request.operation == "CREATE" and request.user.name != "system:apiserver":
            creators.add((request.resource.kind, request.user.name.removeprefix("system:serviceaccount:kube-system:")))

    server.registry.admission.validating.append(record)
    start(manager.run(context, manager.Settings(), partial(server.client, "kube-controller-manager")))

    await Stage(api).add(workload("Deployment"))

    assert creators >= {
        ("ServiceAccount", "service-account-controller"),
        ("ReplicaSet", "deployment-controller"),
        ("Event", "deployment-controller"),
        ("Pod", "replicaset-controller"),
    }
