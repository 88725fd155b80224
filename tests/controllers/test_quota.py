import pytest

from minikube.api.resources import CUSTOM_RESOURCE_DEFINITIONS, PERSISTENT_VOLUME_CLAIMS, PODS, RESOURCE_QUOTAS
from minikube.controllers import quota
from minikube.controllers.accounts.defaults import keep_service_account
from tests.support.placement import claim, key, pod, settle
from tests.support.widgets import WIDGET_DEFINITION, WIDGETS

pytestmark = pytest.mark.looptime


@pytest.fixture(autouse=True)
async def controllers(context, start):
    start(quota.run(context))
    start(keep_service_account(context))


async def limit(api, hard, **spec):
    await api.create(
        RESOURCE_QUOTAS, {"metadata": {"namespace": "default", "name": "q"}, "spec": {"hard": hard, **spec}}
    )
    await settle()


async def used(api):
    await settle()
    return (await api.get(RESOURCE_QUOTAS, key("q")))["status"]["used"]


async def test_usage_follows_objects_as_they_come_finish_and_go(api):
    await limit(api, {"pods": "5", "requests.cpu": "2", "requests.storage": "9Gi"})
    assert await used(api) == {"pods": "0", "requests.cpu": "0", "requests.storage": "0"}

    for name in "abc":
        await api.create(PODS, pod(name, cpu="500m"))
    await api.create(PERSISTENT_VOLUME_CLAIMS, claim("data", "2Gi"))
    assert await used(api) == {"pods": "3", "requests.cpu": "1500m", "requests.storage": "2Gi"}

    await api.delete(PODS, key("a"))
    await api.patch(PODS, key("b"), {"status": {"phase": "Succeeded"}}, subresource="status")
    assert await used(api) == {"pods": "1", "requests.cpu": "500m", "requests.storage": "2Gi"}


async def test_a_scope_narrows_what_is_counted(api):
    await limit(api, {"pods": "5"}, scopes=["BestEffort"])

    await api.create(PODS, pod("modest"))
    await api.create(PODS, pod("demanding", cpu="1"))

    assert await used(api) == {"pods": "1"}


async def test_a_kind_that_is_defined_after_its_quota_is_counted(api):
    await limit(api, {"count/widgets.example.com": "5"})
    await api.create(CUSTOM_RESOURCE_DEFINITIONS, WIDGET_DEFINITION)
    await settle()

    await api.create(
        WIDGETS, {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"namespace": "default", "name": "w"}}
    )

    assert await used(api) == {"count/widgets.example.com": "1"}
