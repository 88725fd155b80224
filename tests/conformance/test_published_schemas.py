"""What the OpenAPI documents say of custom kinds, and what kubectl makes of that."""

import json
import re

import pytest

from tests.support.conformance import conformance
from tests.support.definitions import DEFINITIONS, definition, served
from tests.support.waiting import until
from tests.support.webhooks import add

OPEN = {"x-kubernetes-preserve-unknown-fields": True}
PART = {
    "type": "object",
    "required": ["name"],
    "properties": {
        "name": {"type": "string", "description": "What it is called.", "pattern": "^[a-z]+$"},
        "mood": {"type": "string", "enum": ["Glad", "Sad"]},
        "tags": {"type": "array", "description": "Its tags.", "items": {"type": "string"}},
    },
}
PARTS = {"type": "array", "description": "All the parts.", "items": PART}
FIELDS = {"spec": {"type": "object", "description": "What is wanted.", "properties": {"parts": PARTS}}}
OTHER_FIELDS = {"status": {"type": "object", "properties": {"done": {"type": "boolean"}}}}


def published(rest, group):
    """The schemas in /openapi/v2 by "version.Kind", without what the server adds to each."""
    prefix, found = ".".join(reversed(group.split("."))) + ".", {}
    for name, schema in rest.get("/openapi/v2")["definitions"].items():
        if name.startswith(prefix) and not name.endswith("List"):
            version, kind = name.removeprefix(prefix).split(".")
            assert schema.pop("x-kubernetes-group-version-kind") == [{"group": group, "version": version, "kind": kind}]
            own = {k: v for k, v in schema.pop("properties", {}).items() if k not in ("apiVersion", "kind", "metadata")}
            found[f"{version}.{kind}"] = schema | ({"properties": own} if own else {})
    return found


def publishes(rest, group, schemas):
    def check():
        assert published(rest, group) == schemas

    until(check)


def schema(fields):
    return {"type": "object", "properties": fields}


def explains(kubectl, things, field, *parts):
    def check():
        text = kubectl("explain", f"things{field}", f"--api-version={things.group}/v1")
        assert re.search(".*".join(map(re.escape, parts)), text, re.DOTALL), text

    until(check)


def accepts(kubectl, things, **fields):
    for verb in ("create", "apply"):
        until(lambda verb=verb: kubectl(verb, "-f", "-", input=json.dumps(things.thing(verb, **fields))))
        assert things.rest.get(f"{things.path}/{verb}").items() >= fields.items()


@conformance("Custom Resource OpenAPI Publish, with validation schema")
def test_kubectl_enforces_and_explains_a_schema(rest, uncached_kubectl):
    with served(rest, FIELDS, description="A thing to test.") as things:
        publishes(rest, things.group, {"v1.Thing": schema(FIELDS) | {"description": "A thing to test."}})
        accepts(uncached_kubectl, things, spec={"parts": [{"name": "a"}]})
        for spec, words in [
            ({"parts": [{"name": "a", "mood": "Odd"}]}, 'Unsupported value: "Odd"'),
            ({"unknown": True}, 'unknown field "spec.unknown"'),
            ({"parts": [{"mood": "Sad"}]}, "spec.parts[0].name: Required value"),
        ]:
            for verb in ("create", "apply"):
                assert (
                    words
                    in uncached_kubectl(verb, "-f", "-", input=json.dumps(things.thing(spec=spec)), check=False).stderr
                )

        for field, parts in {
            "": ("DESCRIPTION:", "A thing to test.", "apiVersion", "<string>", "APIVersion defines", "What is wanted."),
            ".metadata": (
                "Standard object's metadata",
                "creationTimestamp",
                "<string>",
                "CreationTimestamp is a timestamp",
            ),
            ".spec": ("DESCRIPTION:", "What is wanted.", "FIELDS:", "parts", "<[]Object>", "All the parts."),
            ".spec.parts": ("parts", "<[]Object>", "All the parts.", "What it is called.", "<[]string>", "Its tags."),
        }.items():
            explains(uncached_kubectl, things, field, *parts)
        absent = uncached_kubectl("explain", "things.spec.absent", f"--api-version={things.group}/v1", check=False)
        assert 'field "absent" does not exist' in absent.stderr


@pytest.mark.parametrize(
    ("fields", "root", "shown", "explained"),
    [
        pytest.param(
            {},
            OPEN,
            {"type": "object"},
            ("DESCRIPTION:", "<empty>"),
            marks=conformance("Custom Resource OpenAPI Publish, with x-kubernetes-preserve-unknown-fields in object"),
        ),
        pytest.param(
            FIELDS,
            OPEN,
            {"type": "object"},
            ("KIND:", "Thing"),
            marks=conformance("Custom Resource OpenAPI Publish, with x-kubernetes-preserve-unknown-fields at root"),
        ),
        pytest.param(
            {"spec": FIELDS["spec"] | OPEN},
            {"description": "Its spec is open."},
            schema({"spec": {"description": "What is wanted."} | OPEN}) | {"description": "Its spec is open."},
            ("DESCRIPTION:", "Its spec is open."),
            marks=conformance(
                "Custom Resource OpenAPI Publish, with x-kubernetes-preserve-unknown-fields in embedded object"
            ),
        ),
    ],
    ids=["no-schema", "root", "nested"],
)
def test_kubectl_lets_unknown_fields_through_where_they_are_kept(
    rest, uncached_kubectl, fields, root, shown, explained
):
    with served(rest, fields, **root) as things:
        publishes(rest, things.group, {"v1.Thing": shown})
        accepts(uncached_kubectl, things, **{"unknown" if root == OPEN else "spec": {"b": [{"c": "d"}]}})
        explains(uncached_kubectl, things, "", *explained)


@conformance("Custom Resource OpenAPI Publish, varying groups")
def test_each_group_is_published_while_it_is_defined(rest):
    with served(rest, FIELDS) as first, served(rest, OTHER_FIELDS, versions=("v1beta1", "v1")) as second:
        publishes(rest, first.group, {"v1.Thing": schema(FIELDS)})
        publishes(rest, second.group, dict.fromkeys(("v1.Thing", "v1beta1.Thing"), schema(OTHER_FIELDS)))

    publishes(rest, first.group, {})
    publishes(rest, second.group, {})


@pytest.mark.parametrize(
    "version",
    [
        pytest.param("v1", marks=conformance("Custom Resource OpenAPI Publish, varying kinds")),
        pytest.param("v3", marks=conformance("Custom Resource OpenAPI Publish, varying versions")),
    ],
)
def test_two_definitions_of_one_group_are_published_side_by_side(rest, version):
    with served(rest, FIELDS, versions=("v1", "v2")) as things:
        own = dict.fromkeys(("v1.Thing", "v2.Thing"), schema(FIELDS))
        rest.post(DEFINITIONS, definition(OTHER_FIELDS, things.group, kind="Other", versions=(version,)))
        try:
            publishes(rest, things.group, own | {f"{version}.Other": schema(OTHER_FIELDS)})
        finally:
            rest.delete(f"{DEFINITIONS}/others.{things.group}")
        publishes(rest, things.group, own)


@pytest.mark.parametrize(
    ("change", "left"),
    [
        pytest.param(
            add("/spec/versions/1/name", "v3"),
            ["v1.Thing", "v3.Thing"],
            marks=conformance("Custom Resource OpenAPI Publish, version rename"),
        ),
        pytest.param(
            add("/spec/versions/1/served", False),
            ["v1.Thing"],
            marks=conformance("Custom Resource OpenAPI Publish, stop serving version"),
        ),
    ],
    ids=["renamed", "unserved"],
)
def test_only_the_versions_now_served_are_published(rest, change, left):
    with served(rest, FIELDS, versions=("v1", "v2")) as things:
        publishes(rest, things.group, dict.fromkeys(("v1.Thing", "v2.Thing"), schema(FIELDS)))

        rest.patch(things.definition, [change], "json")

        publishes(rest, things.group, dict.fromkeys(left, schema(FIELDS)))
