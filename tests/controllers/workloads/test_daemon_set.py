import pytest

from minikube.controllers.workloads.daemon_set.placement import node_of
from tests.support.workloads import template, version_of, workload

pytestmark = pytest.mark.looptime


async def add_nodes(stage, names):
    return [await stage.add({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}}) for name in names]


async def untainted(stage, names):
    nodes = await add_nodes(stage, names)
    for node in nodes:
        await stage.change(node, taints=None)
    return nodes


async def layout(stage):
    return " ".join(sorted(node_of(pod) + version_of(pod) for pod in await stage.pods()))


async def test_it_follows_nodes_and_their_labels(staged):
    stage = await staged()
    a, b = await untainted(stage, "ab")
    web = await stage.add(workload("DaemonSet", template=template(nodeSelector={"disk": "ssd"})))
    assert await layout(stage) == ""

    for node in (a, b):
        await stage.patch(node, metadata={"labels": {"disk": "ssd"}})
    assert await layout(stage) == "a1 b1"
    await stage.patch(a, metadata={"labels": {"disk": "hdd"}})
    assert await layout(stage) == "b1"
    await stage.delete(b)
    assert await layout(stage) == ""
    assert (await stage.status(web))["desiredNumberScheduled"] == 0


@pytest.mark.parametrize(
    ("key", "effect", "keeps", "gets"),
    [
        ("mine", "PreferNoSchedule", "a1", "a1"),
        ("mine", "NoSchedule", "a1", ""),
        ("mine", "NoExecute", "", ""),
        ("node.kubernetes.io/unschedulable", "NoSchedule", "a1", "a1"),
        ("node.kubernetes.io/unreachable", "NoExecute", "a1", "a1"),
    ],
)
async def test_taints_decide_where_a_pod_may_stay_and_where_one_is_made(staged, key, effect, keeps, gets):
    stage = await staged()
    [node] = await untainted(stage, "a")
    await stage.add(workload("DaemonSet"))

    await stage.change(node, taints=[{"key": key, "effect": effect}])
    assert await layout(stage) == keeps
    for pod in await stage.pods():
        await stage.delete(pod)
    assert await layout(stage) == gets


@pytest.mark.parametrize(
    ("strategy", "steps"),
    [
        ({"rollingUpdate": {"maxUnavailable": 1}}, ["a2 b1 c1", "a2 b2 c1", "a2 b2 c2"]),
        ({"rollingUpdate": {"maxUnavailable": "50%"}}, ["a2 b2 c1", "a2 b2 c2"]),
        ({"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 2}}, ["a1 a2 b1 b2 c1", "a2 b2 c1 c2", "a2 b2 c2"]),
        ({"type": "OnDelete"}, ["a1 b1 c1"]),
    ],
)
async def test_an_update_keeps_to_its_strategy(staged, strategy, steps):
    stage = await staged()
    await untainted(stage, "abc")
    web = await stage.add(workload("DaemonSet", updateStrategy=strategy))
    await stage.make_ready()

    await stage.change(web, template=template(version="2"))

    for step in steps:
        assert await layout(stage) == step
        await stage.make_ready()
    assert (await stage.status(web))["numberAvailable"] == 3


async def test_a_broken_update_stops_at_one_node_and_its_fix_goes_through(staged):
    stage = await staged()
    await untainted(stage, "ab")
    web = await stage.add(workload("DaemonSet"))
    await stage.make_ready()
    await stage.change(web, template=template(version="2"))

    await stage.change(web, template=template(version="3"))

    assert await layout(stage) == "a3 b1"


async def test_a_pod_that_keeps_failing_is_replaced_ever_more_slowly(staged):
    stage = await staged()
    await untainted(stage, "a")
    await stage.add(workload("DaemonSet"))
    tried = set()

    for _ in range(40):
        [pod] = await stage.pods()
        tried.add(pod["metadata"]["uid"])
        await stage.finish(pod, code=1)
        await stage.settle(1)

    assert len(tried) == 7  # Waits of 0, 1, 2, 4, 8 and 16 seconds.
