from contextlib import suppress
from random import Random

import pytest

from minikube.api import yaml
from minikube.api.errors import BadRequest
from minikube.api.resources import CUSTOM_RESOURCE_DEFINITIONS
from minikube.api.schema import check_structural, custom_schema, decode, schema_for, validate_custom
from minikube.api.schema.patterns import matcher
from minikube.api.schema.string_formats import FORMATS
from tests.support.values import damaged


def parsed(text):
    return yaml.load(f"value: {text}".encode()).documents[0]["value"]


def holding(text):
    return {"type": "object", "properties": {"a": parsed(text)}}


def faults(causes):
    return [f"{cause.field}: {cause.message}" for cause in causes]


RICH = parsed("""
    type: object
    properties:
      spec:
        type: object
        properties:
          size: {type: integer, default: 1, minimum: 1}
          note: {type: string, nullable: true, default: x, pattern: '^[a-z]+$', maxLength: 3}
          name: {type: string, enum: [a, b], format: hostname}
          limits: {type: object, default: {}, properties: {cpu: {x-kubernetes-int-or-string: true, default: 2}}}
          free: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {known: {type: object}}}
          template: {type: object, x-kubernetes-embedded-resource: true, properties: {spec: {type: object}}}
          ports:
            type: array
            x-kubernetes-list-type: map
            x-kubernetes-list-map-keys: [name]
            items:
              type: object
              required: [name]
              properties: {name: {type: string}, port: {maximum: 9, type: number}}
        oneOf: [{required: [size]}, {required: [name]}]
""")
SENT = parsed("""
    metadata: {name: a, colour: red}
    extra: 1
    spec:
      size: null
      note: null
      name: null
      free: {any: {thing: null}, known: {not: 1}}
      template: {apiVersion: v1, kind: Pod, metadata: {labels: {}}, status: {}}
      ports: [{name: a, port: 1, protocol: TCP}]
""")


def test_unknown_fields_are_pruned_and_defaults_applied():
    obj, unknown = decode(custom_schema(RICH), SENT)

    assert obj == parsed("""
        metadata: {name: a}
        spec:
          size: 1
          note: null
          limits: {cpu: 2}
          free: {any: {thing: null}, known: {}}
          template: {apiVersion: v1, kind: Pod, metadata: {}}
          ports: [{name: a, port: 1}]
    """)
    paths = ["metadata.colour", "extra", "spec.free.known.not", "spec.template.status", "spec.ports[0].protocol"]
    assert unknown == [f'unknown field "{path}"' for path in paths]
    assert validate_custom(custom_schema(RICH), obj) == []


@pytest.mark.parametrize(
    ("schema", "value", "fault"),
    [
        ("{type: integer}", "x", 'a: Invalid value: "string": a in body must be of type integer: "string"'),
        (
            "{type: number, maximum: 2, exclusiveMaximum: true}",
            "2",
            "a: Invalid value: 2: a in body should be less than 2",
        ),
        ("{type: string, maxLength: 1}", "ab", "a: Too long: may not be more than 1 byte"),
        ("{type: string, format: ipv4}", "x", 'a: Invalid value: "x": a in body must be of type ipv4: "x"'),
        ("{type: integer, enum: [1, 2]}", "3", 'a: Unsupported value: 3: supported values: "1", "2"'),
        (
            "{type: object, additionalProperties: {type: array, maxItems: 0}}",
            "{'007': [1]}",
            "a.007: Too many: 1: must have at most 0 items",
        ),
        ("{type: array, x-kubernetes-list-type: set, items: {type: string}}", "[a, a]", 'a[1]: Duplicate value: "a"'),
        ("{type: object, x-kubernetes-embedded-resource: true}", "{kind: Pod}", "a.apiVersion: Required value"),
        ("{type: string, not: {enum: [x]}}", "x", '<nil>: Invalid value: "": "a" must not validate the schema (not)'),
    ],
)
def test_errors_are_in_kubernetes_words(schema, value, fault):
    assert faults(validate_custom(custom_schema(holding(schema)), {"a": parsed(value)})) == [fault]


def test_an_update_may_keep_a_value_that_the_schema_has_since_forbidden():
    def spec(*ports):
        return {"spec": {"size": 0, "ports": [{"name": name, "port": port} for name, port in ports]}}

    causes = validate_custom(custom_schema(RICH), spec(("new", 10), ("old", 10)), spec(("old", 10)))

    assert [cause.field for cause in causes] == ["spec.ports[0].port"]


@pytest.mark.parametrize("count", [200, 30_000])
def test_many_old_errors_do_not_hide_a_new_one(count):
    schema = custom_schema(holding("{type: object, additionalProperties: {type: string}}"))
    old = {f"k{number}": 1 for number in range(count)}

    assert validate_custom(schema, {"a": {**old, "z": 1}}, {"a": old})


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"(?i)^abort\z", "ABORT", "aborted"),
        (r"^[[:alpha:]\w-.]+$", "a-b.c", "a/b"),
        (r"^\d{1,2}{x}$", "12{x}", "١٢{x}"),
        (r"^[^[&&]\Q.*\E$", "a.*", "[.*"),
        (r"^\p{Lu}[+--]\<$", "É,<", "é,<"),
        (r"^(a+)+$", "aa", "a" * 10_000 + "!"),
        (r"^[\p{L}\p{Z}\p{N}_.:/=+\-@]{1,256}$", "Größe 東京-1" * 20, "é" * 257),
        (r"^\pL{1,253}[^\pL]\P{N}$", "éa€€", "éaéa"),
    ],
    ids=range(8),
)
def test_patterns_are_in_gos_dialect(pattern, good, bad):
    assert matcher(pattern)(good) and not matcher(pattern)(bad)


@pytest.mark.parametrize(
    ("schema", "fault"),
    [
        ("{}", "type: Required value: must not be empty for specified object fields"),
        ("{type: array}", "items: Required value: must be specified"),
        ("{$ref: x}", "$ref: Forbidden: $ref is not supported"),
        ("{type: string, pattern: '(?=a)'}", 'pattern: Invalid value: "(?=a)": must be a valid regular expression'),
        ("{type: string, pattern: 'a\\'}", 'pattern: Invalid value: "a\\\\": must be a valid regular expression'),
        ("{type: string, anyOf: [{type: string}]}", "anyOf[0].type: Forbidden: must be empty to be structural"),
        ("{type: string, default: 1}", 'default: Invalid value: "integer"'),
        ("{type: object, default: {x: 1}}", 'default: Invalid value: {"x":1}: must not have unknown fields'),
        ("{type: string, x-kubernetes-list-type: set}", 'type: Invalid value: "string": must be array'),
    ],
)
def test_a_schema_must_be_structural(schema, fault):
    [found] = faults(check_structural(holding(schema), "schema"))
    assert found.startswith(f"schema.properties[a].{fault}")


@pytest.mark.parametrize("name", FORMATS)
def test_formats(name):
    good = {
        "byte": "aGk=",
        "cidr": "10.0.0.1/8",
        "date": "2026-01-02",
        "duration": "1h30m",
        "email": "jo@example.com",
        "ipv4": "10.0.0.1",
        "ipv6": "::1",
        "mac": "00:11:22:aa:BB:cc",
        "uri": "https://example.com/a",
        "bsonobjectid": "507f1f77bcf86cd799439011",
        "creditcard": "4111 1111 1111 1111",
        "hexcolor": "#fff",
        "isbn": "0321751043",
        "isbn10": "0-8044-2957-X",
        "isbn13": "978 0321751041",
        "rgbcolor": "rgb(255, 0,10)",
        "ssn": "111-11-1111",
        "uuid3": "bcd02e22-68f0-3046-a512-327cca9def8f",
        "uuid4": "025b0d74-00a2-4048-bf57-227c5111bb34",
        "uuid5": "886313e1-3b8a-5372-9b90-0c9aee199e5d",
        "uuid": "123e4567-e89b-12d3-a456-426614174000",
    }.get(name, "2026-01-02T03:04:05Z" if "time" in name else "web-1.example")

    assert FORMATS[name](good) and not FORMATS[name]("not so!")


def test_usual_schemas_are_structural():
    either = holding("{x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}")
    assert check_structural(RICH, "") == check_structural(either, "") == []


def test_a_damaged_schema_or_object_is_refused_or_works():
    random, accepted = Random(3), 0
    for _ in range(1500):
        with suppress(BadRequest):
            version = {"schema": {"openAPIV3Schema": damaged(RICH, random, 0.015)}}
            definition, _ = decode(schema_for(CUSTOM_RESOURCE_DEFINITIONS), {"spec": {"versions": [version]}})
            open_api = definition["spec"]["versions"][0]["schema"].get("openAPIV3Schema", {})
            if not check_structural(open_api, "schema"):
                schema = custom_schema(open_api)
                validate_custom(schema, decode(schema, damaged(SENT, random))[0], SENT)
                accepted += 1
    assert accepted > 100


def test_a_whole_number_is_stored_without_its_point():
    obj, _ = decode(custom_schema(holding("{type: array, items: {type: number}}")), {"a": [2.0, 2.5, 1e30]})

    assert repr(obj["a"]) == "[2, 2.5, 1e+30]"
