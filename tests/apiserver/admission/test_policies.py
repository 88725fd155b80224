"""What admission policies do beyond the parity scenarios: at once, in /apply, from an older store and without CEL."""

import json
import sys

import pytest
import yaml

from minikube.api.cel import engine
from minikube.api.errors import Invalid
from minikube.api.resource import Key
from minikube.api.resources import CONFIG_MAPS, NAMESPACES, NODES, VALIDATING_WEBHOOK_CONFIGURATIONS
from minikube.api.resources import VALIDATING_ADMISSION_POLICIES as POLICIES
from minikube.api.resources import VALIDATING_ADMISSION_POLICY_BINDINGS as BINDINGS
from tests.support.commands import run
from tests.support.policies import binding, expressions, policy, rule
from tests.support.widgets import WIDGET_DEFINITION

MAPS = CONFIG_MAPS.path("default")


def config_map(name="a", **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default", "name": name}, "data": data}


async def enforce(api, *validations, actions=(), **spec):
    await api.create(POLICIES, policy("p", *validations, **spec))
    await api.create(BINDINGS, binding("p", *actions))


async def store_unchecked(server, resource, obj, change):
    """As a version that compiled nothing would have stored it."""
    stored = json.loads(json.dumps(await server.client("test").create(resource, obj)))
    change(stored)
    revision = int(stored["metadata"].pop("resourceVersion"))
    await server.registry.store.put(resource.name, Key("", stored["metadata"]["name"]), stored, expected=revision)


async def test_each_change_acts_on_the_very_next_write(api):
    await enforce(api, "false")
    with pytest.raises(Invalid, match="failed expression: false"):
        await api.create(CONFIG_MAPS, config_map())

    await api.patch(POLICIES, Key("", "p"), {"spec": {"validations": [{"expression": "object.data.a == '1'"}]}})
    await api.create(CONFIG_MAPS, config_map(a="1"))

    await api.delete(POLICIES, Key("", "p"))
    await api.create(CONFIG_MAPS, config_map("b", a="2"))


async def test_a_parameter_of_a_built_in_kind_acts_at_once(api):
    await api.create(
        POLICIES,
        policy(
            "p",
            "params.data.open == 'yes'",
            rules=[rule("namespaces")],
            paramKind={"apiVersion": "v1", "kind": "ConfigMap"},
        ),
    )
    await api.create(
        BINDINGS, binding("p", paramRef={"namespace": "default", "name": "a", "parameterNotFoundAction": "Deny"})
    )
    await api.create(CONFIG_MAPS, config_map(open="no"))
    with pytest.raises(Invalid, match="failed expression"):
        await api.create(NAMESPACES, {"metadata": {"name": "a"}})

    await api.patch(CONFIG_MAPS, Key("default", "a"), {"data": {"open": "yes"}})
    await api.create(NAMESPACES, {"metadata": {"name": "a"}})


async def test_apply_tries_a_file_against_the_policy_kind_and_parameters_that_it_brings(api, http):
    documents = [
        WIDGET_DEFINITION,
        {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "taken"}},
        policy(
            "p",
            "object.metadata.name != params.metadata.name",
            paramKind={"apiVersion": "example.com/v1", "kind": "Widget"},
        ),
        binding("p", paramRef={"selector": {}, "parameterNotFoundAction": "Deny"}),
        config_map("free"),
    ]

    refused = await http.post("/apply", content=yaml.safe_dump_all([*documents, config_map("taken")]))

    assert "failed expression: object.metadata.name != params.metadata.name" in refused.text
    assert not (await api.list(POLICIES)).items
    assert (await http.post("/apply", content=yaml.safe_dump_all(documents))).is_success
    refused = await http.post("/apply", content=yaml.safe_dump_all([config_map("b"), config_map("taken")]))
    assert refused.status_code == 422
    assert (await http.get(f"{MAPS}/b")).status_code == 404


async def test_audit_annotations_hold_the_first_failure_and_each_distinct_value(server, api, http):
    values = {"name": "string(object.metadata.name)", "blank": "' '", "none": "null", "long": "string(object.data.a)"}
    annotations = [{"key": key, "valueExpression": text} for key, text in values.items()]
    await enforce(api, "true", "false", "1 > 2", actions=["Audit"], auditAnnotations=annotations)
    await api.create(BINDINGS, binding("q", "Audit", policyName="p"))
    seen = []

    async def record(request, _store):
        seen.append(dict(request.options.audit_annotations))

    server.registry.admission.validating.append(record)

    assert (await http.post(MAPS, json=config_map(a="x" * 20_000))).status_code == 201
    assert json.loads(seen[0].pop("validation.policy.admission.k8s.io/validation_failure")) == [
        {
            "message": "failed expression: false",
            "policy": "p",
            "binding": "p",
            "expressionIndex": 1,
            "validationActions": ["Audit"],
        }
    ]
    assert {key: value for key, value in seen[0].items() if key.startswith("p/")} == {
        "p/name": "a",
        "p/long": "x" * 10240,
    }


async def test_a_long_evaluation_can_still_ask_the_authorizer(api, http):
    loops = "object.data.all(a, object.data.exists(b, a == b))"
    await enforce(api, f"{loops} && authorizer.requestResource.check('create').allowed()", "false")

    reply = await http.post(MAPS, json=config_map(**{f"key{n}": "" for n in range(200)}))

    assert reply.json()["message"].endswith("failed expression: false")


async def test_an_expression_can_read_the_managed_fields(api, http):
    await enforce(
        api,
        "variables.meta.managedFields.all(each, each.manager != 'jo')",
        variables=expressions(meta="object.metadata"),
    )

    assert (await http.post(MAPS, json=config_map(a=""), params={"fieldManager": "jo"})).status_code == 422
    assert (await http.post(MAPS, json=config_map(a=""), params={"fieldManager": "sam"})).status_code == 201


async def test_variables_in_a_circle_are_an_error_like_any_other(api):
    await enforce(api, "variables.a > 0", variables=[*expressions(a="1"), *expressions(a="variables.a + variables.a")])

    with pytest.raises(Invalid, match="in a circle"):
        await api.create(CONFIG_MAPS, config_map())


async def test_no_policy_sees_a_review(api, http):
    await enforce(api, "false", rules=[rule("*/*", group="*")])

    assert (await http.post("/apis/authentication.k8s.io/v1/selfsubjectreviews", json={})).status_code == 201


async def test_a_stored_policy_that_does_not_compile_refuses_writes_and_can_be_deleted(server, api):
    held = policy("p", "true")
    held["metadata"]["finalizers"] = ["example.com/hold"]
    await store_unchecked(server, POLICIES, held, lambda p: p["spec"]["validations"][0].update(expression="1 +"))
    await api.create(BINDINGS, binding("p"))

    with pytest.raises(Invalid, match="denied request: compilation error: compilation failed: ERROR: <input>:1:4"):
        await api.create(CONFIG_MAPS, config_map())

    await api.delete(POLICIES, Key("", "p"))
    await api.patch(POLICIES, Key("", "p"), {"metadata": {"finalizers": None}})
    await api.create(CONFIG_MAPS, config_map())


async def test_a_stored_webhook_whose_condition_does_not_compile_refuses_writes_and_can_be_edited(server, api, http):
    webhook = {"name": "a.example.com", "clientConfig": {"url": "https://127.0.0.1:1"}, "rules": [rule("configmaps")]}
    webhook |= {"sideEffects": "None", "admissionReviewVersions": ["v1"]}
    resource, configuration = VALIDATING_WEBHOOK_CONFIGURATIONS, {"metadata": {"name": "a"}, "webhooks": [webhook]}
    await store_unchecked(
        server, resource, configuration, lambda c: c["webhooks"][0].update(matchConditions=expressions(a="1 +"))
    )

    assert "is forbidden: compilation error" in (await http.post(MAPS, json=config_map())).text
    await api.patch(
        resource, Key("", "a"), {"webhooks": [{"name": "a.example.com", "failurePolicy": "Ignore"}]}, how="strategic"
    )
    assert (await http.post(MAPS, json=config_map())).status_code == 201


async def test_without_cel_a_policy_fails_closed_even_under_ignore(server, api, monkeypatch):
    ignoring, never_parsed = policy("p", "true", failurePolicy="Ignore"), {"expression": "'stored' != 'earlier'"}
    await store_unchecked(server, POLICIES, ignoring, lambda p: p["spec"].update(validations=[never_parsed]))
    await api.create(BINDINGS, binding("p"))
    monkeypatch.setitem(sys.modules, "cel_expr_python", None)
    engine.library.cache_clear()

    with pytest.raises(Invalid, match=r"denied request: .*CEL needs the package"):
        await api.create(CONFIG_MAPS, config_map())
    with pytest.raises(Invalid, match="CEL needs the package"):
        await api.create(POLICIES, policy("q", never_parsed))
    await api.delete(POLICIES, Key("", "p"))


async def test_only_the_daemons_own_start_up_writes_pass_a_policy_and_only_while_it_starts(server, api, http):
    await enforce(api, "false", rules=[rule("*/*", group="*")])
    kubelet = server.client("kubelet", "system:node:a")
    server.registry.admission.is_starting = True

    await server.client("mkube").create(NAMESPACES, {"metadata": {"name": "a"}})
    await kubelet.create(NODES, {"metadata": {"name": "a"}})
    assert (await http.post(NODES.path(), json={"metadata": {"name": "b"}})).status_code == 422

    server.registry.admission.is_starting = False
    with pytest.raises(Invalid):
        await kubelet.patch(NODES, Key("", "a"), {"metadata": {"labels": {"a": "b"}}})


def test_a_server_imports_neither_cel_nor_policies_until_it_has_one():
    modules = run(sys.executable, "-c", "import sys, minikube.apiserver.server; print(*sys.modules)").split()

    assert not [name for name in modules if ".cel" in name or "admission.policies" in name]
