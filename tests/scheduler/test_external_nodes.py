"""No NetworkPolicy is enforced on a node that Kubernetes' own kubelet runs, so the pods that one selects stay off."""

import pytest

from minikube.api.errors import Forbidden
from minikube.api.meta import is_deleting
from minikube.api.resources import NETWORK_POLICIES, PODS
from minikube.network.policy import external
from minikube.scheduler import scheduler
from tests.support.placement import events, key, node, placement, pod, settle, why_pending

pytestmark = pytest.mark.looptime

DB = {"app": "db"}
POLICY = {"metadata": {"namespace": "default", "name": "closed"}, "spec": {"podSelector": {"matchLabels": DB}}}
WHY = "the NetworkPolicy closed cannot be enforced on real, which is not run by mkube's kubelet"


@pytest.fixture(autouse=True)
async def real_node(add_nodes, context, start):
    start(scheduler.run(context, follow_policies=True))
    start(external.evict_selected_pods(context))
    real = node("real")
    real["status"]["nodeInfo"] = {"containerRuntimeVersion": "containerd://1.7"}
    real["status"]["daemonEndpoints"] = {"kubeletEndpoint": {"Port": 10250}}
    await add_nodes(real)


async def create(api, *pods):
    for each in pods:
        await api.create(PODS, each)
    await settle()


async def test_the_scheduler_passes_the_node_over_while_the_policy_exists(api):
    await api.create(NETWORK_POLICIES, POLICY)
    await create(api, pod("db", DB), pod("other"), pod("host", DB, hostNetwork=True))

    assert await placement(api) == {"db": None, "other": "real", "host": "real"}
    assert "1 node(s) cannot enforce the NetworkPolicy closed" in await why_pending(api, "db")

    await api.delete(NETWORK_POLICIES, key("closed"))
    await settle()
    assert (await placement(api))["db"] == "real"


async def test_it_cannot_be_put_there_by_name_or_by_another_scheduler(api):
    await api.create(NETWORK_POLICIES, POLICY)
    await create(api, pod("db", DB, schedulerName="another"))
    binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": "db"}, "target": {"name": "real"}}

    with pytest.raises(Forbidden, match=WHY):
        await api.create(PODS, pod("named", DB, nodeName="real"))
    with pytest.raises(Forbidden, match=WHY):
        await api.subresource("POST", PODS, key("db"), "binding", binding)


async def test_a_new_policy_or_a_new_label_evicts_it(api, add_nodes):
    await add_nodes(node("own"))
    await create(api, pod("db", DB, nodeName="real"), pod("later", nodeName="real"), pod("safe", DB, nodeName="own"))

    async def evicted():
        await settle()
        return {each["metadata"]["name"] for each in (await api.list(PODS)).items if is_deleting(each)}

    await api.create(NETWORK_POLICIES, POLICY)
    assert await evicted() == {"db"}
    assert await events(api, "NetworkPolicyNotEnforced") == [f"the pod is evicted, because {WHY}"]

    await api.patch(PODS, key("later"), {"metadata": {"labels": DB}})
    assert await evicted() == {"db", "later"}
