import pytest

from minikube.api.errors import NotFound
from minikube.api.resources import PODS
from minikube.client.disrupt import disrupt
from minikube.controllers.accounts.defaults import keep_service_account
from tests.support.placement import key, pod, settle


@pytest.mark.looptime
async def test_a_new_pod_with_the_same_name_is_left_alone(api, context, start):
    start(keep_service_account(context))
    await settle()
    first = await api.create(PODS, pod("web-0"))
    await api.delete(PODS, key("web-0"))
    second = await api.create(PODS, pod("web-0"))

    with pytest.raises(NotFound):
        await disrupt(api, first, "PreemptionByScheduler", "making room")

    assert await api.get(PODS, key("web-0")) == second
