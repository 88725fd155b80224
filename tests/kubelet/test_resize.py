"""Who gets a node's room during a resize. Fake nodes share this with real ones; tests/parity has the rest."""

import asyncio

import pytest

from minikube.api import pods, quota
from minikube.api.meta import condition_of
from minikube.api.resource import Key
from minikube.api.resources import PODS
from minikube.kubelet.fake import FakeKubelet
from minikube.kubelet.settings import NodeSettings
from minikube.scheduler.pod_info import pod_info_of
from tests.support.pods import container, pod

pytestmark = pytest.mark.looptime


class FourCores:
    def __init__(self, api, context, start):
        self.api, self._context, self._start = api, context, start
        self.task = None

    async def boot(self):
        if self.task:
            self.task.cancel()
        kubelet = FakeKubelet(self._context, NodeSettings("fake-1", cpu="4"))
        self.task = self._start(kubelet.run())
        await kubelet.ready.wait()

    async def place(self, name, cpu, memory_limit=None):
        resources = {"requests": {"cpu": cpu}} | (
            {"limits": {"cpu": cpu, "memory": memory_limit}} if memory_limit else {}
        )
        manifest = pod(name, container(resources=resources), metadata={"namespace": "default"}, nodeName="fake-1")
        await self.api.create(PODS, manifest)
        return await self.get(name)

    async def resize(self, name, cpu):
        changed = await self.get(name)
        own = changed["spec"]["containers"][0]
        resources = {side: {**amounts, "cpu": cpu} for side, amounts in own["resources"].items()}
        spec = {**changed["spec"], "containers": [{**own, "resources": resources}]}
        await self.api.update(PODS, {**changed, "spec": spec}, subresource="resize")

    async def get(self, name):
        await asyncio.sleep(1)
        return await self.api.get(PODS, Key("default", name))

    async def outcome(self, name):
        found = await self.get(name)
        pending = condition_of(found, "PodResizePending") or {}
        return found["status"]["containerStatuses"][0]["allocatedResources"]["cpu"], pending.get("reason")


@pytest.fixture
async def node(api, context, start):
    node = FourCores(api, context, start)
    await node.boot()
    return node


async def test_a_deferred_resize_happens_when_a_neighbour_shrinks_or_leaves(node):
    await node.place("a", "1")
    await node.place("b", "3")

    await node.resize("a", "2")
    assert await node.outcome("a") == ("1", "Deferred")
    await node.resize("b", "2")
    assert await node.outcome("a") == ("2", None)
    await node.resize("a", "4")
    assert await node.outcome("a") == ("2", "Deferred")
    await node.api.delete(PODS, Key("default", "b"))
    assert await node.outcome("a") == ("4", None)
    assert (await node.place("c", "1"))["status"]["reason"] == "OutOfcpu"


async def test_freed_room_goes_to_a_guaranteed_pod_and_then_to_the_longest_waiting(node):
    await node.place("leaves", "2")
    for name, memory_limit in (("late", None), ("early", None), ("guaranteed", "1Mi")):
        await node.place(name, "500m", memory_limit)
    for name in ("early", "late", "guaranteed"):
        await node.resize(name, "1500m")
        assert await node.outcome(name) == ("500m", "Deferred")

    await node.api.delete(PODS, Key("default", "leaves"))

    assert [(await node.outcome(name))[0] for name in ("guaranteed", "early", "late")] == ["1500m", "1500m", "500m"]


async def test_a_new_kubelet_reserves_what_was_allocated_and_not_what_is_pending(node):
    await node.place("a", "1")
    await node.resize("a", "5")
    assert await node.outcome("a") == ("1", "Infeasible")

    await node.boot()

    assert await node.outcome("a") == ("1", "Infeasible")
    assert pods.phase(await node.place("b", "3")) == "Running"


@pytest.mark.parametrize(
    ("wanted", "allocated", "actual", "pending", "counted"),
    [
        ("3", "1", "1", "Deferred", 3),
        ("9", "1", "1", "Infeasible", 1),
        ("1", "1", "2", None, 2),
        ("1", "3", "2", None, 3),
    ],
)
def test_the_scheduler_and_quotas_count_the_largest_amount_that_is_possible(
    wanted, allocated, actual, pending, counted
):
    metadata = {"namespace": "default", "generation": 2}
    resizing = pod("a", container(resources={"requests": {"cpu": wanted}}), metadata=metadata)
    status = {"name": "main", "allocatedResources": {"cpu": allocated}, "resources": {"requests": {"cpu": actual}}}
    conditions = [{"type": "PodResizePending", "status": "True", "reason": pending}] if pending else []
    resizing["status"] = {"containerStatuses": [status], "conditions": conditions}

    assert pod_info_of(resizing).requests["cpu"] == quota.usage("pods", resizing)["requests.cpu"] == counted * 1000
