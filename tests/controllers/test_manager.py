import asyncio

import pytest

from minikube.api.errors import MkubeError
from minikube.api.resources import PODS, REPLICA_SETS
from minikube.controllers import manager
from minikube.controllers.workloads import replica_set
from tests.support.workloads import Stage, workload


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
