"""Random pods, priorities and cordons, seen by the scheduler through watches that lag."""

import asyncio
import random

import pytest

from minikube.api import quantity
from minikube.api.pods import requests
from minikube.api.resource import Key
from minikube.api.resources import NODES, PODS, PRIORITY_CLASSES
from minikube.client.context import open_context
from minikube.client.informer import by_node
from minikube.scheduler import scheduler
from tests.support.placement import REQUIRED, Lagging, key, names, node, pod, term

CPU = "4"
LONER = {"labels": {"app": "loner"}, "affinity": {"podAntiAffinity": {REQUIRED: [term("loner")]}}}


def can_share_a_node(pods):
    loners = sum("affinity" in each["spec"] for each in pods)
    return loners <= 1 and sum(requests(each["spec"])["cpu"] for each in pods) <= quantity.milli(CPU)


async def act(api, chance):
    name, roll = f"p{chance.randrange(20)}", chance.random()
    if roll < 0.1:
        await api.patch(NODES, Key("", chance.choice("abc")), {"spec": {"unschedulable": roll < 0.04}})
    elif name in await names(api, PODS):
        await api.delete(PODS, key(name), grace_seconds=0)
    else:
        affinity = {"cpu": chance.choice("123"), "priorityClassName": f"rank-{chance.randrange(3)}"}
        await api.create(PODS, pod(name, terminationGracePeriodSeconds=0, **affinity, **(LONER if roll > 0.7 else {})))


@pytest.mark.looptime
@pytest.mark.parametrize("seed", range(4))
async def test_no_node_is_ever_overfull_and_no_pod_is_forgotten(api, context, start, add_nodes, seed):
    async def schedule():
        async with open_context(Lagging(api, seconds=0.3 * (seed % 4))) as lagging:
            await scheduler.run(lagging)

    def on_change(_, new):
        if new and (name := new["spec"].get("nodeName")) and not can_share_a_node(on_node[name]):
            overfull.append(name)

    await add_nodes(*(node(name, cpu=CPU) for name in "abc"))
    for rank in range(3):
        await api.create(PRIORITY_CLASSES, {"metadata": {"name": f"rank-{rank}"}, "value": rank})
    pods, chance, overfull = await context.informer(PODS), random.Random(seed), []
    on_node = pods.index(by_node)
    start(schedule())

    with pods.subscription(on_change):
        for _ in range(80):
            await act(api, chance)
            await asyncio.sleep(chance.choice([0, 0, 1]))
        await asyncio.sleep(200)

    assert overfull == []
    open_nodes = [
        each["metadata"]["name"] for each in (await api.list(NODES)).items if not each["spec"].get("unschedulable")
    ]
    for waiting in on_node[""]:
        for name in open_nodes:
            peers = [each for each in on_node[name] if each["spec"]["priority"] >= waiting["spec"]["priority"]]
            assert not can_share_a_node([*peers, waiting])
