"""What is particular to mkube's conversion: its batches and cache, old data, and work that needs no webhook."""

import asyncio

import pytest

from minikube import diagnose
from minikube.api.errors import ApiError
from minikube.api.resource import Key, Resource
from minikube.api.resources import CONFIG_MAPS, CUSTOM_RESOURCE_DEFINITIONS, NAMESPACES, RESOURCE_QUOTAS
from minikube.apiserver.http import app
from minikube.apiserver.registry import conversion
from minikube.client.protocol import Scope
from minikube.controllers import garbage, namespaces, quota
from tests.support.conversion import GROUP, Converter, definition
from tests.support.waiting import eventually

V1, V2 = (Resource(f"{GROUP}/{version}", "boats", "Boat", namespaced=True) for version in ("v1", "v2"))
A, DEFINITION = Key("default", "a"), Key("", V1.name)
STORE_AT_V2 = [{"op": "replace", "path": f"/spec/versions/{index}/storage", "value": index == 1} for index in (0, 1)]


def boat(name, resource=V1, **spec):
    metadata = {"namespace": "default", "name": name}
    return {"apiVersion": resource.api_version, "kind": "Boat", "metadata": metadata, "spec": spec}


@pytest.fixture
async def webhook(api, webhook_server):
    converter = Converter()
    await api.create(CUSTOM_RESOURCE_DEFINITIONS, definition(webhook_server.serve(converter)))
    return converter


async def test_readers_share_one_call_until_the_definition_changes(api, webhook, webhook_server):
    for index in range(50):
        await api.create(V1, boat(f"b{index}", size=index))
    await api.list(V1)
    assert webhook_server.reviews == []

    await asyncio.gather(*(api.list(V2) for _ in range(5)))
    await api.patch(V1, Key("default", "b0"), {"spec": {"size": 99}})
    assert (await api.list(V2)).items[0]["spec"] == {"replicas": 99}
    await api.patch(CUSTOM_RESOURCE_DEFINITIONS, DEFINITION, {"spec": {"names": {"shortNames": ["bt"]}}})
    await api.list(V2)

    assert [len(review["request"]["objects"]) for review in webhook_server.reviews] == [50, 1, 50]


async def test_calls_and_the_cache_are_bounded(api, webhook, webhook_server, monkeypatch):
    monkeypatch.setattr(conversion, "CACHE_BYTES", 500_000)
    for index in range(4):
        await api.create(V1, boat(f"b{index}", colour="x" * 200_000))

    assert [len(item["spec"]["paint"]) for item in (await api.list(V2)).items] == [200_000] * 4
    await api.get(V2, Key("default", "b3"))
    await api.get(V2, Key("default", "b0"))

    assert [len(review["request"]["objects"]) for review in webhook_server.reviews] == [2, 2, 1]


async def test_what_format_1_stored_unconverted_opens_whole(api, store, webhook):
    stored = boat("a", V1, replicas=3, paint="red")
    stored["metadata"]["uid"] = "u"
    managed = b'[{"apiVersion":"example.com/v2","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{}},"operation":"Update"}]'
    await store.put(V1.name, A, stored, managed, expected=0)

    assert (await api.get(V2, A))["spec"] == {"replicas": 3, "paint": "red"}
    await api.patch(V1, A, {"metadata": {"labels": {"x": "y"}}})
    assert store.get(V1.name, A).object["spec"] == {"size": 3, "colour": "red"}


async def test_apply_converts(http, api, webhook):
    for replicas in (1, 2):
        reply = await http.post("/apply", json=boat("a", V2, replicas=replicas))
        assert reply.status_code == 200, reply.text
        assert (await api.get(V1, A))["spec"] == {"size": replicas}


async def test_a_watch_ends_with_the_error_of_a_failed_conversion(http, api, webhook):
    async with http.stream("GET", f"/apis/{V2.api_version}/boats?watch=1") as reply:
        webhook.is_down = True
        await api.create(V1, boat("a"))
        (line,) = [line async for line in reply.aiter_lines()]

    assert '"type":"ERROR"' in line
    assert "conversion webhook for example.com/v1, Kind=Boat failed" in line


async def test_a_dead_webhook_holds_up_no_other_work(server, api, context, start, webhook):
    await api.create(V1, boat("a", size=1))
    await api.patch(CUSTOM_RESOURCE_DEFINITIONS, DEFINITION, STORE_AT_V2, how="json")
    webhook.is_down = True
    with pytest.raises(ApiError, match="conversion webhook"):
        await api.list(V2)
    (finding,) = await diagnose.why(api, "default")
    assert V1.name in finding.chain[0].name
    for work in (server.run(), garbage.run(context), quota.run(context)):
        start(work)

    await api.create(CONFIG_MAPS, {"metadata": A._asdict()})
    await api.delete(CONFIG_MAPS, A, propagation="Orphan")
    await api.create(RESOURCE_QUOTAS, {"metadata": A._asdict(), "spec": {"hard": {f"count/{V1.name}": "5"}}})

    async def is_done():
        used = (await api.get(RESOURCE_QUOTAS, A))["status"].get("used")
        return used == {f"count/{V1.name}": "1"} and not (await api.list(CONFIG_MAPS, Scope("default"))).items

    await eventually(is_done, within=20)
    await api.delete(CUSTOM_RESOURCE_DEFINITIONS, DEFINITION)
    await eventually(lambda: server.registry.store.get(CUSTOM_RESOURCE_DEFINITIONS.name, DEFINITION) is None)


async def test_a_namespace_with_objects_of_an_old_version_waits_for_the_webhook(api, store, context, start, webhook):
    key = Key("", "going")
    await api.create(NAMESPACES, {"metadata": {"name": key.name}})
    await api.create(V1, boat("a") | {"metadata": {"namespace": key.name, "name": "a"}})
    await api.patch(CUSTOM_RESOURCE_DEFINITIONS, DEFINITION, STORE_AT_V2, how="json")
    webhook.is_down = True
    start(namespaces.run(context))

    await api.delete(NAMESPACES, key)

    await eventually(lambda: b"conversion webhook" in store.get(NAMESPACES.name, key).json)
    webhook.is_down = False
    await eventually(lambda: not store.get(NAMESPACES.name, key) and not store.list(V1.name))


async def test_a_hung_webhook_shuts_out_only_its_own_requests(http, api, webhook, webhook_server, monkeypatch):
    for module in (app, conversion):
        monkeypatch.setattr(module, "REQUESTS_IN_FLIGHT", 1)
    await api.create(V1, boat("a"))
    webhook.tamper = lambda _: webhook_server.ending.wait()
    hung = asyncio.create_task(http.get(V2.path(*A)))
    await eventually(lambda: webhook_server.reviews)

    codes = [(await http.get(resource.path(*A))).status_code for resource in (V1, V2)]
    webhook_server.ending.set()

    assert (codes, (await hung).status_code) == ([200, 429], 200)
