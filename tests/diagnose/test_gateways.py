"""Routes whose conditions are all true, and which still do not serve."""

import asyncio

import pytest

from minikube.api import resources as kinds
from minikube.api.gateways import CLASSES, CONTROLLER, GATEWAYS, HTTP_ROUTES
from minikube.api.meta import key_of
from tests.support.diagnosis import CRASHED
from tests.support.gateways import gateway, listener, minimal_crds
from tests.support.waiting import eventually

pytestmark = pytest.mark.looptime

EDGE = {"name": "edge", "namespace": "kube-public"}
WEB = {"name": "web", "port": 80}


def holding(*types, **failing):
    conditions = [{"type": type_, "status": "True", "reason": type_} for type_ in types]
    return {
        "conditions": conditions + [{"type": type_, "status": "False", "reason": why} for type_, why in failing.items()]
    }


@pytest.fixture
async def route(scene):
    for definition in minimal_crds():
        await scene.api.create(kinds.CUSTOM_RESOURCE_DEFINITIONS, definition)
    await eventually(lambda: asyncio.gather(*map(scene.api.list, (CLASSES, GATEWAYS, HTTP_ROUTES))))
    await scene.make(CLASSES, "mkube", spec={"controllerName": CONTROLLER}, status=holding("Accepted"))
    spec = gateway("edge", listener("http", 80))["spec"]
    await scene.make(GATEWAYS, "edge", namespace="kube-public", spec=spec, status=holding("Accepted", "Programmed"))
    await scene.pod("web")
    await scene.service("web")

    async def route(name, *backends, parent=EDGE, taken=True):
        parents = [{"parentRef": parent, "controllerName": CONTROLLER, **holding("Accepted", "ResolvedRefs")}]
        spec = {"parentRefs": [parent], "rules": [{"backendRefs": list(backends)}]}
        return await scene.make(HTTP_ROUTES, name, spec=spec, status={"parents": parents} if taken else None)

    await route("fine", WEB)
    await scene.is_clear()
    return route


async def test_a_backend_that_is_scaled_to_zero_matters_only_if_it_has_weight(scene, route):
    await scene.deployment("next", 0)
    await scene.service("next")
    await route("canary", WEB, {"name": "next", "port": 80, "weight": 0})
    await scene.is_clear()

    await scene.finds(HTTP_ROUTES, await route("shop", {"name": "next", "port": 80}), "answers 503", "scaled to zero")


@pytest.mark.parametrize("backends", [[], [WEB | {"weight": 0}]])
async def test_a_rule_with_nowhere_to_send_a_request(scene, route, backends):
    shop = await route("shop", *backends)
    await scene.finds(HTTP_ROUTES, shop, "answers 500", "has no backend")

    redirect = {"filters": [{"type": "RequestRedirect", "requestRedirect": {"scheme": "https"}}]}
    await scene.api.patch(HTTP_ROUTES, key_of(shop), {"spec": {"rules": [redirect]}})
    await scene.is_clear()


async def test_a_route_that_answers_tells_of_the_replica_that_crashes(scene, route):
    await scene.pod("web-2", CRASHED, app="web")

    await scene.finds(HTTP_ROUTES, await route("shop", WEB), "is served", "pod/web-2", "exit code 2")


async def test_a_route_that_names_no_gateway(scene, route):
    shop = await scene.make(HTTP_ROUTES, "shop", spec={"rules": [{"backendRefs": [WEB]}]})

    await scene.finds(HTTP_ROUTES, shop, "no parentRefs")


async def test_a_backend_in_another_namespace_is_followed(scene, route):
    await scene.pod("db", CRASHED, namespace="kube-system")
    await scene.service("db", namespace="kube-system")
    shop = await route("shop", {"name": "db", "namespace": "kube-system", "port": 80})

    await scene.finds(HTTP_ROUTES, shop, "service/db in kube-system", "exit code 2")


async def test_a_gateway_that_is_in_another_namespace(scene, route):
    shop = await route("shop", WEB, parent={"name": "edge"}, taken=False)

    await scene.finds(HTTP_ROUTES, shop, "the Gateway default/edge does not exist", "there is one in kube-public")


async def test_a_route_that_no_controller_takes(scene, route):
    shop = await route("shop", WEB, taken=False)
    await scene.is_clear()
    await asyncio.sleep(11)

    await scene.finds(HTTP_ROUTES, shop, "has not taken it")


async def test_a_route_whose_own_listener_is_broken(scene, route):
    shop = await route("shop", WEB, parent=EDGE | {"sectionName": "https"})
    listeners = [
        {"name": "http", **holding("Accepted")},
        {"name": "https", **holding(ResolvedRefs="InvalidCertificateRef")},
    ]
    await scene.report(GATEWAYS, await scene.api.get(GATEWAYS, key_of({"metadata": EDGE})), {"listeners": listeners})

    await scene.finds(HTTP_ROUTES, shop, "cannot serve its listener https", "correct the certificateRef")
    assert "httproute/fine" not in await scene.survey()


async def test_a_policy_that_keeps_the_proxy_from_a_backend(scene, route):
    await scene.make(
        kinds.NETWORK_POLICIES, "inside", spec={"podSelector": {}, "ingress": [{"from": [{"podSelector": {}}]}]}
    )

    await scene.finds(HTTP_ROUTES, await route("shop", WEB), "inside does not admit mkube's Ingress and Gateway proxy")
