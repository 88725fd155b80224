import pytest

from minikube.api.resource import Key
from minikube.api.resources import (
    CSI_NODES,
    PERSISTENT_VOLUME_CLAIMS,
    PERSISTENT_VOLUMES,
    PODS,
    STORAGE_CLASSES,
    VOLUME_ATTACHMENTS,
)
from minikube.controllers.storage import binder, ephemeral, provisioner
from tests.support.csi import volume_and_claim
from tests.support.placement import ZONE, claim, key, node, placement, pod, settle, volume, why_pending

pytestmark = pytest.mark.looptime


@pytest.fixture(autouse=True)
async def storage(api, context, start, scheduling, tmp_path):
    start(binder.run(context))
    start(ephemeral.run(context))
    start(provisioner.run(context, tmp_path))
    await api.create(STORAGE_CLASSES, provisioner.DEFAULT_CLASS)


async def add_class(api, name, provisioner, **more):
    late = {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}
    await api.create(STORAGE_CLASSES, {"metadata": {"name": name}, **late, **more})


async def test_a_pod_waits_for_its_claim_and_then_follows_the_volume(api, add_nodes):
    await add_nodes(node("a"), node("b"))
    await api.create(PODS, pod("p", claim="data"))
    await settle()
    assert await why_pending(api, "p") == '0/2 nodes are available: persistentvolumeclaim "data" not found.'

    await api.create(PERSISTENT_VOLUME_CLAIMS, claim("data", storageClassName=""))
    await settle()
    assert await why_pending(api, "p") == "0/2 nodes are available: pod has unbound immediate PersistentVolumeClaims."

    await api.create(PERSISTENT_VOLUMES, volume("disk", on="b"))
    await settle()
    assert await placement(api) == {"p": "b"}


async def test_each_local_volume_goes_to_one_consumer(api, add_nodes):
    await add_nodes(node("a"), node("b"), node("c"))
    await add_class(api, "local", "kubernetes.io/no-provisioner")
    for name in "ab":
        await api.create(PERSISTENT_VOLUMES, volume(f"on-{name}", on=name, storageClassName="local"))
    for name in "xyz":
        await api.create(PERSISTENT_VOLUME_CLAIMS, claim(name, storageClassName="local"))
    await settle()

    for name in "xyz":
        await api.create(PODS, pod(name, claim=name))
    await settle()

    nodes = await placement(api)
    assert {nodes["x"], nodes["y"]} == {"a", "b"}
    assert (await api.get(PERSISTENT_VOLUME_CLAIMS, key("x")))["spec"]["volumeName"] == f"on-{nodes['x']}"
    assert "3 node(s) didn't find available persistent volumes to bind" in await why_pending(api, "z")


async def test_a_pod_holds_its_place_unbound_until_a_slow_provisioner_is_done(api, add_nodes):
    await add_nodes(node("a", {ZONE: "a"}, cpu="1"), node("b", {ZONE: "b"}, cpu="1"))
    in_b = [{"matchLabelExpressions": [{"key": ZONE, "values": ["b"]}]}]
    await add_class(api, "slow", "example.com/slow", allowedTopologies=in_b)
    await api.create(PERSISTENT_VOLUME_CLAIMS, claim("data", storageClassName="slow"))
    await api.create(PODS, pod("p", cpu="1", claim="data"))
    await settle()
    await api.create(PODS, pod("rival", cpu="1", nodeSelector={ZONE: "b"}))
    await settle()

    waiting = await api.get(PERSISTENT_VOLUME_CLAIMS, key("data"))
    assert waiting["metadata"]["annotations"]["volume.kubernetes.io/selected-node"] == "b"
    assert await placement(api) == {"p": None, "rival": None}

    made = volume("made", storageClassName="slow", claimRef={"namespace": "default", "name": "data"})
    await api.create(PERSISTENT_VOLUMES, made)
    await settle()
    assert await placement(api) == {"p": "b", "rival": None}


async def test_a_read_write_once_pod_claim_serves_one_pod_at_a_time(api, add_nodes):
    await add_nodes(node("n"))
    await api.create(PERSISTENT_VOLUME_CLAIMS, claim("data", modes=["ReadWriteOncePod"]))
    for name in ("first", "second"):
        await api.create(PODS, pod(name, claim="data"))
        await settle()
    assert "ReadWriteOncePod access mode already in-use" in await why_pending(api, "second")

    await api.delete(PODS, key("first"), grace_seconds=0)
    await settle()

    assert await placement(api) == {"second": "n"}


async def test_an_ephemeral_volume_gets_a_claim_of_its_own_and_never_anothers(api, add_nodes):
    await add_nodes(node("n"))
    scratch = [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim("")["spec"]}}}]
    await api.create(PERSISTENT_VOLUME_CLAIMS, claim("late-scratch"))

    owner = await api.create(PODS, pod("p", volumes=scratch))
    await api.create(PODS, pod("late", volumes=scratch))
    await settle()

    made = await api.get(PERSISTENT_VOLUME_CLAIMS, key("p-scratch"))
    assert made["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"]
    assert await placement(api) == {"p": "n", "late": None}
    assert "pod is not owner" in await why_pending(api, "late")


async def test_a_pod_with_a_local_path_volume_stays_on_this_machine(api, add_nodes):
    await add_nodes(node("here", cpu="1"), node("there", {"mkube.io/joined": "true"}, cpu="64"))
    await api.create(PERSISTENT_VOLUME_CLAIMS, claim("data"))

    await api.create(PODS, pod("p", cpu="1", claim="data"))
    await settle()

    assert await placement(api) == {"p": "here"}


async def test_a_volume_counts_against_a_nodes_limit_once_and_until_it_is_detached(api, add_nodes):
    await add_nodes(node("n"))
    driver = {"name": "disk.test", "nodeID": "n", "allocatable": {"count": 1}}
    await api.create(CSI_NODES, {"metadata": {"name": "n"}, "spec": {"drivers": [driver]}})
    for name in "xy":
        disk, its_claim = volume_and_claim(name, "disk.test")
        await api.create(PERSISTENT_VOLUMES, disk)
        await api.create(PERSISTENT_VOLUME_CLAIMS, {**its_claim, "metadata": key(name)._asdict()})
    for name, claimed in (("first", "x"), ("sharing", "x"), ("other", "y")):
        await api.create(PODS, pod(name, claim=claimed))
        await settle()
    assert await placement(api) == {"first": "n", "sharing": "n", "other": None}

    attached = {"attacher": "disk.test", "nodeName": "n", "source": {"persistentVolumeName": "x"}}
    await api.create(VOLUME_ATTACHMENTS, {"metadata": {"name": "x"}, "spec": attached})
    for name in ("first", "sharing"):
        await api.delete(PODS, key(name), grace_seconds=0)
    await settle()
    assert "1 node(s) exceed max volume count" in await why_pending(api, "other")

    await api.delete(VOLUME_ATTACHMENTS, Key("", "x"))
    await settle()
    assert await placement(api) == {"other": "n"}
