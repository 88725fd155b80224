"""Webhooks that are down, slow or have the wrong CA, called for real, and what admission refuses a workload."""

import socket
import time

import pytest

from minikube.api import resources as kinds
from minikube.api.errors import ApiError
from minikube.api.meta import key_of
from minikube.api.resource import Key, Resource
from minikube.apiserver import webhook_calls
from minikube.cluster import certificates
from minikube.diagnose import why
from tests.support import conversion
from tests.support.diagnosis import CRASHED, READY
from tests.support.waiting import eventually
from tests.support.webhooks import allow, deny, encoded, rule, webhook

HOOKS = kinds.VALIDATING_WEBHOOK_CONFIGURATIONS
IN_DEFAULT = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "default"}}}


@pytest.fixture(autouse=True)
def slow_from(monkeypatch):
    """Sets the seconds that make a call slow. At first a busy machine cannot make it so."""

    def slow_from(seconds):
        monkeypatch.setattr(webhook_calls, "SLOW_SECONDS", seconds)

    slow_from(60)
    return slow_from


def another_ca():
    return encoded(certificates.self_signed_ca(certificates.new_key()).certificate)


async def rewire(scene, configuration, **fields):
    await scene.api.patch(HOOKS, key_of(configuration), {"webhooks": [configuration["webhooks"][0] | fields]})


async def refusal(attempt):
    with pytest.raises(ApiError) as refused:
        await attempt
    return refused.value.message


async def unavailable_api_service(scene, message):
    spec = {"group": "a.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec["service"] = {"namespace": "default", "name": "metrics"}
    down = {"type": "Available", "status": "False", "message": message}
    return await scene.make(kinds.API_SERVICES, "v1.a.example.com", spec=spec, status={"conditions": [down]})


async def refused_deployment(scene, message):
    failure = {"type": "ReplicaFailure", "status": "True", "message": message}
    return (await scene.deployment("shop", ready=0, conditions=[failure]))[0]


@pytest.mark.parametrize(("policy", "state"), [("Fail", "refuses the writes"), ("Ignore", "lets writes pass without")])
async def test_the_wrong_ca_is_found_before_any_call(scene, webhook_server, policy, state):
    right = webhook_server.admission(lambda _: None)
    hooks = [webhook(right | {"caBundle": another_ca()}, failurePolicy=policy, **IN_DEFAULT)]
    guard = await scene.make(HOOKS, "guard", webhooks=hooks)

    await scene.finds(HOOKS, guard, state, "signed by unknown authority", "set its caBundle")
    assert (len(await why(scene.api, "default")), await why(scene.api, "kube-public")) == (1, [])

    await rewire(scene, guard, clientConfig=right)
    await scene.is_clear()
    assert webhook_server.reviews == []


async def test_a_certificate_for_another_name_and_a_server_that_is_down(scene, webhook_server):
    config = webhook_server.admission(lambda _: None)
    guard = await scene.make(HOOKS, "guard", webhooks=[webhook(config)])
    webhook_server.certify("elsewhere.test")
    await refusal(scene.make(kinds.CONFIG_MAPS, "a"))
    await scene.finds(HOOKS, guard, "x509", "a certificate for the name")

    webhook_server.certify("127.0.0.1")
    await scene.is_clear()

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        await rewire(scene, guard, clientConfig=config | {"url": f"https://127.0.0.1:{closed.getsockname()[1]}/"})
        await scene.finds(HOOKS, guard, "connection refused", "start its server")


async def test_a_webhook_that_times_out_is_a_fault_until_it_is_given_longer(scene, webhook_server, slow_from):
    config = webhook_server.admission(lambda _: allow(waited=webhook_server.ending.wait()))
    guard = await scene.make(HOOKS, "guard", webhooks=[webhook(config, timeoutSeconds=3)])
    await refusal(scene.make(kinds.CONFIG_MAPS, "a"))
    slow_from(0.01)

    await scene.finds(HOOKS, guard, "deadline exceeded")

    await rewire(scene, guard, timeoutSeconds=30)
    await scene.is_clear()


async def test_a_webhook_that_is_slow_within_its_timeout(scene, webhook_server, slow_from):
    config = webhook_server.admission(lambda _: time.sleep(0.05))
    guard = await scene.make(HOOKS, "guard", webhooks=[webhook(config, timeoutSeconds=30)])
    await scene.make(kinds.CONFIG_MAPS, "a")
    await scene.is_clear()

    slow_from(0.01)
    await scene.make(kinds.CONFIG_MAPS, "b")
    await scene.finds(HOOKS, guard, "delays the writes", "its latest call was slow", "what makes the server slow")

    slow_from(60)
    await scene.is_clear()


@pytest.mark.parametrize(
    ("answer", "fix"), [((404, b""), "correct the path"), ({"response": {"allowed": True}}, "kind and uid")]
)
async def test_the_cure_of_a_failing_webhook_is_seen_by_a_dry_run(scene, webhook_server, answer, fix):
    config = webhook_server.admission(lambda _: None)
    guard = await scene.make(HOOKS, "guard", webhooks=[webhook(config, failurePolicy="Ignore", timeoutSeconds=30)])
    cured = dict(webhook_server.handlers)
    webhook_server.handlers = dict.fromkeys(cured, lambda _: answer)
    await scene.make(kinds.CONFIG_MAPS, "a")
    await scene.finds(HOOKS, guard, "its latest call failed", fix)

    webhook_server.handlers, before = cured, len(webhook_server.reviews)
    await scene.is_clear()

    real, *repeats = (review["request"] for review in webhook_server.reviews)
    assert not real["dryRun"] and len(webhook_server.reviews) == before + 1
    assert all(each["dryRun"] and each["options"]["dryRun"] == ["All"] for each in repeats)


async def test_a_workload_is_followed_through_a_webhook_to_the_pod_behind_it(scene):
    await scene.make(kinds.NAMESPACES, "tools")
    await scene.pod("hook", CRASHED, namespace="tools")
    await scene.service("hook", 443, namespace="tools")
    hooks = [webhook({"service": {"namespace": "tools", "name": "hook"}}, rule("pods"), **IN_DEFAULT)]
    await scene.make(HOOKS, "guard", webhooks=hooks)
    shop = await refused_deployment(scene, await refusal(scene.pod("shop-1")))

    said = await scene.finds(kinds.DEPLOYMENTS, shop, "crashed with exit code 2")

    chain = [line.split("/")[0].strip("└ ") for line in said.splitlines()[:4]]
    assert chain == ["deployment", "validatingwebhookconfiguration", "service", "pod"]


async def test_a_webhook_whose_server_is_scaled_to_zero(scene):
    await scene.deployment("hook", 0)
    await scene.service("hook", 443)
    await scene.is_clear()

    guard = await scene.make(HOOKS, "guard", webhooks=[webhook({"service": {"namespace": "default", "name": "hook"}})])

    await scene.finds(HOOKS, guard, "scaled to zero")


async def test_the_webhook_that_denies_a_workloads_pods_is_named(scene, webhook_server):
    config = webhook_server.admission(lambda _: deny("no team label"))
    await scene.make(HOOKS, "guard", webhooks=[webhook(config, rule("pods"))])
    message = await refusal(scene.pod("shop-1"))
    await scene.is_clear()

    shop = await refused_deployment(scene, message)

    await scene.finds(
        kinds.DEPLOYMENTS, shop, "no team label", '"a.example.com" of validatingwebhookconfiguration/guard'
    )


async def test_the_policy_that_denies_a_workloads_pods_is_named(scene):
    spec = {"matchConstraints": {"resourceRules": [rule("pods")]}, "validations": [{"expression": "false"}]}
    await scene.make(kinds.VALIDATING_ADMISSION_POLICIES, "never", spec=spec)
    binding = {"policyName": "never", "validationActions": ["Deny"]}
    await scene.make(kinds.VALIDATING_ADMISSION_POLICY_BINDINGS, "everywhere", spec=binding)
    await scene.is_clear()

    shop = await refused_deployment(scene, await refusal(scene.pod("shop-1")))

    await scene.finds(kinds.DEPLOYMENTS, shop, 'meet the ValidatingAdmissionPolicy "never"', 'binding "everywhere"')


async def test_a_terminating_namespace_is_not_cured_in_the_pod_template(scene):
    await scene.make(kinds.NAMESPACES, "old")
    await scene.api.delete(kinds.NAMESPACES, Key("", "old"))
    shop = await refused_deployment(scene, await refusal(scene.pod("shop-1", namespace="old")))

    assert "template" not in await scene.finds(kinds.DEPLOYMENTS, shop, "`mkube why namespace/old`")


async def test_a_conversion_webhook_is_checked_before_any_object_needs_it(scene, webhook_server):
    converter = conversion.Converter()
    config = webhook_server.serve(converter)
    boats = await scene.api.create(kinds.CUSTOM_RESOURCE_DEFINITIONS, conversion.definition(config))
    v1 = Resource("example.com/v1", "boats", "Boat")
    await eventually(lambda: scene.api.list(v1))
    await scene.is_clear()

    async def use(client_config):
        patch = {"spec": {"conversion": {"webhook": {"clientConfig": client_config}}}}
        await scene.api.patch(kinds.CUSTOM_RESOURCE_DEFINITIONS, key_of(boats), patch)

    await use({"caBundle": another_ca()})
    await scene.finds(kinds.CUSTOM_RESOURCE_DEFINITIONS, boats, "cannot be converted", "set its caBundle")
    await scene.pod("hook", CRASHED)
    await scene.service("hook", 443)
    await use({"url": None, "service": {"namespace": "default", "name": "hook"}})
    said = await scene.finds(kinds.CUSTOM_RESOURCE_DEFINITIONS, boats, "pod/hook", "exit code 2")
    assert "delete" not in said


async def test_an_api_service_with_the_wrong_ca_leads_to_its_pod(scene):
    await scene.pod("metrics", READY)
    await scene.service("metrics", 443)
    await scene.is_clear()

    served = await unavailable_api_service(scene, "x509: certificate signed by unknown authority")

    await scene.finds(kinds.API_SERVICES, served, "pod/metrics is ready, but fails", "set its caBundle")


async def test_a_policy_that_keeps_the_api_server_from_its_extension(scene):
    await scene.pod("metrics")
    await scene.service("metrics", 443)
    inside = {"podSelector": {}, "ingress": [{"from": [{"podSelector": {}}]}]}
    policy = await scene.make(kinds.NETWORK_POLICIES, "inside", spec=inside)
    await scene.is_clear()

    served = await unavailable_api_service(scene, "context deadline exceeded")
    await scene.finds(kinds.API_SERVICES, served, "inside does not admit the API server", "port 8080")

    await scene.api.patch(kinds.NETWORK_POLICIES, key_of(policy), {"spec": {"ingress": [{}]}})
    await scene.finds(kinds.API_SERVICES, served, "what makes the server slow")
