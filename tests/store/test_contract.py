"""What every back end promises."""

import asyncio
import random

import orjson
import pytest

from minikube.api.errors import Expired
from minikube.api.resource import Key
from minikube.store import watch, watch_cache
from minikube.store.protocol import Stale

A, B, ELSEWHERE = Key("one", "a"), Key("one", "b"), Key("two", "a")


def thing(value):
    return {"metadata": {}, "value": value}


def values(records):
    return [record.object["value"] for record in records]


async def take(reader, count):
    changes = []
    while len(changes) < count:
        changes += await reader.changes()
    return changes


async def test_a_write_is_read_back_with_its_revision(store, things):
    given = thing(1)

    written = await store.put(things, A, given, b'[{"manager":"me"}]', expected=0)

    assert store.get(things, A) == written
    assert written.object == {"metadata": {"resourceVersion": str(written.revision)}, "value": 1}
    assert orjson.loads(written.json)["metadata"]["managedFields"] == [{"manager": "me"}]
    assert given == thing(1)


async def test_a_write_against_another_revision_is_stale(store, things):
    first = await store.put(things, A, thing(1), expected=0)
    second = await store.put(things, A, thing(2), expected=first.revision)

    for expected in (0, first.revision):
        with pytest.raises(Stale):
            await store.put(things, A, thing(3), expected=expected)
        with pytest.raises(Stale):
            await store.delete(things, A, expected=expected)
    assert store.get(things, A) == second


async def test_of_many_racing_creates_exactly_one_wins(stores, things):
    racers = [stores[n % len(stores)].put(things, A, thing(n), expected=0) for n in range(10)]

    outcomes = await asyncio.gather(*racers, return_exceptions=True)

    (winner,) = [outcome for outcome in outcomes if not isinstance(outcome, Stale)]
    assert [store.get(things, A) for store in stores] == [winner] * len(stores)


async def test_every_server_reads_an_acknowledged_write_after_sync(stores, things):
    written = await stores[0].put(things, A, thing(1), expected=0)

    await stores[-1].sync()

    assert stores[-1].get(things, A) == written


async def test_lists_are_in_key_order_and_can_look_back(store, things):
    await store.put(things, ELSEWHERE, thing("elsewhere"), expected=0)
    b = await store.put(things, B, thing("b"), expected=0)
    a = await store.put(things, A, thing("a"), expected=0)
    await store.put(things, A, thing("changed"), expected=a.revision)
    await store.delete(things, B, expected=b.revision)

    assert values(store.list(things)) == ["changed", "elsewhere"]
    assert values(store.list(things, at=a.revision)) == ["a", "b", "elsewhere"]
    assert values(store.list(things, "one", at=b.revision)) == ["b"]


async def test_a_watch_resumes_and_shows_an_object_marked_before_it_is_deleted(store, things):
    first = await store.put(things, A, thing(1), expected=0)
    second = await store.put(things, A, thing(2), expected=first.revision)
    reader = store.watch(things, first.revision)
    gone = await store.delete(things, A, expected=second.revision, marked=thing("marked"))

    changes = await take(reader, 3)

    marked = changes[1].after
    assert [(c.before, c.after, c.deleted) for c in changes] == [
        (first, second, False),
        (second, marked, False),
        (marked, gone, True),
    ]
    assert marked.object["value"] == gone.object["value"] == "marked"
    assert second.revision < marked.revision < gone.revision
    assert reader.revision == gone.revision


async def test_a_watch_sees_only_what_it_asked_for(store, things):
    since = store.revision
    early = store.watch(things, since, namespace="one", name="a")
    for key in (B, ELSEWHERE, A):
        await store.put(things, key, thing(str(key)), expected=0)
    late = store.watch(things, since, namespace="one", wanted=lambda change: change.after.key != B)

    for reader in (early, late):
        assert [change.after.key for change in await reader.changes()] == [A]


async def test_compacted_history_is_expired_but_a_quiet_collection_is_not(store, things, monkeypatch):
    monkeypatch.setattr(watch_cache, "HISTORY_BYTES", 1000)
    since = store.revision
    for number in range(5):
        await store.put(things, Key("", str(number)), thing("x" * 400), expected=0)

    with pytest.raises(Expired, match="too old resource version"):
        store.watch(things, since)
    with pytest.raises(Expired):
        store.list(things, at=since)
    assert store.watch("quiet", since).revision == store.revision


async def test_history_expires_with_age(store, things, monkeypatch):
    since = store.revision
    await store.put(things, A, thing(1), expected=0)
    monkeypatch.setattr(watch_cache, "HISTORY_SECONDS", 0)
    await store.put(things, B, thing(2), expected=0)

    with pytest.raises(Expired):
        store.watch(things, since)
    with pytest.raises(Expired):
        store.list("quiet", at=since)
    assert store.watch("quiet", since).revision == store.revision


async def test_history_holds_no_objects_and_is_replayed_whole_in_parts(store, things, monkeypatch):
    monkeypatch.setattr(watch, "MISSED_AT_ONCE", 2)
    since, written = store.revision, []
    for number in range(5):
        expected = written[-1].revision if written else 0
        written.append(await store.put(things, A, thing(number), b'[{"manager":"me"}]', expected=expected))
    reader, replayed = store.watch(things, since), []

    while len(replayed) < len(written):
        assert reader.revision == written[len(replayed)].revision - 1
        replayed += (change.after for change in await reader.changes())

    assert [record.decoded for record in replayed] == [None] * 5
    assert [(r.object, r.managed_fields) for r in replayed] == [(r.object, r.managed_fields) for r in written]


async def test_a_slow_reader_is_cut_off_and_the_others_are_not(store, things, monkeypatch):
    monkeypatch.setattr(watch, "BUFFER_BYTES", 1000)
    slow, quick = store.watch(things, store.revision), store.watch(things, store.revision)

    for number in range(5):
        await store.put(things, Key("", str(number)), thing("x" * 400), expected=0)
        assert len(await quick.changes()) == 1

    with pytest.raises(Expired, match="behind"):
        await slow.changes()


async def test_an_observer_sees_what_exists_and_each_write_before_the_writer_resumes(store, things):
    await store.put(things, A, thing(1), expected=0)
    seen = []
    store.observe(things, lambda change: seen.append(change.after))

    await store.put(things, B, thing(2), expected=0)

    assert values(seen) == [1, 2]


@pytest.mark.parametrize("seed", range(3))
async def test_concurrent_writers_and_watchers_agree_with_a_serial_model(stores, things, seed):
    chance, acknowledged = random.Random(seed), []
    since = max(store.revision for store in stores)

    async def write(store):
        for _ in range(25):
            key = Key("", chance.choice("abcd"))
            current = store.get(things, key)
            expected = current.revision if current else 0
            deleting = bool(current) and chance.random() < 0.3
            try:
                if deleting:
                    record = await store.delete(things, key, expected=expected)
                else:
                    record = await store.put(things, key, thing(chance.random()), expected=expected)
            except Stale:
                continue
            acknowledged.append((record, expected, deleting))

    async def follow(store, seen):
        reader = store.watch(things, since)
        while True:
            seen.extend(await reader.changes())
            if chance.random() < 0.3:
                reader.close()
                reader = store.watch(things, seen[-1].after.revision)

    histories = [[] for _ in range(4)]
    followers = [asyncio.create_task(follow(stores[n % len(stores)], seen)) for n, seen in enumerate(histories)]
    await asyncio.gather(*(write(stores[n % len(stores)]) for n in range(6)))
    for store in stores:
        await store.sync()
    await asyncio.sleep(0.01)
    for follower in followers:
        follower.cancel()

    model = {}
    acknowledged.sort(key=lambda write: write[0].revision)
    for record, expected, deleting in acknowledged:
        before = model.pop(record.key, None)
        assert expected == (before.revision if before else 0)
        model |= {} if deleting else {record.key: record}
    assert len({record.revision for record, *_ in acknowledged}) == len(acknowledged) > 20
    for seen in histories:
        assert [(c.after, c.before.revision if c.before else 0, c.deleted) for c in seen] == acknowledged
    for store in stores:
        assert list(store.list(things)) == [model[key] for key in sorted(model)]
