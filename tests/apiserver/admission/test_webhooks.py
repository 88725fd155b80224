"""What is particular to mkube. tests/parity/test_webhooks.py has the rest."""

import asyncio
import json
import sys

import pytest

from minikube.api import resources
from minikube.api.errors import ApiError
from minikube.api.resource import Key
from minikube.api.resources import CONFIG_MAPS, LEASES, NAMESPACES, NODES, SECRETS
from minikube.apiserver.admission.webhooks import webhook as calling
from minikube.apiserver.http import app
from minikube.apiserver.server import ApiServer
from tests.support.clusters import run
from tests.support.waiting import eventually
from tests.support.webhooks import add, allow, configuration, deny, rule, webhook

MUTATING, VALIDATING = resources.MUTATING_WEBHOOK_CONFIGURATIONS, resources.VALIDATING_WEBHOOK_CONFIGURATIONS
DEAD = {"url": "https://127.0.0.1:1"}
MAPS = "/api/v1/namespaces/default/configmaps"


def config_map(name, **fields):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default", "name": name}, **fields}


def apply(http, *manifests):
    body = {"apiVersion": "v1", "kind": "List", "items": manifests}
    return http.post("/apply", json=body, headers={"Accept": "application/json"})


async def test_a_configuration_acts_on_the_next_request_and_can_always_be_removed(api):
    for resource, phase in ((MUTATING, "Mutating"), (VALIDATING, "Validating")):
        await api.create(resource, configuration(phase, "dead", webhook(DEAD, rule("*/*"))))
        with pytest.raises(ApiError, match="connection refused"):
            await api.create(CONFIG_MAPS, config_map(phase.lower()))

        await api.patch(resource, Key("", "dead"), {"metadata": {"labels": {"a": "b"}}})
        await api.delete(resource, Key("", "dead"))

        await api.create(CONFIG_MAPS, config_map(phase.lower()))


async def test_a_webhook_that_has_not_answered_since_the_start_lets_the_cluster_recover(
    api, store, webhook_server, monkeypatch
):
    monkeypatch.setattr(calling, "RECOVERY_GRACE_SECONDS", 0)
    replies = iter([(503, b""), None, (503, b"")])

    def handler(review):
        response = {"uid": review["request"]["uid"], "allowed": True}
        return next(replies) or {"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}

    await api.create(VALIDATING, configuration("Validating", "a", webhook(webhook_server.serve(handler), rule("*/*"))))
    await store.delete(
        NAMESPACES.name, Key("", "kube-public"), expected=store.get("namespaces", Key("", "kube-public")).revision
    )
    restarted = ApiServer(store)
    kubelet = restarted.client("kubelet", "system:node:a")

    await restarted.bootstrap()
    await kubelet.create(NODES, {"metadata": {"name": "a"}})

    assert len(webhook_server.reviews) == 1  # After the first failure it was not waited for again.
    await kubelet.create(CONFIG_MAPS, config_map("answered"))
    with pytest.raises(ApiError, match="unable to handle the request"):
        await kubelet.create(LEASES, {"metadata": {"namespace": "kube-node-lease", "name": "a"}})


async def test_a_webhook_that_has_not_answered_since_the_start_still_guards_what_people_and_workloads_write(
    api, store, http, server
):
    await api.create(VALIDATING, configuration("Validating", "dead", webhook(DEAD, rule("*/*"))))
    restarted = ApiServer(store)
    server.registry.admission.validating[:] = restarted.registry.admission.validating
    pod = {"metadata": {"namespace": "default", "name": "a"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}

    with pytest.raises(ApiError, match="connection refused"):
        await restarted.client("replicaset-controller").create(resources.PODS, pod)
    assert (await http.post("/api/v1/nodes", json={"metadata": {"name": "a"}})).status_code == 500


async def test_requests_that_wait_for_a_webhook_shut_out_no_others(api, http, webhook_server, monkeypatch):
    for module in (app, calling):
        monkeypatch.setattr(module, "REQUESTS_IN_FLIGHT", 3)
    slow = webhook_server.admission(lambda _: webhook_server.ending.wait() and None)
    await api.create(MUTATING, configuration("Mutating", "slow", webhook(slow, timeoutSeconds=30)))
    waiting = [asyncio.create_task(http.post(MAPS, json=config_map(name))) for name in "abc"]
    await eventually(lambda: len(webhook_server.reviews) == 3)

    refused = await http.post(MAPS, json=config_map("d"))
    other = await http.post(SECRETS.path("default"), json={"metadata": {"name": "a"}})
    webhook_server.ending.set()

    assert (refused.status_code, other.status_code) == (429, 201)
    assert '3 are already waiting for the webhook "a.example.com"' in refused.json()["message"]
    assert [reply.status_code for reply in await asyncio.gather(*waiting)] == [201] * 3


async def test_the_trial_of_apply_is_a_dry_run(api, http, webhook_server):
    config = webhook_server.admission(lambda _: allow(add("/data", {"a": "1"})))
    await api.create(MUTATING, configuration("Mutating", "a", webhook(config)))

    reply = await apply(http, config_map("a"))

    assert reply.json()["results"][0]["object"]["data"] == {"a": "1"}
    assert [review["request"]["dryRun"] for review in webhook_server.reviews] == [True, False]


async def test_apply_tries_a_file_without_the_files_own_webhooks_and_lists_what_it_applied(http, webhook_server):
    own = configuration("Validating", "own", webhook(webhook_server.admission(lambda _: deny("no"))))

    reply = await apply(http, config_map("before"), own, config_map("after"))

    assert reply.json()["message"].splitlines() == [
        'object 3 (ConfigMap "after"): admission webhook "a.example.com" denied the request: no',
        "applied before that: configmap/before created, "
        "validatingwebhookconfiguration.admissionregistration.k8s.io/own created",
    ]
    assert [review["request"]["dryRun"] for review in webhook_server.reviews] == [False]


async def test_a_file_that_repairs_a_dead_webhook_applies(http, webhook_server):
    await apply(http, configuration("Validating", "own", webhook(DEAD)))
    assert "nothing was written" in (await apply(http, config_map("a"))).text

    repaired = configuration("Validating", "own", webhook(webhook_server.admission(lambda _: None)))

    assert (await apply(http, repaired, config_map("a"))).is_success


async def test_audit_annotations_say_what_each_webhook_did(api, server, webhook_server):
    seen = []

    async def record(request, _store):
        seen.append(request.options.audit_annotations)

    config = webhook_server.admission(lambda _: allow(add("/data", {"a": "1"}), auditAnnotations={"why": "so"}))
    ignored = webhook(DEAD, name="b.example.com", failurePolicy="Ignore")
    await api.create(MUTATING, configuration("Mutating", "c", webhook(config), ignored))
    await api.create(VALIDATING, configuration("Validating", "c", ignored))
    server.registry.admission.validating.append(record)

    await api.create(CONFIG_MAPS, config_map("a"))

    (annotations,) = seen
    about = {"configuration": "c", "webhook": "a.example.com"}
    patch = json.loads(annotations.pop("patch.webhook.admission.k8s.io/round_0_index_0"))
    assert patch == about | {"patch": [add("/data", {"a": "1"})], "patchType": "JSONPatch"}
    assert json.loads(annotations.pop("mutation.webhook.admission.k8s.io/round_0_index_0")) == about | {"mutated": True}
    assert not json.loads(annotations.pop("mutation.webhook.admission.k8s.io/round_0_index_1"))["mutated"]
    assert annotations == {
        "a.example.com/why": "so",
        "failed-open.mutation.webhook.admission.k8s.io/round_0_index_1": "b.example.com",
        "failed-open.validating.webhook.admission.k8s.io/round_0_index_0": "b.example.com",
    }


def test_a_server_with_no_webhooks_loads_none_of_their_code():
    script = (
        "import asyncio, sys; from minikube.apiserver.server import ApiServer; "
        "from minikube.store.memory import MemoryStore\n"
        "async def main(): await ApiServer(MemoryStore()).bootstrap()\n"
        "asyncio.run(main()); print(*sys.modules)"
    )

    assert "admission.webhooks" not in run(sys.executable, "-c", script)
