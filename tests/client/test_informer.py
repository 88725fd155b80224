import asyncio

import pytest

from minikube.api.resource import Key
from minikube.api.resources import CONFIG_MAPS, NAMESPACES, SECRETS
from minikube.client.context import open_context
from minikube.client.informer import Informer, by_label
from minikube.client.protocol import Scope
from minikube.cluster.partition import PartitionableClient
from tests.support.waiting import eventually
from tests.support.workloads import names

pytestmark = pytest.mark.looptime


def config_map(name, **labels):
    return {"metadata": {"namespace": "default", "name": name, "labels": labels}}


def noting(changes):
    return lambda old, new: changes.append(tuple(obj and obj["metadata"]["name"] for obj in (old, new)))


async def test_an_index_follows_changes_and_tells_only_those_concerned(api, context):
    maps, heard = await context.informer(CONFIG_MAPS), []
    by_colour = maps.index(by_label)
    await maps.catch_up(await api.create(CONFIG_MAPS, config_map("a", colour="red")))

    with by_colour.subscription(("default", "colour", "red"), noting(heard)):
        await api.create(CONFIG_MAPS, config_map("b", colour="blue"))
        await maps.catch_up(await api.patch(CONFIG_MAPS, Key("default", "a"), config_map("a", colour="blue")))

    assert heard == [(None, "a"), ("a", "a")]
    assert names(by_colour["default", "colour", "red"]) == []
    assert names(by_colour["default", "colour", "blue"]) == ["a", "b"]


async def test_catching_up_with_the_removal_of_the_last_finalizer_waits_for_the_deletion(api, context):
    maps, key = await context.informer(CONFIG_MAPS), Key("default", "held")
    await api.create(CONFIG_MAPS, {"metadata": {"namespace": "default", "name": "held", "finalizers": ["a.b/c"]}})
    await api.delete(CONFIG_MAPS, key)
    await maps.catch_up(held := await api.get(CONFIG_MAPS, key))
    released = {**held, "metadata": {**held["metadata"], "finalizers": []}}

    waiting = asyncio.create_task(maps.catch_up(released))
    await asyncio.sleep(1)
    assert not waiting.done()
    await api.update(CONFIG_MAPS, released)
    await waiting

    assert maps.get(key) is None


async def test_what_happened_during_an_outage_arrives_as_ordinary_changes(api, start):
    for name in ("kept", "deleted", "replaced"):
        await api.create(CONFIG_MAPS, config_map(name))
    line, heard = PartitionableClient(api), []
    maps = Informer(line, CONFIG_MAPS, Scope("default"))
    start(maps.run())
    await maps.synced.wait()

    with maps.subscription(noting(heard)):
        heard.clear()
        line.partitioned = True
        for name in ("deleted", "replaced"):
            await api.delete(CONFIG_MAPS, Key("default", name))
        last = await api.create(CONFIG_MAPS, config_map("replaced"))
        await asyncio.sleep(10)
        assert heard == []
        line.partitioned = False
        await maps.catch_up(last)

    assert heard == [("deleted", None), ("replaced", None), (None, "replaced")]


async def test_a_shared_cache_that_crashes_is_logged_and_restarted(api, caplog):
    class Garbled(PartitionableClient):
        async def list(self, *arguments):
            if "crashed" not in caplog.text:
                raise ValueError("not JSON")
            return await api.list(*arguments)

    async with open_context(Garbled(api)) as context:
        assert (await context.informer(NAMESPACES)).get(Key("", "default"))

    assert "the cache of namespaces crashed and will be restarted: not JSON" in caplog.text


async def test_a_failing_handler_does_not_affect_the_others(api, context):
    secrets, heard = await context.informer(SECRETS), []

    with secrets.subscription(lambda old, new: 1 / 0), secrets.subscription(noting(heard)):
        await api.create(SECRETS, {"metadata": {"namespace": "default", "name": "a"}})
        await eventually(lambda: heard == [(None, "a")])


async def test_a_shared_informer_stops_when_its_last_user_leaves(api, context):
    with context.informer.using(CONFIG_MAPS) as maps:
        with context.informer.using(CONFIG_MAPS) as same:
            assert same is maps
        await maps.catch_up(await api.create(CONFIG_MAPS, config_map("seen")))

    await api.create(CONFIG_MAPS, config_map("unseen"))
    await asyncio.sleep(10)
    assert names(maps.in_namespace("default")) == ["seen"]
