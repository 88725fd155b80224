import uuid

import pytest

from minikube.store.etcd import EtcdStore
from minikube.store.journal import Journal
from minikube.store.memory import MemoryStore
from tests.support.etcd import running_etcd


@pytest.fixture(scope="module")
def etcd(tmp_path_factory):
    with running_etcd(tmp_path_factory.mktemp("etcd")) as url:
        yield url


@pytest.fixture(params=["memory", "journal", "etcd"])
async def stores(request, tmp_path):
    """Each API server's view of one store: on etcd there are two."""
    if request.param == "etcd":
        opened = [await EtcdStore.open([request.getfixturevalue("etcd")]) for _ in range(2)]
    else:
        opened = [MemoryStore(Journal(tmp_path / "store.db") if request.param == "journal" else None)]
    yield opened
    for store in opened:
        await store.close()


@pytest.fixture
def store(stores):
    return stores[0]


@pytest.fixture
def things():
    """A collection that no other test uses."""
    return f"things-{uuid.uuid4().hex}"
