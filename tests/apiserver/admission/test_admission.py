"""Admission where it needs concurrency or cluster-wide objects. tests/parity/test_admission.py has the rest."""

import asyncio
from collections import Counter
from itertools import count

import pytest

from minikube.api import resources
from minikube.api.errors import ApiError, Forbidden, NotFound
from minikube.api.meta import key_of
from minikube.api.resource import Key
from minikube.api.resources import NAMESPACES, PODS, RESOURCE_QUOTAS


def pod(namespace="default", **spec):
    containers = [{"name": "main", "image": "busybox"}]
    return {"metadata": {"generateName": "p-", "namespace": namespace}, "spec": {"containers": containers, **spec}}


def named(name, **fields):
    return {"metadata": {"name": name, "namespace": "default"}, **fields}


async def test_concurrent_creates_never_overshoot_a_quota(api, store, monkeypatch):
    put = store.put

    async def slow_put(*arguments, **options):
        await asyncio.sleep(0)  # As a journal or etcd would.
        return await put(*arguments, **options)

    monkeypatch.setattr(store, "put", slow_put)
    await api.create(RESOURCE_QUOTAS, named("few", spec={"hard": {"pods": "5"}}))

    outcomes = await asyncio.gather(*(api.create(PODS, pod()) for _ in range(20)), return_exceptions=True)

    assert len((await api.list(PODS)).items) == 5
    assert sum(isinstance(outcome, Forbidden) for outcome in outcomes) == 15


async def test_writes_under_a_quota_overlap_and_one_that_fails_refuses_no_other(api, store, monkeypatch):
    await api.create(RESOURCE_QUOTAS, named("two", spec={"hard": {"pods": "2"}}))
    put, calls, both_under_way = store.put, count(), asyncio.Barrier(2)

    async def first_two_fail(*arguments, **options):
        if next(calls) >= 2:
            return await put(*arguments, **options)
        await both_under_way.wait()
        raise ApiError("the disk is full")

    monkeypatch.setattr(store, "put", first_two_fail)

    outcomes = await asyncio.gather(*(api.create(PODS, pod()) for _ in range(5)), return_exceptions=True)

    assert Counter(map(type, outcomes)) == {ApiError: 2, dict: 2, Forbidden: 1}


async def test_quota_counts_what_came_before_it_and_is_freed_at_once(api):
    first = await api.create(PODS, pod())
    await api.create(RESOURCE_QUOTAS, named("one", spec={"hard": {"pods": "1"}}))
    with pytest.raises(Forbidden, match="exceeded quota: one, requested: pods=1, used: pods=1, limited: pods=1"):
        await api.create(PODS, pod())

    await api.patch(PODS, key_of(first), {"status": {"phase": "Succeeded"}}, subresource="status")
    second = await api.create(PODS, pod())
    await api.delete(PODS, key_of(second))
    await api.create(PODS, pod())
    await api.delete(RESOURCE_QUOTAS, Key("default", "one"))
    await api.create(PODS, pod())

    assert len((await api.list(PODS)).items) == 3


async def test_a_scoped_quota_leaves_other_pods_alone(api):
    await api.create(RESOURCE_QUOTAS, named("none", spec={"hard": {"pods": "0"}, "scopes": ["Terminating"]}))

    await api.create(PODS, pod())
    with pytest.raises(Forbidden, match="exceeded quota"):
        await api.create(PODS, pod(activeDeadlineSeconds=5))


async def test_nothing_is_created_in_a_namespace_that_is_absent_or_going(api):
    with pytest.raises(NotFound, match='namespaces "brief" not found'):
        await api.create(PODS, pod("brief"))
    await api.create(NAMESPACES, named("brief"))
    await api.create(PODS, pod("brief"))  # Though its default account does not exist yet.
    await api.delete(NAMESPACES, Key("", "brief"))

    with pytest.raises(Forbidden) as forbidden:
        await api.create(PODS, pod("brief"))
    assert forbidden.value.details["causes"][0]["reason"] == "NamespaceTerminating"


async def test_the_default_namespace_cannot_be_deleted(api):
    with pytest.raises(Forbidden, match="this namespace may not be deleted"):
        await api.delete(NAMESPACES, Key("", "default"))


async def test_the_one_default_priority_class_applies_to_pods_that_name_none(api):
    await api.create(resources.PRIORITY_CLASSES, named("usual", value=7, globalDefault=True))

    spec = (await api.create(PODS, pod()))["spec"]

    assert (spec["priorityClassName"], spec["priority"]) == ("usual", 7)
    with pytest.raises(Forbidden, match="Only one default can exist"):
        await api.create(resources.PRIORITY_CLASSES, named("rival", value=8, globalDefault=True))


async def test_a_runtime_class_adds_its_overhead_and_placement(api):
    fields = {"handler": "vm", "overhead": {"podFixed": {"cpu": "1"}}, "scheduling": {"nodeSelector": {"vm": "yes"}}}
    await api.create(resources.RUNTIME_CLASSES, named("vm", **fields))

    spec = (await api.create(PODS, pod(runtimeClassName="vm")))["spec"]

    assert (spec["overhead"], spec["nodeSelector"]) == ({"cpu": "1"}, {"vm": "yes"})


@pytest.mark.parametrize(("asked", "given"), [({}, "usual"), ({"storageClassName": ""}, "")])
async def test_a_claim_is_protected_and_gets_the_default_class_unless_it_asks_for_none(api, asked, given):
    marked = {"name": "usual", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    await api.create(resources.STORAGE_CLASSES, {"metadata": marked, "provisioner": "example.com/disks"})
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, **asked}

    claim = await api.create(resources.PERSISTENT_VOLUME_CLAIMS, named("data", spec=spec))

    assert claim["spec"]["storageClassName"] == given
    assert claim["metadata"]["finalizers"] == ["kubernetes.io/pvc-protection"]


async def test_a_new_node_is_tainted_until_it_is_seen_ready(api):
    node = await api.create(resources.NODES, named("fresh"))

    assert node["spec"]["taints"] == [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]
