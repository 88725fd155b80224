"""No fault in a reader, in the store or in the disk leaves a writer unanswered."""

import asyncio
import threading

import pytest

from minikube.api.errors import ApiError, Expired, Timeout
from minikube.api.resource import Key
from minikube.store import memory
from minikube.store.journal import Journal
from minikube.store.memory import MemoryStore

A, B, C = (Key("", name) for name in "abc")
THING = {"metadata": {}}


def fail(*_, **__):
    raise RuntimeError("a fault")


async def test_a_filter_that_fails_ends_only_its_own_watch(store, things):
    faulty, sound = store.watch(things, store.revision, wanted=fail), store.watch(things, store.revision, wanted=bool)

    async with asyncio.timeout(20):
        await asyncio.gather(*(store.put(things, key, THING, expected=0) for key in (A, B)))
        assert await sound.changes()
        with pytest.raises(Expired, match="a fault"):
            await faulty.changes()


async def test_a_bookmark_never_passes_a_change_that_awaits_its_filter():
    store, bookmarks = MemoryStore(), []
    reader = store.watch("things", store.revision, wanted=bool)
    asyncio.get_running_loop().call_soon(lambda: bookmarks.append(reader.revision))

    written = await store.put("things", A, THING, expected=0)

    assert bookmarks == [written.revision - 1]


async def test_a_write_that_cannot_be_published_is_answered_reported_and_not_lost(tmp_path, monkeypatch):
    store = MemoryStore(Journal(tmp_path / "store.db"))
    monkeypatch.setattr(store, "_publish", fail)

    async with asyncio.timeout(20):
        failures = await asyncio.gather(
            *(store.put("things", key, THING, expected=0) for key in (A, B)), return_exceptions=True
        )

    assert [type(failure) for failure in failures] == [ApiError] * 2
    assert "mkube down" in store.write_problem()
    with pytest.raises(ApiError, match="mkube down"):
        await store.put("things", C, THING, expected=0)
    await store.close()
    assert set(Journal(tmp_path / "store.db").load()[0]["things"]) == {A, B}


async def test_a_hung_disk_is_reported_its_writers_are_answered_and_the_store_recovers(tmp_path, monkeypatch):
    journal, unstuck = Journal(tmp_path / "store.db"), threading.Event()
    store, append = MemoryStore(journal), journal.append
    monkeypatch.setattr(journal, "append", lambda writes: unstuck.wait(20) and append(writes))
    monkeypatch.setattr(memory, "UNREADY_SECONDS", 1)
    monkeypatch.setattr(memory, "GIVE_UP_SECONDS", 1)

    failures = await asyncio.gather(
        *(store.put("things", A, THING, expected=0) for _ in range(2)), return_exceptions=True
    )

    assert [type(failure) for failure in failures] == [Timeout] * 2
    assert "the disk has finished no write" in store.write_problem()
    unstuck.set()
    await store.close()
    assert store.get("things", A) and store.write_problem() is None


async def test_an_ephemeral_store_reuses_no_revision_of_an_earlier_run():
    earlier = await MemoryStore(seed_only=True).put("things", A, THING, expected=0)
    store = MemoryStore(seed_only=True)
    for key in (B, C):
        await store.put("things", key, THING, expected=0)

    with pytest.raises(Expired):
        store.watch("things", earlier.revision)


async def test_marking_and_deleting_is_one_write_to_the_disk(tmp_path, monkeypatch):
    journal, batches = Journal(tmp_path / "store.db"), []
    store, append = MemoryStore(journal), journal.append
    created = await store.put("things", A, THING, expected=0)
    monkeypatch.setattr(journal, "append", lambda writes: (batches.append(writes), append(writes)))

    gone = await store.delete("things", A, expected=created.revision, marked={**THING, "marked": True})
    await store.close()

    assert [len(batch) for batch in batches] == [1]
    assert Journal(tmp_path / "store.db").load() == ({}, gone.revision)
