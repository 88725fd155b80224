"""What admission webhooks can refuse and change, and how their configurations are managed."""

import pytest

from tests.support.conformance import conformance
from tests.support.definitions import DEFINITIONS, definition, served
from tests.support.hooks import GROUP, POD
from tests.support.operations import labelled, operations, unique
from tests.support.pods import Pods, container, pod
from tests.support.policies import expressions
from tests.support.rest import named
from tests.support.waiting import until
from tests.support.webhooks import add, allow, configuration, deny, rule, webhook

VERSION = GROUP.removeprefix("/apis/")
DENIED = 'admission webhook "a.example.com" denied the request: no'
TEXT = {"type": "string"}
ANY_DATA = {"data": {"type": "object", "additionalProperties": TEXT}}


def configurations(rest, phase):
    return operations(rest, VERSION, f"{phase.lower()}webhookconfigurations")


def for_each_phase(mutating, validating):
    phases = [pytest.param("Mutating", marks=mutating), pytest.param("Validating", marks=validating)]
    return pytest.mark.parametrize("phase", phases)


def refuse_bad(request):
    """Objects say in their label `fate` what the webhook should do with them."""
    fate = (request["object"] or request["oldObject"])["metadata"].get("labels", {}).get("fate")
    return deny("no") if fate == ("stay" if request["operation"] == "DELETE" else "bad") else None


def chain(hooks, *rules):
    """Two webhooks, of which the second acts only on what the first did."""

    def step(needed, added):
        return lambda request: allow(add(f"/data/{added}", "yes")) if needed in request["object"]["data"] else None

    return hooks.hook(step("start", "one"), *rules), hooks.hook(step("one", "two"), *rules, name="b.example.com")


def interfering(hooks, phase, **fields):
    answer = allow(add("/data", {"mutated": "yes"})) if phase == "Mutating" else deny("no")
    return webhook(hooks.server.admission(lambda _: answer), namespaceSelector=hooks.own, **fields)


def is_touched(rest, name="trial"):
    """Whether an interfering webhook acts on a new ConfigMap."""
    reply = rest.send("POST", "configmaps", named(name), dryRun="All").json()
    assert reply["kind"] == "ConfigMap" or reply["message"] == DENIED
    return reply["kind"] == "Status" or reply.get("data") == {"mutated": "yes"}


@conformance("Admission webhook, deny create")
def test_bad_pods_and_config_maps_are_refused_except_in_an_exempt_namespace(hooks, rest, namespace):
    mine = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": [rest.namespace, namespace]}
    selector = {"matchExpressions": [mine, {"key": "exempt", "operator": "DoesNotExist"}]}
    rest.patch(f"/api/v1/namespaces/{namespace}", labelled(exempt="yes"))
    judge = hooks.hook(refuse_bad, rule("pods", "configmaps"), namespaceSelector=selector)
    hanging = {"name": "b.example.com", "objectSelector": {"matchLabels": {"fate": "hang"}}, "timeoutSeconds": 1}
    hooks.install(
        "Validating", judge, hooks.hook(lambda _: hooks.server.ending.wait() and None, rule("pods"), **hanging)
    )

    assert rest.post("pods", named("bad", {"fate": "bad"}, spec=POD), 400)["message"] == DENIED
    timed_out = rest.post("pods", named("hung", {"fate": "hang"}, spec=POD), 500)["message"]
    assert "webhook" in timed_out and "deadline" in timed_out, timed_out
    rest.get("pods/hung", 404)
    assert rest.post("configmaps", named("bad", {"fate": "bad"}), 400)["message"] == DENIED
    rest.post("configmaps", named("good"))
    assert rest.put("configmaps/good", named("good", {"fate": "bad"}), 400)["message"] == DENIED
    assert rest.patch("configmaps/good", labelled(fate="bad"), "strategic", 400)["message"] == DENIED
    until(lambda: rest.post(f"/api/v1/namespaces/{namespace}/configmaps", named("bad", {"fate": "bad"})))


@conformance("Admission webhook, deny attach")
def test_attaching_can_be_refused(hooks, module_kubectl):
    module_kubectl.apply(pod("attached", container(stdin=True)))
    Pods(module_kubectl).ready("attached")
    hooks.install("Validating", hooks.hook(lambda _: deny("no"), rule("pods/attach", operations=["CONNECT"])))

    refusal = module_kubectl("attach", "attached", "-i", "-c", "main", check=False)

    assert refusal.returncode and DENIED in refusal.stderr
    options = {"kind": "PodAttachOptions", "apiVersion": "v1", "container": "main"}
    assert hooks.seen[0]["object"] == options | {"stdin": True, "stdout": True, "stderr": True}


@conformance("Admission webhook, deny custom resource create and delete")
def test_each_write_of_a_custom_object_can_be_refused(hooks, rest):
    with served(rest, {}) as things:
        hooks.install("Validating", hooks.hook(refuse_bad, rule("things")))
        path = f"{things.path}/a"

        assert things.create(labels={"fate": "bad"}).json()["message"] == DENIED
        made = rest.post(things.path, things.thing(labels={"fate": "stay"}))
        made["metadata"]["labels"]["fate"] = "bad"
        assert rest.put(path, made, 400)["message"] == rest.delete(path, code=400)["message"] == DENIED
        rest.patch(path, labelled(fate="go"))
        rest.delete(path)


@conformance("Admission webhook, deny custom resource definition")
def test_a_definition_can_be_refused(hooks, rest):
    labels = {"refused": rest.namespace}
    definitions = rule("customresourcedefinitions", operations=["CREATE"])
    hooks.install("Validating", hooks.hook(lambda _: deny("no"), definitions, objectSelector={"matchLabels": labels}))
    refused = definition({}, f"{rest.namespace}.example.com")
    refused["metadata"]["labels"] = labels

    assert rest.post(DEFINITIONS, refused, 400)["message"] == DENIED


@conformance("Admission webhook, honor timeout")
def test_a_slow_webhook_fails_a_write_only_if_it_is_too_slow_and_may_not_be_ignored(hooks, rest):
    def taking(seconds, case, **fields):
        selector = {"objectSelector": {"matchLabels": {"case": case}}, "name": f"{case}.example.com"}
        return hooks.hook(lambda _: allow(warnings=[f"{hooks.server.ending.wait(seconds)}"]), **selector, **fields)

    def create(case):
        return rest.send("POST", "configmaps", named(case, {"case": case}))

    hooks.install(
        "Validating",
        taking(None, "failing", timeoutSeconds=1, failurePolicy="Fail"),
        taking(None, "ignored", timeoutSeconds=1, failurePolicy="Ignore"),
        taking(1.2, "patient", timeoutSeconds=30),
        taking(1.2, "default"),
    )

    assert "/hook-0?timeout=1s" in create("failing").json()["message"]
    outcomes = [
        (reply.status_code, "warning" in reply.headers) for reply in map(create, ("ignored", "patient", "default"))
    ]
    assert outcomes == [(201, False), (201, True), (201, True)]


@conformance("Admission webhook, fail closed")
def test_a_webhook_that_cannot_be_trusted_refuses_every_write(hooks, rest):
    rest.post("configmaps", named("before"))
    hooks.install("Validating", webhook({"url": hooks.server.admission(lambda _: None)["url"]}, failurePolicy="Fail"))

    refusals = [
        rest.post("configmaps", named("after"), 500),
        rest.patch("configmaps/before", labelled(a="b"), code=500),
        rest.delete("configmaps/before", code=500),
    ]

    assert {refusal["reason"] for refusal in refusals} == {"InternalError"}


@conformance("Admission webhook, ordered mutation")
def test_the_second_webhook_sees_what_the_first_added(hooks, rest):
    hooks.install("Mutating", *chain(hooks))

    assert rest.post("configmaps", named("chained", data={"start": ""}))["data"].keys() == {"start", "one", "two"}


@conformance("Admission webhook, mutation with defaulting")
def test_an_added_init_container_gets_its_defaults(hooks, rest):
    patch = add("/spec/initContainers", [{"name": "added", "image": "busybox"}])
    hooks.install("Mutating", hooks.hook(lambda _: allow(patch), rule("pods", operations=["CREATE"])))

    (added,) = rest.post("pods", named("injected", spec=POD))["spec"]["initContainers"]

    assert (added["name"], added["terminationMessagePolicy"]) == ("added", "File")


@conformance("Admission webhook, mutate custom resource")
@conformance("Admission webhook, mutate custom resource with different stored version")
def test_a_custom_object_is_mutated_before_and_after_its_stored_version_changes(hooks, rest):
    with served(rest, ANY_DATA, versions=("v1", "v2")) as things:
        hooks.install("Mutating", *chain(hooks, rule("things", operations=["CREATE", "UPDATE"])))
        assert things.create(data={"start": ""}).json()["data"].keys() == {"start", "one", "two"}

        rest.patch(things.definition, definition(ANY_DATA, things.group, versions=("v2", "v1")), "strategic")
        changes = [add("/data", {"start": "", "new": ""})]
        patched = rest.patch(f"{things.group}/v2:things/a", changes, "json")

        assert patched["data"].keys() == {"start", "new", "one", "two"}


@conformance("Admission webhook, mutate custom resource with pruning")
def test_what_a_webhook_adds_outside_the_schema_is_pruned(hooks, rest):
    with served(rest, {"data": {"type": "object", "properties": {"start": TEXT, "one": TEXT}}}) as things:
        hooks.install("Mutating", *chain(hooks, rule("things", operations=["CREATE"])))

        assert things.create(data={"start": ""}).json()["data"].keys() == {"start", "one"}
        assert len(hooks.seen) == 2


@conformance("Admission webhook, admission control not allowed on webhook configuration objects")
@pytest.mark.parametrize("phase", ["Mutating", "Validating"])
def test_no_webhook_is_asked_about_a_webhook_configuration(hooks, rest, phase):
    with configurations(rest, phase) as steps:
        both = rule("mutatingwebhookconfigurations", "validatingwebhookconfigurations")
        own = {"objectSelector": {"matchLabels": {"operations": steps.label}}}
        hooks.install("Mutating", hooks.hook(lambda _: allow(add("/metadata/labels/mutated", "yes")), both, **own))
        hooks.install("Validating", hooks.hook(lambda _: deny("no"), both, **own))

        metadata = steps.create({})["metadata"]
        steps.delete(metadata["name"])

        assert (metadata["labels"], hooks.seen) == ({"operations": steps.label}, [])


@conformance("Admission webhook, discovery document")
@for_each_phase(
    conformance("Admission webhook, list mutating webhooks"), conformance("Admission webhook, list validating webhooks")
)
def test_ten_configurations_are_listed_and_deleted_by_their_label(hooks, rest, phase):
    with configurations(rest, phase) as steps:
        steps.discover()
        made = {steps.create({"webhooks": [interfering(hooks, phase)]})["metadata"]["name"] for _ in range(10)}

        assert steps.list().keys() == made
        until(lambda: is_touched(rest))
        steps.delete_collection()
        until(lambda: not is_touched(rest))


@for_each_phase(
    conformance("Admission webhook, update mutating webhook"),
    conformance("Admission webhook, update validating webhook"),
)
def test_a_webhook_follows_its_rules_through_an_update_and_a_patch(hooks, rest, phase):
    with configurations(rest, phase) as steps:
        hook = interfering(hooks, phase)
        name = steps.create({"webhooks": [hook]})["metadata"]["name"]
        until(lambda: is_touched(rest))

        steps.update(name, {"webhooks": [hook | {"rules": [rule("configmaps", operations=["UPDATE"])]}]})
        until(lambda: not is_touched(rest))
        rest.patch(steps.path(name), [add("/webhooks/0/rules/0/operations", ["CREATE"])], "json")
        until(lambda: is_touched(rest))


@for_each_phase(
    conformance("Mutating Admission webhook, create and update mutating webhook configuration with matchConditions"),
    conformance(
        "Validating Admission webhook, create and update validating webhook configuration with matchConditions"
    ),
)
def test_match_conditions_are_stored_and_replaced(hooks, rest, phase):
    first = expressions(named="object.metadata.name == 'a'")
    second = first + expressions(placed="object.metadata.namespace == 'b'")
    with configurations(rest, phase) as steps:
        name = steps.create({"webhooks": [interfering(hooks, phase, matchConditions=first)]})["metadata"]["name"]
        assert steps.get(name)["webhooks"][0]["matchConditions"] == first

        steps.update(name, {"webhooks": [interfering(hooks, phase, matchConditions=second)]})

        assert steps.get(name)["webhooks"][0]["matchConditions"] == second


@for_each_phase(
    conformance("Mutating Admission webhook, reject mutating webhook configurations with invalid matchConditions"),
    conformance("Validing Admission webhook, reject validating webhook configurations with invalid matchConditions"),
)
def test_a_match_condition_must_compile(hooks, rest, phase):
    body = configuration(phase, unique("bad"), interfering(hooks, phase, matchConditions=expressions(bad="... [] a")))

    assert "compilation failed" in rest.post(f"{GROUP}/{phase.lower()}webhookconfigurations", body, 422)["message"]


@conformance("Mutating Admission webhook, mutating webhook excluding object with specific name")
def test_a_match_condition_spares_one_name(hooks, rest):
    conditions = expressions(others="object.metadata.name != 'skip-me'")
    hooks.install("Mutating", interfering(hooks, "Mutating", matchConditions=conditions))

    assert (is_touched(rest, "any"), is_touched(rest, "skip-me")) == (True, False)
