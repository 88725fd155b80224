import asyncio

import pytest

from minikube.api.meta import condition_of, is_deleting
from minikube.api.pods import is_ready
from minikube.api.resource import Key
from minikube.api.resources import NODES, PODS
from minikube.controllers import pod_collection
from minikube.controllers.accounts.defaults import keep_service_account
from minikube.controllers.nodes import eviction, lifecycle
from minikube.kubelet.fake import FakeKubelet
from minikube.kubelet.settings import NodeSettings
from tests.support.placement import events, key, names, pod, settle

pytestmark = pytest.mark.looptime
UNREACHABLE = {"unreachable:NoSchedule", "unreachable:NoExecute"}


@pytest.fixture
async def run_node(context, start):
    start(keep_service_account(context))
    return lambda name: start(FakeKubelet(context, NodeSettings(name)).run())


@pytest.fixture
async def run_controllers(context, start):
    return lambda: [
        start(lifecycle.run(context, grace_seconds=12)),
        start(eviction.run(context)),
        start(pod_collection.run(context, grace_seconds=12)),
    ]


@pytest.fixture
async def kubelets(run_node, run_controllers):
    run_controllers()
    return {name: run_node(name) for name in "ab"}


async def taints(api, name):
    present = (await api.get(NODES, Key("", name)))["spec"].get("taints", ())
    return {f"{taint['key'].removeprefix('node.kubernetes.io/')}:{taint['effect']}" for taint in present}


async def set_taints(api, name, *taints):
    await api.patch(NODES, Key("", name), {"spec": {"taints": list(taints)}})
    await settle()


async def run_on(api, node_name, *pods):
    await settle()
    for each in pods:
        await api.create(PODS, {**each, "spec": {**each["spec"], "nodeName": node_name}})
    await settle()


async def test_a_node_that_renews_its_lease_is_left_alone(api, kubelets):
    await settle()
    before = (await api.list(NODES)).items
    assert await taints(api, "a") == set()

    await asyncio.sleep(120)

    assert (await api.list(NODES)).items == before


async def test_a_silent_node_is_out_of_service_within_15_seconds_and_returns(api, kubelets, run_node):
    await run_on(api, "a", pod("p"))

    kubelets["a"].cancel()
    await asyncio.sleep(15)

    ready = condition_of(await api.get(NODES, Key("", "a")), "Ready")
    assert (ready["status"], ready["reason"]) == ("Unknown", "NodeStatusUnknown")
    assert await taints(api, "a") == UNREACHABLE
    assert not is_ready(await api.get(PODS, key("p")))

    run_node("a")
    await asyncio.sleep(400)

    assert await taints(api, "a") == set()
    assert is_ready(await api.get(PODS, key("p")))
    assert await events(api, "TaintManagerEviction") == ["Cancelling deletion of Pod default/p"]


async def test_a_lost_nodes_pods_are_evicted_after_five_minutes_and_go_when_it_is_given_up(api, kubelets):
    await run_on(api, "a", pod("p"))

    kubelets["a"].cancel()
    await asyncio.sleep(300)
    assert not is_deleting(await api.get(PODS, key("p")))
    await asyncio.sleep(15)
    evicted = await api.get(PODS, key("p"))
    assert is_deleting(evicted)
    assert condition_of(evicted, "DisruptionTarget")["reason"] == "DeletionByTaintManager"

    await set_taints(api, "a", {"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"})
    assert await names(api, PODS) == []


async def test_nothing_is_evicted_while_no_node_is_ready(api, kubelets, run_node):
    await run_on(api, "a", pod("p"))

    for kubelet in kubelets.values():
        kubelet.cancel()
    await asyncio.sleep(1000)
    assert await taints(api, "a") == {"unreachable:NoSchedule"}
    assert not is_deleting(await api.get(PODS, key("p")))

    run_node("b")
    await settle()
    assert await taints(api, "a") == UNREACHABLE


async def test_a_cluster_that_resumes_after_a_week_disturbs_nothing(api, run_node, run_controllers):
    running = [run_node("a"), run_node("b"), *run_controllers()]
    await run_on(api, "a", pod("p"))
    for task in running:
        task.cancel()
    await asyncio.sleep(7 * 24 * 3600)

    run_controllers()
    run_node("b")
    await asyncio.sleep(5)
    run_node("a")
    await asyncio.sleep(400)

    assert is_ready(await api.get(PODS, key("p")))
    assert await events(api, "NodeNotReady") == []


async def test_a_cordon_is_mirrored_in_a_taint_beside_the_users_own(api, kubelets):
    await settle()
    await set_taints(api, "a", {"key": "mine", "effect": "NoSchedule"})

    for cordoned, expected in [(True, {"mine:NoSchedule", "unschedulable:NoSchedule"}), (False, {"mine:NoSchedule"})]:
        await api.patch(NODES, Key("", "a"), {"spec": {"unschedulable": cordoned}})
        await settle()
        assert await taints(api, "a") == expected


async def test_no_execute_evicts_at_once_or_after_toleration_seconds_or_never(api, kubelets):
    tolerant = {"key": "k", "operator": "Exists", "effect": "NoExecute"}
    pods = (
        pod("now"),
        pod("later", tolerations=[{**tolerant, "tolerationSeconds": 60}]),
        pod("never", tolerations=[tolerant]),
    )
    await run_on(api, "a", *pods)

    await set_taints(api, "a", {"key": "k", "effect": "NoExecute"})
    await asyncio.sleep(58)
    assert await names(api, PODS) == ["later", "never"]
    await asyncio.sleep(2)
    assert await names(api, PODS) == ["never"]


async def test_the_pods_of_a_deleted_node_are_failed_and_collected(api, kubelets):
    held = pod("held")
    held["metadata"]["finalizers"] = ["example.com/watching"]
    await run_on(api, "a", pod("p"), held)

    kubelets["a"].cancel()
    await api.delete(NODES, Key("", "a"))
    await asyncio.sleep(13)

    [left] = (await api.list(PODS)).items
    assert (left["metadata"]["name"], left["status"]["phase"], is_deleting(left)) == ("held", "Failed", True)
    assert condition_of(left, "DisruptionTarget")["reason"] == "DeletionByPodGC"


async def test_only_the_newest_finished_pods_are_kept(api, kubelets, monkeypatch):
    monkeypatch.setattr(pod_collection, "FINISHED_PODS_KEPT", 2)
    await run_on(api, "a", pod("running"))
    for name in "zyxw":
        await run_on(api, "", pod(name))
        await api.patch(PODS, key(name), {"status": {"phase": "Succeeded"}}, subresource="status")

    await asyncio.sleep(30)

    assert await names(api, PODS) == ["running", "w", "x"]


@pytest.mark.parametrize("seconds", [9, 11, 13, 60])
async def test_a_node_is_not_blamed_for_the_daemon_s_suspension(api, run_node, run_controllers, monkeypatch, seconds):
    loop, suspended = asyncio.get_running_loop(), 0
    awake = loop.time
    monkeypatch.setattr(loop, "time", lambda: awake() + suspended)
    run_controllers()
    kubelet = run_node("a")
    await asyncio.sleep(20)

    kubelet.cancel()  # So that its next heartbeat comes after the controller has woken.
    suspended = seconds
    await asyncio.sleep(3)

    assert condition_of(await api.get(NODES, Key("", "a")), "Ready")["status"] == "True"
