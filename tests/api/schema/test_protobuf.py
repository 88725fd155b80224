import base64
import struct
from contextlib import suppress
from datetime import datetime
from random import Random

import orjson
import pytest

from minikube.api.errors import ApiError, BadRequest, UnsupportedMediaType
from minikube.api.resources import BUILT_IN
from minikube.api.schema import decode, decode_protobuf, schema_for
from minikube.api.schema.built_in import forms_of
from tests.support.values import sample, scrambled


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value % 2**64)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def envelope(api_version, kind, message):
    return b"k8s\0" + field(1, field(1, api_version) + field(2, kind)) + field(2, message)


def encoded(schema, number, value):
    if schema.type == "array":
        return b"".join(encoded(schema.items, number, item) for item in value)
    if schema.items:
        values = {key: encoded(schema.items, 2, each) for key, each in value.items()}
        if schema.items.type == "array":
            values = {key: field(2, encoded(schema.items, 1, each)) for key, each in value.items()}
        return b"".join(field(number, field(1, key) + each) for key, each in values.items())
    if schema.type == "number":
        return varint(number << 3 | 1) + struct.pack("<d", value)
    return field(number, message(schema, value) if schema.name else scalar(schema, value))


def message(schema, value):
    data = b""
    for name, each in value.items():
        if numbers := schema.fields[name].number:
            part = encoded(schema.fields[name], numbers[-1], each)
            for outer in reversed(numbers[:-1]):
                part = field(outer, part)
            data += part
    return data


def scalar(schema, value):
    match schema.format:
        case "byte":
            return base64.b64decode(value)
        case "quantity":
            return field(1, value)
        case "raw" | "json":
            return field(1, orjson.dumps(value))
        case "int-or-string":
            return field(1, 1) + field(3, value) if isinstance(value, str) else field(1, 0) + field(2, value)
        case "date-time" | "micro-time":
            moment = datetime.fromisoformat(value)
            return field(1, int(moment.timestamp())) + field(2, moment.microsecond * 1000)
        case "schema-or-bool" | "schema-or-array" | "schema-or-strings":
            forms = forms_of(schema)
            return encoded(forms[type(value)], list(forms).index(type(value)) + 1, value)
    return value


def test_zeros_survive_only_where_they_mean_something():
    spec = field(1, 0) + field(5, 0) + field(7, False)  # replicas is a pointer; minReadySeconds and paused are not.
    metadata = field(1, "web") + field(2, "") + field(8, b"") + field(99, "from a later version")

    sent = decode_protobuf(envelope("apps/v1", "Deployment", field(1, metadata) + field(2, spec)))
    deployment, unknown = decode(schema_for(next(r for r in BUILT_IN if r.kind == "Deployment")), sent)

    assert (deployment["metadata"], unknown) == ({"name": "web"}, [])
    assert deployment["spec"] == {"replicas": 0, "template": {"metadata": {}, "spec": {}}, "strategy": {}}


def test_delete_options_come_under_any_group():
    assert decode_protobuf(envelope("apps/v1", "DeleteOptions", field(1, 0)))["gracePeriodSeconds"] == 0


def test_a_custom_resource_has_no_protobuf_form():
    with pytest.raises(UnsupportedMediaType, match="send it as JSON"):
        decode_protobuf(envelope("example.com/v1", "Widget", b""))


def test_endless_nesting_is_refused():
    nested = b""
    for _ in range(2000):
        nested = field(28, nested)  # "not"
    definition = field(2, field(7, field(4, field(1, nested))))

    with pytest.raises(BadRequest, match="nested too deeply"):
        decode_protobuf(envelope("apiextensions.k8s.io/v1", "CustomResourceDefinition", definition))


@pytest.mark.parametrize("resource", BUILT_IN, ids=lambda resource: resource.path())
def test_every_kind_survives_the_trip_and_damage_is_only_ever_an_api_error(resource):
    schema, random = schema_for(resource), Random(2)
    head = {"apiVersion": resource.api_version, "kind": resource.kind}
    for _ in range(10):
        obj, _ = decode(schema, {**sample(schema, random), **head})
        body = envelope(*head.values(), message(schema, obj))
        assert without_empty_lists(decode(schema, decode_protobuf(body))[0]) == without_empty_lists(obj)
        for _ in range(10):
            with suppress(ApiError):
                decode(schema, decode_protobuf(envelope(*head.values(), scrambled(message(schema, obj), random))))
            with suppress(ApiError):
                decode_protobuf(scrambled(body, random))


def without_empty_lists(value):
    """Protobuf cannot tell them from absent ones."""
    if isinstance(value, dict):
        return {name: without_empty_lists(each) for name, each in value.items() if each != []}
    return [without_empty_lists(each) for each in value] if isinstance(value, list) else value
