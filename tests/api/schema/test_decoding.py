from contextlib import suppress
from random import Random

import pytest

from minikube.api.errors import BadRequest
from minikube.api.meta import clone
from minikube.api.resources import BUILT_IN, DEPLOYMENTS, PODS, SECRETS
from minikube.api.schema import decode, schema_for, schema_of_kind
from tests.support.values import damaged, sample


def test_zeros_are_dropped_or_filled_as_go_would():
    container = {"name": "a", "tty": False, "args": [], "env": None, "ports": [{"hostPort": 0}], "command": [None]}
    sent = {"spec": {"replicas": 0, "paused": False, "template": {"spec": {"containers": [container], "affinity": {}}}}}

    assert decode(schema_for(DEPLOYMENTS), sent)[0] == {
        "metadata": {},
        "spec": {
            "replicas": 0,
            "template": {
                "metadata": {},
                "spec": {
                    "containers": [{"name": "a", "command": [""], "ports": [{"containerPort": 0}], "resources": {}}],
                    "affinity": {},
                },
            },
            "strategy": {},
        },
        "status": {},
    }


def test_quantities_and_times_are_made_canonical():
    sent = {
        "spec": {"overhead": {"cpu": 0.5, "memory": "1024Mi"}},
        "status": {"startTime": "2026-01-01T01:00:00.5+02:00"},
    }

    pod, _ = decode(schema_for(PODS), sent)

    assert pod["spec"]["overhead"] == {"cpu": "500m", "memory": "1Gi"}
    assert pod["status"]["startTime"] == "2025-12-31T23:00:00Z"


def test_unknown_fields_are_dropped_and_named():
    pod, unknown = decode(schema_for(PODS), {"spec": {"containers": [{"name": "a", "Image": "x"}]}, "extra": None})

    assert unknown == ['unknown field "spec.containers[0].Image"', 'unknown field "extra"']
    assert pod["spec"]["containers"] == [{"name": "a", "resources": {}}]


@pytest.mark.parametrize(
    ("resource", "sent", "complaint"),
    [
        (PODS, [], "array into Go value of type v1.Pod"),
        (
            PODS,
            {"metadata": {"labels": {"a": True}}},
            "bool into Go struct field ObjectMeta.metadata.labels of type string",
        ),
        (
            PODS,
            {"spec": {"containers": {}}},
            "object into Go struct field PodSpec.spec.containers of type []v1.Container",
        ),
        (PODS, {"spec": {"hostPID": 0}}, "number into Go struct field PodSpec.spec.hostPID of type bool"),
        (
            PODS,
            {"spec": {"priority": 2**31}},
            "number 2147483648 into Go struct field PodSpec.spec.priority of type int32",
        ),
        (
            PODS,
            {"metadata": {"generation": False}},
            "bool into Go struct field ObjectMeta.metadata.generation of type int64",
        ),
        (PODS, {"spec": {"overhead": {"cpu": "1 core"}}}, "quantities must match the regular expression"),
        (PODS, {"status": {"startTime": "2026-13-01T00:00:00Z"}}, "parsing time"),
        (SECRETS, {"data": {"a": "pass word"}}, "illegal base64 data at input byte 4"),
    ],
)
def test_a_wrong_type_is_a_bad_request(resource, sent, complaint):
    with pytest.raises(BadRequest) as refusal:
        decode(schema_for(resource), sent)

    assert refusal.value.message.startswith(f'{resource.kind} in version "v1" cannot be handled as a {resource.kind}: ')
    assert complaint in refusal.value.message


def test_a_million_errors_cost_no_more_than_one():
    with pytest.raises(BadRequest, match="args of type string"):
        decode(schema_for(PODS), {"spec": {"containers": [{"args": [1] * 1_000_000}]}})
    assert len(decode(schema_for(PODS), {"spec": {"containers": [{"x": 1}] * 1000}})[1]) == 100


def test_filled_structs_are_not_shared_between_objects():
    decode(schema_for(DEPLOYMENTS), {})[0]["spec"]["template"]["spec"]["hostname"] = "mine"

    assert decode(schema_for(DEPLOYMENTS), {})[0]["spec"]["template"]["spec"] == {}


@pytest.mark.parametrize(
    ("api_version", "kind"), [("v1", "PodSpec"), ("v1", "Annotated"), ("x/v1", "Pod"), ("v1", "OwnerReference")]
)
def test_only_kinds_have_a_schema(api_version, kind):
    assert schema_of_kind(api_version, kind) is None


@pytest.mark.parametrize("resource", BUILT_IN, ids=lambda resource: resource.path())
def test_decoding_is_idempotent_and_damage_is_only_ever_a_bad_request(resource):
    schema, random = schema_for(resource), Random(1)
    for _ in range(20):
        sent = sample(schema, random)
        before = clone(sent)
        obj, unknown = decode(schema, sent)
        assert (sent, unknown) == (before, [])
        assert decode(schema, obj) == (obj, [])
        with suppress(BadRequest):
            obj, _ = decode(schema, damaged(sent, random, 0.03))
            assert decode(schema, obj) == (obj, [])
