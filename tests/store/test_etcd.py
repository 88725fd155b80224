import httpx
import pytest

from minikube.api.errors import Expired, MkubeError, ServiceUnavailable
from minikube.api.resource import Key
from minikube.store.etcd import FORMAT_KEY, EtcdStore
from minikube.store.etcd_gateway import text
from tests.support.etcd import free_port, running_etcd
from tests.support.waiting import eventually

A, B = Key("", "a"), Key("", "b")
THING = {"metadata": {}}


async def test_a_member_that_is_down_is_passed_over(etcd, things):
    store = await EtcdStore.open([f"http://127.0.0.1:{free_port()}", etcd])

    written = await store.put(things, A, THING, expected=0)

    assert store.get(things, A) == written
    await store.close()


async def test_with_no_member_up_the_error_names_the_address():
    nowhere = f"http://127.0.0.1:{free_port()}"

    with pytest.raises(ServiceUnavailable, match=f"etcd at {nowhere} is not serving"):
        await EtcdStore.open([nowhere])


async def test_a_server_that_missed_compacted_changes_reloads_and_expires_its_watches(tmp_path):
    port = free_port()
    with running_etcd(tmp_path, port=port) as url:
        store = await EtcdStore.open([url])
        first = await store.put("things", A, THING, expected=0)
        reader = store.watch("things", first.revision)
    with running_etcd(tmp_path) as elsewhere:
        other = await EtcdStore.open([elsewhere])
        await other.delete("things", A, expected=first.revision)
        second = await other.put("things", B, THING, expected=0)
        httpx.post(f"{elsewhere}/v3/kv/compaction", json={"revision": second.revision, "physical": True})
        await other.close()

    with running_etcd(tmp_path, port=port):
        await eventually(lambda: list(store.list("things")) == [second])
        with pytest.raises(Expired):
            await reader.changes()
        await store.close()


async def test_a_newer_format_is_refused(tmp_path):
    with running_etcd(tmp_path) as url:
        httpx.post(f"{url}/v3/kv/put", json={"key": FORMAT_KEY, "value": text(b"99")})

        with pytest.raises(MkubeError, match="format 99"):
            await EtcdStore.open([url])
