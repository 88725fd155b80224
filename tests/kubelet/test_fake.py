"""Fake nodes, and through them the registration and admission that real ones share."""

import asyncio
from ipaddress import ip_address

import pytest

from minikube.api import clock, pods
from minikube.api.address_plan import FAKE_RANGE
from minikube.api.errors import BadRequest
from minikube.api.meta import is_true
from minikube.api.resource import Key
from minikube.api.resources import LEASES, NODES, PODS
from minikube.api.streams import LogOptions
from minikube.kubelet.fake import FakeKubelet
from minikube.kubelet.settings import NodeSettings
from tests.support.pods import container, pod
from tests.support.waiting import eventually

pytestmark = pytest.mark.looptime
NODE, LEASE = Key("", "fake-1"), Key("kube-node-lease", "fake-1")


@pytest.fixture
def boot(context, start):
    async def boot(name="fake-1", **settings):
        kubelet = FakeKubelet(context, NodeSettings(name, **settings))
        task = start(kubelet.run())
        await kubelet.ready.wait()
        return kubelet, task

    return boot


@pytest.fixture
def place(api):
    async def place(name, *containers, node="fake-1", metadata=None, **spec):
        metadata = {"namespace": "default", **(metadata or {})}
        await api.create(PODS, pod(name, *containers, metadata=metadata, nodeName=node, **spec))
        await asyncio.sleep(1)
        return await api.get(PODS, Key("default", name))

    return place


async def test_a_node_registers_as_it_was_told(api, boot):
    taint = {"key": "gpu", "effect": "NoSchedule"}
    await boot(labels={"disk": "ssd"}, taints=[taint], cpu="0.5", memory="1024Mi")

    node = await api.get(NODES, NODE)

    labels = {"disk": "ssd", "mkube.io/fake": "true", "kubernetes.io/hostname": "fake-1"}
    assert node["metadata"]["labels"].items() >= (labels | {"beta.kubernetes.io/os": "linux"}).items()
    assert node["status"]["allocatable"].items() >= {"cpu": "500m", "memory": "1Gi", "pods": "250"}.items()
    assert taint in node["spec"]["taints"] and is_true(node, "Ready")


async def test_an_idle_node_renews_its_lease_and_writes_nothing_else(api, boot):
    await boot()
    before = await api.get(NODES, NODE)

    await asyncio.sleep(600)

    lease = (await api.get(LEASES, LEASE))["spec"]
    assert lease["leaseDurationSeconds"] == 12 and clock.now() - clock.parse(lease["renewTime"]) <= 4
    assert await api.get(NODES, NODE) == before


async def test_a_live_node_corrects_its_status_and_offers_extended_resources(api, boot):
    await boot()
    doubt = {"conditions": [{"type": "Ready", "status": "Unknown"}], "capacity": {"example.com/gpu": "2"}}

    await api.patch(NODES, NODE, {"status": doubt}, how="strategic", subresource="status")
    await asyncio.sleep(0.1)

    node = await api.get(NODES, NODE)
    assert is_true(node, "Ready") and node["status"]["allocatable"]["example.com/gpu"] == "2"


async def test_a_slow_webhook_on_its_status_does_not_cost_a_node_its_lease(api, server, boot):
    async def slow(request, _store):
        if request.subresource == "status" and not is_true(request.old, "Ready"):
            await asyncio.sleep(30)

    await boot()
    server.registry.admission.validating.append(slow)
    await api.patch(NODES, NODE, {"status": {"conditions": []}}, subresource="status")
    await asyncio.sleep(25)

    assert clock.now() - clock.parse((await api.get(LEASES, LEASE))["spec"]["renewTime"]) <= 4
    await asyncio.sleep(10)
    assert is_true(await api.get(NODES, NODE), "Ready")


async def test_pods_are_ready_at_distinct_addresses_which_survive_a_restart(api, boot, place):
    (kubelet, task), _ = await boot(), await boot("fake-2")
    first = await place("a", initContainers=[container(name="init")])
    task.cancel()
    await boot()

    placed = [first, await place("b"), await place("c", node="fake-2")]

    addresses = {ip_address(each["status"]["podIP"]) for each in placed}
    assert all(map(pods.is_ready, placed)) and len(addresses) == 3 and all(each in FAKE_RANGE for each in addresses)
    assert await api.get(PODS, Key("default", "a")) == first
    with pytest.raises(BadRequest, match="only simulated"):
        await kubelet.logs(Key("default", "a"), "main", LogOptions())


async def test_a_pod_that_was_stored_with_a_routable_address_gets_a_new_one(api, boot, place):
    _, task = await boot()
    before = (await place("a"))["status"]
    task.cancel()
    old = {
        "podIP": "100.64.0.2",
        "podIPs": [{"ip": "100.64.0.2"}],
        "hostIP": "100.64.0.1",
        "hostIPs": [{"ip": "100.64.0.1"}],
    }
    await api.patch(PODS, Key("default", "a"), {"status": old}, subresource="status")

    await boot()
    await asyncio.sleep(1)

    assert (await api.get(PODS, Key("default", "a")))["status"] == before


async def test_a_pod_is_refused_while_another_has_the_resources(api, boot, place):
    await boot(cpu="1")
    hungry = container(resources={"requests": {"cpu": "600m"}})
    await place("first", hungry)

    refused = (await place("second", hungry))["status"]
    await api.delete(PODS, Key("default", "first"))
    await asyncio.sleep(1)

    assert (refused["phase"], refused["reason"]) == ("Failed", "OutOfcpu")
    assert refused["message"].endswith("cpu, requested: 600, used: 600, capacity: 1000")
    assert pods.is_ready(await place("third", hungry))


async def test_a_pod_is_refused_for_a_taken_port_or_the_wrong_labels(boot, place):
    await boot()
    server = container(ports=[{"containerPort": 80, "hostPort": 80}])
    await place("first", server)

    assert (await place("second", server))["status"]["reason"] == "NodePorts"
    assert (await place("picky", nodeSelector={"disk": "ssd"}))["status"]["reason"] == "NodeAffinity"


async def test_a_deleted_pod_that_a_finalizer_keeps_has_a_final_phase(api, boot, place):
    await boot()
    await place("held", metadata={"finalizers": ["example.com/hold"]})

    await api.delete(PODS, Key("default", "held"))

    async def ended():
        held = await api.get(PODS, Key("default", "held"))
        return pods.phase(held) == "Failed" and held["metadata"]["deletionGracePeriodSeconds"] == 0

    await eventually(ended)
