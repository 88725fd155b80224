import pytest

from minikube.api.resources import NODES
from minikube.controllers.accounts.defaults import keep_service_account
from minikube.controllers.nodes import lifecycle
from minikube.scheduler import scheduler
from tests.support.placement import settle


@pytest.fixture
async def add_nodes(api, context, start):
    """Nodes that stay Ready but have no kubelet, so a deleted pod lingers until the test removes it."""
    start(lifecycle.run(context, grace_seconds=10**6))
    start(keep_service_account(context))

    async def add_nodes(*nodes):
        for node in nodes:
            await api.create(NODES, node)
        await settle()

    return add_nodes


@pytest.fixture
async def scheduling(context, start):
    return start(scheduler.run(context))
