"""A reader cannot hang a writer, and /readyz says when writes fail."""

import asyncio

import orjson
import pytest

from minikube.api.errors import InsufficientStorage
from minikube.api.meta import clone
from minikube.api.resources import CONFIG_MAPS, CUSTOM_RESOURCE_DEFINITIONS
from minikube.store.journal import Journal
from minikube.store.memory import MemoryStore
from tests.support.widgets import WIDGET_DEFINITION, WIDGETS


@pytest.fixture
async def store(tmp_path):
    store = MemoryStore(Journal(tmp_path / "store.db"))
    yield store
    await asyncio.wait_for(store.close(), 10)


def version(name, size, **fields):
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": {"size": size}}}}
    return {"name": name, "served": True, "storage": name == "v1", "schema": {"openAPIV3Schema": schema}, **fields}


async def test_a_watch_by_a_field_that_another_version_shapes_otherwise_hangs_no_write(api, http):
    definition, text = clone(WIDGET_DEFINITION), {"type": "string"}
    with_unit = {"type": "object", "properties": {"unit": text}}
    selectable = [{"jsonPath": ".spec.size.unit"}]
    anything = {"x-kubernetes-preserve-unknown-fields": True}  # The stored version must keep both shapes.
    definition["spec"]["versions"] = [version("v1", anything), version("v2", with_unit, selectableFields=selectable)]
    await api.create(CUSTOM_RESOURCE_DEFINITIONS, definition)
    path, metadata = "/apis/example.com/v2/namespaces/default/widgets", {"namespace": "default", "name": "a"}

    async with asyncio.timeout(10), http.stream("GET", f"{path}?watch=1&fieldSelector=spec.size.unit=cm") as watch:
        await asyncio.gather(
            api.create(WIDGETS, {"metadata": metadata, "spec": {"size": "large"}}),
            api.create(CONFIG_MAPS, {"metadata": metadata}),
        )
        sent = {"apiVersion": "example.com/v2", "kind": "Widget", "metadata": {"name": "b"}}
        await http.post(path, json={**sent, "spec": {"size": {"unit": "cm"}}})
        event = orjson.loads(await anext(watch.aiter_lines()))

    assert (event["type"], event["object"]["metadata"]["name"]) == ("ADDED", "b")
    assert len((await http.get(f"{path}?fieldSelector=spec.size.unit=cm")).json()["items"]) == 1


async def test_a_server_whose_writes_fail_is_alive_but_not_ready(http, monkeypatch):
    def refuse(*_):
        raise InsufficientStorage("the disk is full")

    assert (await http.get("/readyz")).status_code == 200
    monkeypatch.setattr(Journal, "append", refuse)

    await http.post(CONFIG_MAPS.path("default"), json={"metadata": {"name": "a"}})

    assert "[-]writes failed: the disk is full" in (await http.get("/readyz")).text
    assert (await http.get("/livez")).status_code == 200
