import asyncio

import pytest

from minikube.client.context import open_context
from minikube.controllers import manager
from tests.support.workloads import Stage

# Without these, pods stay wherever and however a test puts them.
ABOUT_NODES = ("node-lifecycle", "taint-eviction", "pod-garbage-collector")


@pytest.fixture
def staged(api, start, caplog):
    """`await staged(client)` runs the controllers on `client`, which may be `api` with faults added."""

    async def staged(client=api, moment=0.1):
        async def run():
            async with open_context(client) as context:
                await manager.run(context, manager.Settings(disabled=ABOUT_NODES))

        stage = Stage(api, moment)
        stage.controllers = start(run())
        await asyncio.sleep(moment)
        return stage

    yield staged
    assert not [record.getMessage() for record in caplog.get_records("call") if record.exc_info]
