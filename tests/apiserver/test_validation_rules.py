"""CEL rules where mkube has no Kubernetes to compare with: old stored state, and what is loaded."""

import sys

import pytest

from minikube.api.errors import Invalid
from minikube.api.meta import Key, clone
from minikube.api.resource import Resource
from minikube.api.resources import CUSTOM_RESOURCE_DEFINITIONS
from tests.support.clusters import run
from tests.support.definitions import RULES, definition
from tests.support.rest import named
from tests.support.waiting import eventually

THINGS = Resource("example.com/v1", "things", "Thing", namespaced=True)
DEFINITION, THING = Key("", "things.example.com"), Key("default", "a")


def with_rule(rule):
    return definition({"size": {"type": "integer", RULES: [{"rule": rule}]}})


@pytest.fixture
async def broken(api, store):
    """As a version that compiled no rules stored it, with one object."""
    await api.create(CUSTOM_RESOURCE_DEFINITIONS, with_rule("true"))
    thing = named("a", apiVersion="example.com/v1", kind="Thing", size=1)
    thing["metadata"] |= {"namespace": "default", "finalizers": ["example.com/hold"]}
    await api.create(THINGS, thing)
    record = store.get(CUSTOM_RESOURCE_DEFINITIONS.name, DEFINITION)
    stored = clone(record.object)
    stored["spec"]["versions"] = with_rule("self.nope(")["spec"]["versions"]
    stored["metadata"]["generation"] += 1
    await store.put(CUSTOM_RESOURCE_DEFINITIONS.name, DEFINITION, stored, expected=record.revision)


async def test_a_stored_rule_that_does_not_compile_refuses_writes_until_it_is_fixed(api, broken):
    assert (await api.get(THINGS, THING))["size"] == 1
    with pytest.raises(Invalid, match="rule compile error: compilation failed: ERROR"):
        await api.patch(THINGS, THING, {"size": 2})

    await api.patch(CUSTOM_RESOURCE_DEFINITIONS, DEFINITION, with_rule("self < 3"))

    assert (await api.patch(THINGS, THING, {"size": 2}))["size"] == 2


async def test_a_definition_whose_stored_rule_does_not_compile_can_be_changed_and_deleted(
    server, start, api, store, broken
):
    start(server.run())
    await api.patch(CUSTOM_RESOURCE_DEFINITIONS, DEFINITION, {"metadata": {"labels": {"old": "yes"}}})

    await api.delete(THINGS, THING)
    await api.patch(THINGS, THING, {"metadata": {"finalizers": None}})
    await api.delete(CUSTOM_RESOURCE_DEFINITIONS, DEFINITION)

    await eventually(lambda: store.get(CUSTOM_RESOURCE_DEFINITIONS.name, DEFINITION) is None)


def test_custom_resources_without_rules_load_no_cel():
    script = f"""
import asyncio, sys
from minikube.api.resource import Resource
from minikube.api.resources import CUSTOM_RESOURCE_DEFINITIONS
from minikube.apiserver.server import ApiServer
from minikube.store.memory import MemoryStore

async def main():
    server = ApiServer(MemoryStore())
    await server.bootstrap()
    api, things = server.client("test"), Resource("example.com/v1", "things", "Thing", namespaced=True)
    await api.create(CUSTOM_RESOURCE_DEFINITIONS, {definition({})})
    metadata = dict(name="a", namespace="default")
    await api.create(things, dict(apiVersion="example.com/v1", kind="Thing", metadata=metadata))

asyncio.run(main())
print(*sys.modules)
"""
    loaded = run(sys.executable, "-c", script)

    assert "api.cel" not in loaded
    assert "cel_expr_python" not in loaded
