import asyncio
from collections import Counter

import pytest

from minikube.api.meta import condition_of
from minikube.api.resource import Key
from minikube.api.resources import EVENTS, NODES, POD_DISRUPTION_BUDGETS, PODS, PRIORITY_CLASSES
from minikube.client.context import open_context
from minikube.scheduler import scheduler
from tests.support.placement import REQUIRED, Lagging, events, key, node, placement, pod, settle, term, why_pending

pytestmark = pytest.mark.looptime


async def create(api, *pods):
    for each in pods:
        await api.create(PODS, each)
    await settle()


async def remove(api, *names):
    for name in names:
        await api.delete(PODS, key(name), grace_seconds=0)
    await settle()


async def test_a_pod_waits_for_a_node_and_says_why(api, add_nodes, scheduling):
    await add_nodes()
    await create(api, pod("p", cpu="2"))
    assert await why_pending(api, "p") == "no nodes available to schedule pods"

    await add_nodes(node("small", cpu="1"), node("closed", unschedulable=True))
    assert await why_pending(api, "p") == (
        "0/2 nodes are available: 1 Insufficient cpu, 1 node(s) were unschedulable. "
        "preemption: 0/2 nodes are available: 2 Preemption is not helpful for scheduling."
    )
    assert "closed: node(s) were unschedulable; small: Insufficient cpu" in await events(api, "NodesRefused")

    await api.patch(NODES, Key("", "closed"), {"spec": {"unschedulable": None}})
    await settle()
    assert await placement(api) == {"p": "closed"}
    assert await events(api, "Scheduled") == ["Successfully assigned default/p to closed"]


async def test_room_left_by_a_deleted_or_finished_pod_is_used(api, add_nodes, scheduling):
    await add_nodes(node("n", cpu="1"))
    await create(api, *(pod(name, cpu="1") for name in "abc"))
    assert await placement(api) == {"a": "n", "b": None, "c": None}

    await remove(api, "a")
    assert await placement(api) == {"b": "n", "c": None}

    await api.patch(PODS, key("b"), {"status": {"phase": "Succeeded"}}, subresource="status")
    await settle()
    assert await placement(api) == {"b": "n", "c": "n"}


async def test_only_a_relevant_change_brings_another_try(api, add_nodes, scheduling):
    await add_nodes(node("n"))
    await create(api, pod("picky", nodeSelector={"disk": "ssd"}))

    await create(api, pod("passer-by"))
    await remove(api, "passer-by")
    await api.patch(NODES, Key("", "n"), {"metadata": {"annotations": {"note": "irrelevant"}}})
    await settle()

    assert [each["count"] for each in (await api.list(EVENTS)).items if each["reason"] == "FailedScheduling"] == [1]


async def test_affinity_is_met_by_a_pod_that_arrives_later(api, add_nodes, scheduling):
    await add_nodes(node("a"), node("b"))
    await create(api, pod("follower", affinity={"podAffinity": {REQUIRED: [term("db")]}}))

    await create(api, pod("db", {"app": "db"}, nodeName="b"))

    assert await placement(api) == {"follower": "b", "db": "b"}


async def test_gates_and_other_schedulers_are_respected(api, add_nodes, scheduling):
    await add_nodes(node("n"))
    await create(api, pod("gated", schedulingGates=[{"name": "wait"}]), pod("foreign", schedulerName="other"))
    assert await placement(api) == {"gated": None, "foreign": None}

    await api.patch(PODS, key("gated"), {"spec": {"schedulingGates": None}})
    await settle()

    assert await placement(api) == {"gated": "n", "foreign": None}


async def test_a_toleration_added_later_counts(api, add_nodes, scheduling):
    await add_nodes(node("n", taints=[{"key": "k", "effect": "NoSchedule"}]))
    await create(api, pod("p"))

    addition = {"op": "add", "path": "/spec/tolerations/-", "value": {"key": "k", "operator": "Exists"}}
    await api.patch(PODS, key("p"), [addition], how="json")
    await settle()

    assert await placement(api) == {"p": "n"}


async def test_a_stale_cache_never_overfills_a_node(api, add_nodes):
    await add_nodes(node("a", cpu="3"), node("b", cpu="3"))
    await create(api, *(pod(f"p{i}", cpu="1") for i in range(10)))

    async with open_context(Lagging(api, seconds=2)) as context:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(scheduler.run(context), 60)

    assert Counter((await placement(api)).values()) == {"a": 3, "b": 3, None: 4}


class TestPreemption:
    @pytest.fixture(autouse=True)
    async def classes(self, api, scheduling):
        for name, value in {"low": 1, "middle": 5, "high": 10}.items():
            await api.create(PRIORITY_CLASSES, {"metadata": {"name": name}, "value": value})
        await api.create(PRIORITY_CLASSES, {"metadata": {"name": "polite"}, "value": 10, "preemptionPolicy": "Never"})

    @staticmethod
    async def victims(api):
        return {
            each["metadata"]["name"] for each in (await api.list(PODS)).items if "deletionTimestamp" in each["metadata"]
        }

    async def test_the_fewest_and_lowest_are_evicted_and_the_node_is_reserved(self, api, add_nodes):
        await add_nodes(node("n", cpu="3"))
        await create(api, pod("nobody", cpu="1"), *(pod(c, cpu="1", priorityClassName=c) for c in ("low", "middle")))

        await create(api, pod("vip", cpu="2", priorityClassName="high"))

        assert await self.victims(api) == {"nobody", "low"}
        assert condition_of(await api.get(PODS, key("low")), "DisruptionTarget")["reason"] == "PreemptionByScheduler"
        assert (await api.get(PODS, key("vip")))["status"]["nominatedNodeName"] == "n"

        await remove(api, "nobody")
        await create(api, pod("opportunist", cpu="1"))
        await remove(api, "low")

        assert await placement(api) == {"middle": "n", "vip": "n", "opportunist": None}
        assert await self.victims(api) == set()

    async def test_a_pod_under_a_spent_budget_is_spared_while_another_will_do(self, api, add_nodes):
        await add_nodes(node("a", cpu="1"), node("b", cpu="1"))
        budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}}
        await api.create(POD_DISRUPTION_BUDGETS, {"metadata": {"namespace": "default", "name": "db"}, "spec": budget})
        await create(api, pod("db", {"app": "db"}, cpu="1"), pod("web", cpu="1", priorityClassName="middle"))

        await create(api, pod("first", cpu="1", priorityClassName="high"))
        assert await self.victims(api) == {"web"}

        await create(api, pod("second", cpu="1", priorityClassName="high"))
        assert await self.victims(api) == {"web", "db"}

    async def test_a_nominated_node_goes_to_a_still_higher_pod(self, api, add_nodes):
        await add_nodes(node("n", cpu="1"))
        await create(api, pod("nobody", cpu="1"))
        await create(api, pod("middle", cpu="1", priorityClassName="middle"))
        await create(api, pod("high", cpu="1", priorityClassName="high"))

        await remove(api, "nobody")

        assert await placement(api) == {"high": "n", "middle": None}
        assert "nominatedNodeName" not in (await api.get(PODS, key("middle")))["status"]

    async def test_a_slow_webhook_on_the_victim_delays_only_the_preemptor(self, api, server, add_nodes):
        async def slow(request, _store):
            if request.operation == "DELETE":
                await asyncio.sleep(30)

        await add_nodes(node("n", cpu="1"))
        await create(api, pod("low", cpu="1"))
        server.registry.admission.validating.append(slow)

        await create(api, pod("high", cpu="1", priorityClassName="high"), pod("small"))

        assert (await placement(api), await self.victims(api)) == ({"low": "n", "high": None, "small": "n"}, set())
        await asyncio.sleep(30)
        assert await self.victims(api) == {"low"}
        await remove(api, "low")
        assert await placement(api) == {"high": "n", "small": "n"}

    async def test_equals_and_non_preempting_pods_wait_but_the_higher_goes_first(self, api, add_nodes):
        await add_nodes(node("n", cpu="1"))
        await create(api, pod("first", cpu="1"), pod("equal", cpu="1"))
        await create(api, pod("polite", cpu="1", priorityClassName="polite"))

        assert await self.victims(api) == set()
        assert (await why_pending(api, "equal")).endswith("1 No preemption victims found for incoming pod.")
        assert (await why_pending(api, "polite")).endswith("preemption: not eligible due to preemptionPolicy=Never.")

        await remove(api, "first")
        assert await placement(api) == {"polite": "n", "equal": None}
