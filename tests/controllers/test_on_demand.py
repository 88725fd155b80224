import asyncio

import pytest

from minikube.api.resources import PODS
from minikube.controllers import manager
from tests.support.workloads import Stage


@pytest.mark.looptime
async def test_a_jobs_finalizer_is_removed_from_a_pod_though_there_is_no_job(api, context, start):
    metadata = {"namespace": "default", "name": "left", "finalizers": ["batch.kubernetes.io/job-tracking"]}
    start(manager.run(context, manager.Settings()))
    stage = Stage(api)

    await stage.add(
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "a", "image": "b"}]}}
    )

    (pod,) = await stage.all(PODS)
    assert "finalizers" not in pod["metadata"]


@pytest.mark.looptime
async def test_every_controller_that_starts_on_demand_can_be_found(context, start, monkeypatch):
    async def at_once(*_, **__):
        pass

    monkeypatch.setattr(manager, "until_any_exists", at_once)
    running = [start(run(context)) for run in manager.controllers(manager.Settings()).values()]

    await asyncio.sleep(1)

    assert [task for task in running if task.done()] == []
