import asyncio
from itertools import pairwise

import pytest

from minikube.api.errors import MkubeError
from minikube.api.resource import Key
from minikube.api.resources import CONFIG_MAPS, EVENTS, NAMESPACES
from minikube.client import events
from minikube.client.loop import Loop, reconciling
from minikube.client.tasks import keep_running

pytestmark = pytest.mark.looptime


def now():
    return asyncio.get_running_loop().time()


async def create(api, name):
    return await api.create(CONFIG_MAPS, {"metadata": {"namespace": "default", "name": name}})


async def test_a_key_queued_while_it_is_worked_on_gets_one_more_pass_afterwards(start):
    passes = []

    async def reconcile(key):
        passes.append(round(now() - began))
        await asyncio.sleep(10)

    began, loop = now(), Loop("test", reconcile)
    start(loop.run())
    for _ in range(5):
        loop.queue.add("key")
        await asyncio.sleep(1)
    await asyncio.sleep(100)

    assert passes == [0, 10]


@pytest.mark.parametrize(("workers", "most_seconds"), [(4, 2), (1, 3001)])
async def test_passes_that_wait_long_get_more_workers_unless_there_must_be_only_one(start, workers, most_seconds):
    done = asyncio.Event()

    async def reconcile(key):
        if key == "quick":
            done.set()
        else:
            await asyncio.sleep(30)

    began, loop = now(), Loop("test", reconcile, workers=workers)
    start(loop.run())
    await asyncio.sleep(0.01)
    tasks_before = len(asyncio.all_tasks())
    for key in (*range(100), "quick"):
        loop.queue.add(key)
    await done.wait()

    assert most_seconds - 2 < now() - began < most_seconds
    await asyncio.sleep(100)
    assert len(asyncio.all_tasks()) == tasks_before + workers - 1  # It began with one.


async def test_workers_are_added_as_needed_up_to_the_number_given(start):
    at_once, running = [], set()

    async def reconcile(key):
        running.add(key)
        at_once.append(len(running))
        await asyncio.sleep(0.01)
        running.remove(key)

    loop, others = Loop("test", reconcile, workers=5), len(asyncio.all_tasks())
    start(loop.run())
    await asyncio.sleep(1)
    assert len(asyncio.all_tasks()) - others == 2  # The loop's own, and one worker.
    for key in range(20):
        loop.queue.add(key)
    await asyncio.sleep(1)

    assert (len(at_once), at_once[:5], max(at_once)) == (20, [1, 2, 3, 4, 5], 5)


async def test_a_failing_object_backs_off_with_one_counted_event_and_holds_up_no_other(api, context, start):
    passes = {"broken": [], "sound": []}

    async def reconcile(config_map):
        if config_map["metadata"]["namespace"] != "default":
            return
        passes[name := config_map["metadata"]["name"]].append(now())
        if name == "broken":
            raise MkubeError("it cannot be done")

    start(reconciling(context, await context.informer(CONFIG_MAPS), reconcile, workers=1).run())
    for name in passes:
        await create(api, name)
    await asyncio.sleep(300)

    waits = [round(later - earlier, 3) for earlier, later in pairwise(passes["broken"])]
    assert waits[:3] == [0.005, 0.01, 0.02] and waits[-1] == 60
    assert len(passes["sound"]) == 1
    (event,) = (await api.list(EVENTS)).items
    assert (event["type"], event["message"], event["count"]) == ("Warning", "it cannot be done", len(passes["broken"]))


async def test_an_error_from_a_terminating_namespace_is_neither_logged_nor_retried(api, start, caplog):
    passes = []

    async def reconcile(name):
        passes.append(name)
        await api.create(CONFIG_MAPS, {"metadata": {"namespace": "going", "name": name}})

    await api.create(NAMESPACES, {"metadata": {"name": "going"}})
    await api.delete(NAMESPACES, Key("", "going"))
    start((loop := Loop("test", reconcile)).run())
    loop.queue.add("late")
    await asyncio.sleep(10)

    assert (passes, caplog.text) == (["late"], "")


async def test_an_object_s_events_are_rate_limited_for_each_reason(api, context):
    subject = await create(api, "chatty")

    for number in range(100):
        context.events.normal(subject, "Chatter", f"number {number}")
    context.events.warning(subject, "Trouble", "this matters")
    await asyncio.sleep(10)

    assert sorted(e["reason"] for e in (await api.list(EVENTS)).items) == ["Chatter"] * events.BURST + ["Trouble"]


async def test_repeats_are_counted_until_their_object_is_gone(api, context):
    await context.informer(CONFIG_MAPS)
    subjects = [await create(api, name) for name in ("gone", "kept")]
    await api.delete(CONFIG_MAPS, Key("default", "gone"))

    for pause in (1, events.FORGET_DELAY_SECONDS, 1):
        for subject in subjects:
            context.events.normal(subject, "Chatter", "again")
        await asyncio.sleep(pause)

    counts = sorted((e["involvedObject"]["name"], e["count"]) for e in (await api.list(EVENTS)).items)
    assert counts == [("gone", 1), ("gone", 2), ("kept", 3)]


async def test_a_crashed_component_is_logged_and_restarted(caplog):
    lives = iter([0, 0, 1])

    async def component():
        return 1 / next(lives)

    await keep_running("the divider", component)

    assert caplog.text.count("the divider crashed and will be restarted") == 2
