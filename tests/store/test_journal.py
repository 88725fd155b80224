import asyncio
import os
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest

from minikube.api.errors import Expired, InsufficientStorage, MkubeError
from minikube.api.resource import Key
from minikube.store.journal import CHECK_SECONDS, FORMAT, LARGEST_BATCH, Journal
from minikube.store.memory import MemoryStore
from minikube.store.reserve import Reserve
from tests.support.disks import small_disk

A, B = Key("one", "a"), Key("", "b")
THING = {"metadata": {}, "value": "a-value-to-find"}


@pytest.fixture
async def path(tmp_path):
    """A closed journal that holds A."""
    store = MemoryStore(Journal(tmp_path / "store.db"))
    await store.put("things", A, THING, b'[{"manager":"me"}]', expected=0)
    await store.close()
    return tmp_path / "store.db"


async def test_a_reopened_store_has_its_objects_and_reuses_no_revision(path):
    store = MemoryStore(Journal(path))
    kept = store.get("things", A)
    doomed = await store.put("things", B, THING, expected=0)
    deletion = await store.delete("things", B, expected=doomed.revision)
    await store.close()

    store = MemoryStore(Journal(path))

    assert list(store.list("things")) == [kept]
    assert kept.managed_fields == b'[{"manager":"me"}]'
    with pytest.raises(Expired):
        store.watch("things", kept.revision)
    assert (await store.put("things", B, THING, expected=0)).revision > deletion.revision


async def test_nobody_sees_a_write_before_it_is_durable_and_a_cancelled_writer_loses_nothing(path):
    store = MemoryStore(Journal(path))
    writer = asyncio.create_task(store.put("things", B, THING, expected=0))
    await asyncio.sleep(0)

    assert store.get("things", B) is None
    writer.cancel()
    await store.close()
    assert MemoryStore(Journal(path)).get("things", B).json == store.get("things", B).json


async def test_more_writes_than_one_batch_are_published_in_order_and_all_kept(path):
    store = MemoryStore(Journal(path))
    reader = store.watch("things", store.revision)
    keys = [Key("many", str(number)) for number in range(3 * LARGEST_BATCH)]

    await asyncio.gather(*(store.put("things", key, THING, expected=0) for key in keys))
    await store.close()

    assert [change.after.key for change in await reader.changes()] == keys
    assert len(MemoryStore(Journal(path)).list("things", "many")) == len(keys)


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: whole[: len(whole) // 2],
        lambda whole: b"not a database" + whole[14:],
        lambda whole: whole.replace(b"a-value-to-find", b"a-value-to-mind"),
    ],
    ids=["emptied", "cut off", "overwritten", "one bit"],
)
def test_a_damaged_journal_is_named_and_left_untouched(path, damage):
    path.write_bytes(damaged := damage(path.read_bytes()))

    with pytest.raises(MkubeError, match=f"{path} is damaged"):
        MemoryStore(Journal(path))
    assert path.read_bytes() == damaged


@pytest.mark.parametrize(
    "damage",
    [
        lambda log: b"",
        lambda log: log[: len(log.rstrip(b"\0")) // 2],
        lambda log: log.replace(b"a-value-to-find", b"a-value-to-mind"),
    ],
    ids=["emptied", "cut off", "one bit"],
)
async def test_a_damaged_log_is_named_and_the_user_may_go_on_without_its_writes(path, damage, tmp_path_factory):
    store = MemoryStore(Journal(path))
    for name in "xyz":
        await store.put("things", Key("", name), THING, expected=0)
    crashed = shutil.copytree(path.parent, tmp_path_factory.mktemp("crash"), dirs_exist_ok=True) / path.name
    await store.close()
    assert len(Journal(crashed).load()[0]["things"]) == 4
    log = crashed.with_name("store.db-wal")
    log.write_bytes(damaged := damage(log.read_bytes()))

    with pytest.raises(MkubeError, match=f"{crashed} is damaged .*had reached .*remove {crashed}-receipt"):
        Journal(crashed).load()

    assert log.read_bytes() == damaged
    crashed.with_name("store.db-receipt").unlink()
    assert A in Journal(crashed).load()[0]["things"]
    assert os.listdir(path.parent) == [path.name]


def test_a_newer_format_is_named_and_left_untouched(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = path.read_bytes()

    with pytest.raises(MkubeError, match=f"has format {FORMAT + 1}.*upgrade mkube"):
        MemoryStore(Journal(path))
    assert path.read_bytes() == before


async def test_a_full_disk_refuses_writes_serves_reads_and_recovers(tmp_path):
    with small_disk(tmp_path, "1m") as disk:
        store = MemoryStore(Journal(tmp_path / "store.db"))
        kept = await store.put("things", A, THING, expected=0)
        disk.fill()

        await asyncio.sleep(CHECK_SECONDS)
        with pytest.raises(InsufficientStorage, match="is full"):
            await store.put("things", B, {**THING, "value": os.urandom(9000).hex()}, expected=0)
        assert list(store.list("things")) == [kept]

        disk.free()
        await store.put("things", B, THING, expected=0)
        await store.close()
        assert len(Journal(tmp_path / "store.db").load()[0]["things"]) == 2


@pytest.mark.parametrize("is_greedy", [False, True], ids=["filled once", "every freed block is taken"])
async def test_deletions_go_through_on_a_full_disk_however_many_heartbeats_came_first(tmp_path, monkeypatch, is_greedy):
    with small_disk(tmp_path, "32m") as disk:
        store = MemoryStore(Journal(tmp_path / "store.db"))
        held = {"metadata": {"finalizers": ["a"]}, "value": "x" * 3000}
        records = [await store.put("things", Key("", str(number)), held, expected=0) for number in range(20)]
        await store.put("things", A, THING, expected=0)
        disk.fill()
        if is_greedy:
            release = Reserve.release
            monkeypatch.setattr(Reserve, "release", lambda reserve: (release(reserve), disk.fill()))
        await asyncio.sleep(CHECK_SECONDS)

        heartbeats = 0
        for _ in range(500):
            with suppress(InsufficientStorage):
                await store.put("things", A, THING, expected=store.get("things", A).revision)
                heartbeats += 1
        for record in records:
            marked = {**held, "metadata": {"finalizers": ["a"], "deletionTimestamp": "2025-01-01T00:00:00Z"}}
            creation = store.put("things", B, THING, expected=0)
            marking = store.put("things", record.key, marked, expected=record.revision)
            refusal, written = await asyncio.gather(creation, marking, return_exceptions=True)
            assert isinstance(refusal, InsufficientStorage)
            await store.delete("things", record.key, expected=written.revision)
        await store.close()
        disk.free()

        assert heartbeats == (0 if is_greedy else 500)
        assert list(Journal(tmp_path / "store.db").load()[0]["things"]) == [A]


async def test_the_reserve_is_taken_again_once_there_is_room(tmp_path):
    with small_disk(tmp_path, "32m") as disk:
        store, spare = MemoryStore(Journal(tmp_path / "store.db")), tmp_path / "store.db-reserve"
        record = await store.put("things", A, {**THING, "value": "x" * 100_000}, expected=0)
        whole = spare.stat().st_size
        disk.fill()
        await asyncio.sleep(CHECK_SECONDS)
        await store.delete("things", A, expected=record.revision)
        assert spare.stat().st_size < whole

        disk.free()
        await store.put("things", B, THING, expected=0)

        assert spare.stat().st_size == whole
        await store.close()
        assert not spare.exists()


async def test_a_new_journal_takes_nothing_from_the_log_of_a_removed_one(path):
    store, log = MemoryStore(Journal(path)), path.with_name("store.db-wal")
    await store.put("things", B, THING, expected=0)
    left_by_a_crash = log.read_bytes()
    await store.close()
    path.unlink()
    log.write_bytes(left_by_a_crash)

    assert Journal(path).load() == ({}, 1)
