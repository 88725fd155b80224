import asyncio

import pytest

from minikube.api import clock
from minikube.api.errors import TooManyRequests
from minikube.api.meta import condition_of, controlled_by
from minikube.api.resources import DEPLOYMENTS, POD_DISRUPTION_BUDGETS, PODS, REPLICA_SETS
from minikube.controllers import disruption
from minikube.controllers.accounts.defaults import keep_service_account
from tests.support.placement import key, pod, settle

pytestmark = pytest.mark.looptime
WEB = {"app": "web"}


@pytest.fixture(autouse=True)
async def controllers(context, start):
    start(disruption.run(context))
    start(keep_service_account(context))


async def deploy(api, *, replicas, ready):
    """A Deployment in mid-rollout: its ReplicaSet has only `ready` of its replicas."""
    await settle()
    spec = {"selector": {"matchLabels": WEB}, "template": {"metadata": {"labels": WEB}, "spec": pod("")["spec"]}}
    metadata = {"namespace": "default", "name": "web"}
    deployment = await api.create(DEPLOYMENTS, {"metadata": metadata, "spec": {**spec, "replicas": replicas}})
    metadata = {**metadata, "ownerReferences": [controlled_by(DEPLOYMENTS, deployment)]}
    replica_set = await api.create(REPLICA_SETS, {"metadata": metadata, "spec": {**spec, "replicas": ready}})
    for i in range(ready):
        replica = pod(f"web-{i}", WEB, nodeName="n")
        replica["metadata"]["ownerReferences"] = [controlled_by(REPLICA_SETS, replica_set)]
        await api.create(PODS, replica)
        serving = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        await api.patch(PODS, key(f"web-{i}"), {"status": serving}, subresource="status")


async def protect(api, **spec):
    budget = {"metadata": {"namespace": "default", "name": "web"}, "spec": {"selector": {"matchLabels": WEB}, **spec}}
    await api.create(POD_DISRUPTION_BUDGETS, budget)


async def figures(api):
    await settle()
    status = (await api.get(POD_DISRUPTION_BUDGETS, key("web")))["status"]
    return tuple(status[name] for name in ("expectedPods", "currentHealthy", "desiredHealthy", "disruptionsAllowed"))


async def evict(api, name):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"namespace": "default", "name": name}}
    await api.subresource("POST", PODS, key(name), "eviction", eviction)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"minAvailable": 1}, (4, 4, 1, 3)),
        ({"minAvailable": "50%"}, (5, 4, 3, 1)),
        ({"maxUnavailable": 1}, (5, 4, 4, 0)),
        ({"maxUnavailable": "50%"}, (5, 4, 2, 2)),
    ],
)
async def test_a_budget_is_measured_against_the_deployments_replicas(api, spec, expected):
    await deploy(api, replicas=5, ready=4)
    await protect(api, **spec)

    assert await figures(api) == expected


async def test_evictions_stop_when_the_budget_is_spent(api):
    await deploy(api, replicas=3, ready=3)
    await protect(api, maxUnavailable=1)
    await settle()

    await evict(api, "web-0")

    assert await figures(api) == (3, 2, 2, 0)
    with pytest.raises(TooManyRequests):
        await evict(api, "web-1")


async def test_an_eviction_that_never_happened_is_refunded(api):
    await deploy(api, replicas=2, ready=2)
    await protect(api, minAvailable=1)
    granted = {"status": {"disruptedPods": {"web-0": clock.timestamp()}}}
    await api.patch(POD_DISRUPTION_BUDGETS, key("web"), granted, subresource="status")
    assert await figures(api) == (2, 1, 1, 0)

    await asyncio.sleep(120)

    assert await figures(api) == (2, 2, 1, 1)


async def test_a_budget_that_cannot_be_worked_out_allows_nothing(api):
    await deploy(api, replicas=3, ready=3)
    await protect(api, maxUnavailable=1)

    await api.create(PODS, pod("stray", WEB, owner="vanished"))

    assert (await figures(api))[-1] == 0
    condition = condition_of(await api.get(POD_DISRUPTION_BUDGETS, key("web")), "DisruptionAllowed")
    assert (condition["reason"], condition["message"]) == ("SyncFailed", 'found no controllers for pod "stray"')
