"""CustomResourceDefinitions as objects, their defaults, and strict field validation."""

import json

import pytest
import yaml

from tests.support.conformance import conformance
from tests.support.definitions import definition, served
from tests.support.operations import operations, unique
from tests.support.rest import named, summary
from tests.support.waiting import until
from tests.support.webhooks import add
from tests.support.workloads import workload

TEXT = {"type": "string"}
OPEN = {"x-kubernetes-preserve-unknown-fields": True}
PORTS = {
    "type": "array",
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["port"],
    "items": {"type": "object", "required": ["port"], "properties": {"port": {"type": "integer", "format": "int32"}}},
}
EMBEDDED = {
    "type": "object",
    "x-kubernetes-embedded-resource": True,
    "properties": {"metadata": {"type": "object", "properties": {"name": TEXT}}, "spec": {"type": "object"}},
}
SPEC = {"type": "object", "properties": {"word": TEXT | {"pattern": r"^\w+$"}, "ports": PORTS, "template": EMBEDDED}}


@pytest.fixture
def definitions(rest):
    with operations(rest, "apiextensions.k8s.io/v1", "customresourcedefinitions") as steps:
        yield steps


def new_definition(definitions):
    return definitions.create(definition({}, f"{unique('g')}.example.com"))["metadata"]["name"]


def is_established(definitions, name):
    conditions = definitions.get(name)["status"].get("conditions") or ()
    return any((each["type"], each["status"]) == ("Established", "True") for each in conditions)


@conformance("Custom Resource Definition, discovery")
@conformance("Custom Resource Definition, create")
def test_a_definition_is_served_until_it_is_deleted(rest, definitions):
    definitions.discover("status")
    name = new_definition(definitions)
    path = f"{name.partition('.')[2]}/v1:things"
    until(lambda: rest.get(path))

    definitions.delete(name)

    until(lambda: rest.send("GET", path).status_code == 404)


@conformance("Custom Resource Definition, list")
def test_definitions_are_listed_and_deleted_by_their_label(rest, definitions):
    with served(rest, {}) as others:
        made = {new_definition(definitions) for _ in range(10)}
        until(lambda: all(is_established(definitions, name) for name in made))
        assert definitions.list().keys() == made

        definitions.delete_collection()

        assert "deletionTimestamp" not in rest.get(others.definition)["metadata"]


@conformance("Custom Resource Definition, status sub-resource")
def test_conditions_written_to_a_definitions_status_are_kept(rest, definitions):
    name = new_definition(definitions)
    until(lambda: is_established(definitions, name))
    assert definitions.get(name, "status")["spec"] == definitions.get(name)["spec"]
    updated, patched = ({"type": type_, "status": "True", "message": "by hand"} for type_ in ("Updated", "Patched"))

    conditions = [*definitions.get(name)["status"]["conditions"], updated]
    definitions.update(name, {"status": {"conditions": conditions}}, "status")
    rest.patch(definitions.path(name, "status"), [add("/status/conditions/-", patched)], "json")

    assert {"Updated", "Patched"} <= {each["type"] for each in definitions.get(name, "status")["status"]["conditions"]}


@conformance("Custom Resource Definition, status sub-resource")
def test_a_definitions_conditions_need_only_a_message(rest, definitions):
    name = new_definition(definitions)
    until(lambda: is_established(definitions, name))
    path = definitions.path(name, "status")

    updated = definitions.update(name, {"status": {"conditions": [{"message": "updated"}]}}, "status")
    patched = rest.patch(path, [add("/status/conditions", [{"message": "patched"}])], "json")

    messages = [[each["message"] for each in reply["status"]["conditions"]] for reply in (updated, patched)]
    assert messages == [["updated"], ["patched"]]


@conformance("Custom Resource Definition, watch")
def test_each_watch_sees_the_life_of_its_own_custom_object(rest):
    with served(rest, {"word": TEXT}) as things:
        since = rest.get(things.path)["metadata"]["resourceVersion"]
        with (
            rest.watch(things.path, fieldSelector="metadata.name=a", resourceVersion=since) as of_a,
            rest.watch(things.path, fieldSelector="metadata.name=b", resourceVersion=since) as of_b,
        ):
            for name in "ab":
                things.create(name)
            for name in "ab":
                things.patch(name, word="changed")
            for name in "ab":
                rest.delete(f"{things.path}/{name}")

            for name, events in (("a", of_a), ("b", of_b)):
                assert summary(events, 3) == [("ADDED", name), ("MODIFIED", name), ("DELETED", name)]


@conformance("Custom Resource Definition, defaulting")
def test_a_default_is_stored_by_a_write_and_only_shown_by_a_read(rest):
    def read(name):
        thing = rest.get(f"{things.path}/{name}")
        return thing.get("a"), thing.get("b")

    with served(rest, {"a": TEXT, "b": TEXT}) as things:
        things.create("early")
        things.redefine({"a": TEXT | {"default": "A"}, "b": TEXT})
        until(lambda: read("early") == ("A", None))
        assert things.create("late").json()["a"] == "A"

        things.redefine({"a": TEXT, "b": TEXT | {"default": "B"}})

        until(lambda: read("late") == ("A", "B"))
        assert read("early") == (None, "B")


def strictly(rest, method, path, text, media_type):
    options = {"fieldManager": "test", "fieldValidation": "Strict", "dryRun": "All"}
    return rest.send(method, path, content=text, headers={"Content-Type": media_type}, **options)


def apply_strictly(things, obj, more=""):
    text = yaml.safe_dump(obj, sort_keys=False) + more
    return strictly(things.rest, "PATCH", f"{things.path}/a", text, "application/apply-patch+yaml")


@pytest.fixture(scope="module")
def closed_things(rest):
    with served(rest, {"spec": SPEC}) as things:
        yield things


@pytest.fixture(scope="module")
def open_things(rest):
    with served(rest, {}, **OPEN) as things:
        yield things


@pytest.mark.parametrize(
    ("after", "extra", "words"),
    [
        pytest.param(
            '"spec": {',
            '"unknown": 1, "replicas": 2, "replicas": 3, ',
            'unknown field "spec.unknown", duplicate field "spec.replicas"',
            marks=conformance("Server side field validation, typed object"),
        ),
        pytest.param(
            '"metadata": {',
            '"unknown": 1, ',
            'unknown field "metadata.unknown"',
            marks=conformance("Server side field validation, typed unknown metadata"),
        ),
    ],
    ids=["spec", "metadata"],
)
def test_a_strict_create_names_unknown_and_repeated_fields(rest, after, extra, words):
    text = json.dumps(workload("Deployment")).replace(after, after + extra, 1)

    refusal = strictly(rest, "POST", "apps/v1:deployments", text, "application/json").json()

    preamble = 'Deployment in version "v1" cannot be handled as a Deployment: strict decoding error: '
    assert (refusal["code"], refusal["message"]) == (400, preamble + words)


def test_a_strict_patch_that_repeats_a_field_is_invalid(rest):
    rest.post("configmaps", named("patched"))

    reply = strictly(rest, "PATCH", "configmaps/patched", '{"data":{"a":"1","a":"2"}}', "application/merge-patch+json")

    assert reply.status_code == 422
    assert reply.json()["message"].endswith('strict decoding error: duplicate field "data.a"')


@conformance("Server side field validation, valid CR with validation schema")
def test_a_strict_apply_takes_what_fits_the_schema(closed_things):
    spec = {"word": "yes", "ports": [{"port": 80}]}

    assert apply_strictly(closed_things, closed_things.thing(spec=spec)).json()["spec"] == spec


@conformance("Server side field validation, unknown fields CR no validation schema")
def test_a_strict_apply_takes_any_field_where_there_is_no_schema(open_things):
    spec = {"unknown": "yes", "ports": [{"port": 80}]}

    assert apply_strictly(open_things, open_things.thing(spec=spec)).json()["spec"] == spec


@conformance("Server side field validation, unknown fields CR fails validation")
def test_a_strict_apply_refuses_a_field_outside_the_schema(closed_things):
    refusal = apply_strictly(closed_things, closed_things.thing(unknown=1)).json()

    assert ".unknown: field not declared in schema" in refusal["message"]


@conformance("Server side field validation, unknown metadata")
def test_a_strict_apply_refuses_unknown_metadata_of_the_object_and_of_one_inside_it(rest):
    with served(rest, {"spec": SPEC | OPEN}) as things:
        inner = {"apiVersion": "example.com/v1", "kind": "Part", "metadata": {"name": "a", "unknown": 1}}

        outside = apply_strictly(things, things.thing(metadata=inner["metadata"])).json()
        inside = apply_strictly(things, things.thing(spec={"template": inner})).json()

    assert " .metadata.unknown: field not declared in schema" in outside["message"]
    assert " .spec.template.metadata.unknown: field not declared in schema" in inside["message"]


@conformance("Server side field validation, CR duplicates")
def test_a_strict_apply_refuses_a_repeated_key_even_where_any_field_is_kept(open_things):
    refusal = apply_strictly(open_things, open_things.thing(spec={"word": "one"}), "  word: two\n").json()

    assert refusal["code"] == 400
    assert 'line 7: key "word" already set in map' in refusal["message"]
