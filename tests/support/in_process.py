"""Fixtures for components tested against the real API machinery, with no process and no socket."""

import asyncio

import pytest

from minikube.api import clock
from minikube.client.context import open_context
from minikube.store.memory import MemoryStore
from minikube.store.records import encode

VIRTUAL_EPOCH = 1_767_225_600  # 2026-01-01T00:00:00Z


class WatchfulStore(MemoryStore):
    """Keeps every record that it ever published, to show that nobody changed a shared object."""

    def __init__(self):
        super().__init__()
        self.published = []

    def _publish(self, collection_name, record, *, deleted):
        self.published.append(record)
        super()._publish(collection_name, record, deleted=deleted)

    def assert_nothing_was_mutated(self):
        for record in self.published:
            assert encode(record.object, record.managed_fields) == record.json, f"{record.key} was changed in place"


@pytest.fixture
async def virtual_clock(request, monkeypatch):
    if request.node.get_closest_marker("looptime"):
        loop = asyncio.get_running_loop()
        monkeypatch.setattr(clock, "source", lambda: VIRTUAL_EPOCH + loop.time())


@pytest.fixture
def store(virtual_clock):
    store = WatchfulStore()
    yield store
    store.assert_nothing_was_mutated()


@pytest.fixture
async def server(store):
    from minikube.apiserver.server import ApiServer

    server = ApiServer(store)
    await server.bootstrap()
    return server


@pytest.fixture
def api(server):
    return server.client("test")


@pytest.fixture
async def context(api):
    """Held open by a task of its own, since pytest sets a fixture up and tears it down in different tasks."""
    opened = asyncio.get_running_loop().create_future()

    async def hold():
        async with open_context(api) as context:
            opened.set_result(context)
            await asyncio.Event().wait()

    holder = asyncio.create_task(hold())
    yield await opened
    await stop([holder])


@pytest.fixture
async def start(virtual_clock):
    """`start(coroutine)` runs it until the test ends, and fails the test if it crashed."""
    tasks = []

    def start(coroutine):
        tasks.append(asyncio.create_task(coroutine))
        return tasks[-1]

    yield start
    await stop(tasks)


async def stop(tasks):
    for task in tasks:
        task.cancel()
    for outcome in await asyncio.gather(*tasks, return_exceptions=True):
        if isinstance(outcome, Exception):
            raise outcome
