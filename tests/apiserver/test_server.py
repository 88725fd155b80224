"""Start-up, background work and the in-process client."""

import asyncio
import subprocess
import sys

import pytest

from minikube.api.errors import NotFound
from minikube.api.meta import key_of
from minikube.api.resource import Key
from minikube.api.resources import CONFIG_MAPS, DEPLOYMENTS, EVENTS, NAMESPACES, PODS, SERVICES
from minikube.apiserver.bootstrap import complete_objects
from minikube.apiserver.server import ApiServer, Settings
from tests.support.waiting import eventually

POD = {"metadata": {"namespace": "default", "name": "a"}, "spec": {"containers": [{"name": "a", "image": "b"}]}}


def event(name):
    return {"metadata": {"namespace": "default", "name": name}, "involvedObject": {"namespace": "default"}}


def test_the_registry_loads_without_the_web_server():
    script = (
        "import sys, minikube.apiserver.server; print({'fastapi', 'uvicorn', 'prometheus_client'} & {*sys.modules})"
    )

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


async def test_a_second_start_writes_nothing(server, store):
    revision = store.revision

    await ApiServer(store).bootstrap()

    assert store.revision == revision


async def test_the_objects_stored_unchecked_are_valid_and_have_their_defaults(api):
    for resource, obj in complete_objects(Settings()):
        stored = await api.get(resource, key_of(obj))

        assert await api.update(resource, stored) == stored


async def test_the_kubernetes_service_comes_back(server, api, start):
    start(server.run())

    await api.delete(SERVICES, Key("default", "kubernetes"))

    async def is_back():
        return [each["spec"]["clusterIP"] for each in (await api.list(SERVICES)).items] == ["10.96.0.1"]

    await eventually(is_back)


@pytest.mark.looptime
async def test_an_event_goes_an_hour_after_its_last_write_even_across_a_restart(api, store, start):
    async def remaining_after(minutes):
        await asyncio.sleep(minutes * 60)
        return [each["metadata"]["name"] for each in (await api.list(EVENTS)).items]

    for name in ("quiet", "repeated"):
        await api.create(EVENTS, event(name))
    await asyncio.sleep(30 * 60)
    start(ApiServer(store).run())
    await api.patch(EVENTS, Key("default", "repeated"), {"count": 2})

    assert await remaining_after(29) == ["quiet", "repeated"]
    assert await remaining_after(2) == ["repeated"]
    assert await remaining_after(30) == []


async def test_concurrent_patches_all_take_effect(api):
    key = key_of(await api.create(CONFIG_MAPS, {"metadata": {"namespace": "default", "name": "a"}}))

    await asyncio.gather(*(api.patch(CONFIG_MAPS, key, {"data": {f"k{n}": ""}}) for n in range(20)))

    assert len((await api.get(CONFIG_MAPS, key))["data"]) == 20


async def test_revisions_share_what_did_not_change(api):
    made = await api.create(PODS, POD)

    labelled = await api.patch(PODS, key_of(made), {"metadata": {"labels": {"a": "b"}}})
    running = await api.update(PODS, {**labelled, "status": {"phase": "Running"}}, subresource="status")

    assert running["spec"] is labelled["spec"] is made["spec"]


async def test_a_deployment_s_status_cannot_change_its_labels(api):
    labels = {"app": "a"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": POD["spec"]}}
    made = await api.create(DEPLOYMENTS, {"metadata": {**POD["metadata"], "labels": labels}, "spec": spec})

    patch = {"metadata": {"labels": {"app": "b"}, "annotations": {"may": "change"}}, "status": {"replicas": 1}}
    patched = await api.patch(DEPLOYMENTS, key_of(made), patch, subresource="status")

    assert (patched["metadata"]["labels"], patched["metadata"]["annotations"]) == (labels, {"may": "change"})


async def test_a_namespace_stays_until_it_is_finalized(api):
    key = key_of(await api.create(NAMESPACES, {"metadata": {"name": "doomed"}}))

    await api.delete(NAMESPACES, key)
    terminating = await api.get(NAMESPACES, key)
    assert terminating["status"]["phase"] == "Terminating"

    await api.update(NAMESPACES, {**terminating, "spec": {"finalizers": []}}, subresource="finalize")
    with pytest.raises(NotFound):
        await api.get(NAMESPACES, key)


async def test_each_stored_collection_is_listed_once(api):
    listed = [(resource.api_version, resource.plural) for resource in await api.resources()]

    assert [each for each in listed if each[1] in ("events", "horizontalpodautoscalers", "nodes", "bindings")] == [
        ("v1", "events"),
        ("v1", "nodes"),
        ("autoscaling/v2", "horizontalpodautoscalers"),
    ]
