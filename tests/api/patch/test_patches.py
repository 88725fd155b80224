from contextlib import suppress
from random import Random

import pytest

from minikube.api import yaml
from minikube.api.errors import ApiError, BadRequest, Invalid, TooLarge
from minikube.api.meta import clone
from minikube.api.patch import (
    FieldManager,
    json_patch,
    merge_patch,
    server_side_apply,
    starting_fields,
    strategic_patch,
    three_way_patch,
    track,
    with_last_applied,
)
from minikube.api.resources import DEPLOYMENTS, PODS, SERVICES
from minikube.api.schema import decode, schema_for
from tests.support.values import damaged, sample

POD = schema_for(PODS)


def parsed(text):
    return yaml.load(text.encode()).documents[0]


def containers(names):
    return [{"name": name} for name in names]


def test_a_merge_patch_removes_nulls_replaces_lists_and_shares_the_rest():
    obj = {"a": {"b": 1, "c": [1]}, "kept": {"x": 1}}

    result = merge_patch(obj, {"a": {"b": None, "c": [2], "d": {"e": None}}})

    assert result == {"a": {"c": [2], "d": {}}, "kept": {"x": 1}}
    assert result["kept"] is obj["kept"]


@pytest.mark.parametrize(
    ("operation", "result"),
    [
        ("{op: add, path: /l/-, value: 3}", "{l: [1, 2, 3]}"),
        ("{op: remove, path: /l/-1}", "{l: [1]}"),
        ("{op: replace, path: /a~1b, value: 1}", "{l: [1, 2], a/b: 1}"),
        ("{op: test, path: /missing, value: null}", "{l: [1, 2]}"),
        ("{op: move, from: /l, path: /m}", "{m: [1, 2]}"),
    ],
)
def test_json_patch(operation, result):
    assert json_patch({"l": [1, 2]}, [parsed(operation)]) == parsed(result)


def test_a_json_patch_that_fails_names_the_operation():
    with pytest.raises(Invalid, match="operation 1 failed: testing value /a failed"):
        json_patch({}, parsed("[{op: add, path: /a, value: 1}, {op: test, path: /a, value: 2}]"))


def test_a_json_patch_cannot_grow_without_bound():
    with pytest.raises(TooLarge):
        json_patch({}, [{"op": "test", "path": "/a"}] * 10_001)
    with pytest.raises(Invalid, match="copies"):
        json_patch({"a": ["x" * 100]}, [{"op": "copy", "from": "/a", "path": "/a/-"}] * 100)
    deeper = parsed(
        "[{op: add, path: /b, value: {}}, {op: move, from: /a, path: /b/a}, {op: move, from: /b, path: /a}]"
    )
    with pytest.raises(ApiError):
        json_patch({"a": 1}, [*deeper * 3000, {"op": "test", "path": "/a", "value": 1}])


@pytest.mark.parametrize(
    ("patch", "names"),
    [
        ("containers: [{name: b, image: x}]", "abc"),
        ("containers: [{name: new}]", ["new", *"abc"]),
        ("containers: [{name: c}, {name: a}]", "bca"),
        ("containers: [{name: b, $patch: delete}]", "ac"),
        ("containers: [{name: z}, {$patch: replace}]", "z"),
        ("$setElementOrder/containers: [{name: c}, {name: b}]", "acb"),
        ("{$setElementOrder/containers: [{name: b}, {name: z}], containers: [{name: z}]}", "abzc"),
    ],
)
def test_a_strategic_patch_merges_lists_by_key(patch, names):
    result = strategic_patch(POD, {"spec": {"containers": containers("abc")}}, {"spec": parsed(patch)})

    assert [container["name"] for container in result["spec"]["containers"]] == list(names)


@pytest.mark.parametrize(
    ("obj", "patch", "result"),
    [
        ("metadata: {finalizers: [a, b]}", "metadata: {finalizers: [c, a]}", "metadata: {finalizers: [c, a, b]}"),
        (
            "metadata: {finalizers: [a, b]}",
            "metadata: {$deleteFromPrimitiveList/finalizers: [a]}",
            "metadata: {finalizers: [b]}",
        ),
        ("metadata: {labels: {a: b}}", "metadata: {labels: {$patch: replace, c: d}}", "metadata: {labels: {c: d}}"),
        ("metadata: {labels: {a: b}}", "metadata: {labels: {$patch: delete}}", "metadata: {labels: {}}"),
        ("spec: {tolerations: [{key: a}]}", "spec: {tolerations: [{key: b}]}", "spec: {tolerations: [{key: b}]}"),
        (
            "spec: {volumes: [{name: v, emptyDir: {}}]}",
            "spec: {volumes: [{name: v, $retainKeys: [name, secret], secret: {}}]}",
            "spec: {volumes: [{name: v, secret: {}}]}",
        ),
    ],
)
def test_strategic_directives(obj, patch, result):
    assert strategic_patch(POD, parsed(obj), parsed(patch)) == parsed(result)


@pytest.mark.parametrize(
    ("patch", "complaint"),
    [
        ("containers: [{image: x}]", "does not contain declared merge key: name"),
        ("$patch: shred", "unknown patch type"),
        ("{$retainKeys: [a], b: 1}", "invalid patch format of retainKeys"),
    ],
)
def test_a_malformed_strategic_patch_is_refused(patch, complaint):
    with pytest.raises(BadRequest, match=complaint):
        strategic_patch(POD, {"spec": {"containers": containers("a")}}, {"spec": parsed(patch)})


def test_client_side_apply_removes_only_what_the_last_manifest_had():
    schema = schema_for(DEPLOYMENTS)
    first = parsed("""
        metadata: {labels: {old: x}, finalizers: [old]}
        spec: {template: {spec: {containers: [{name: a, args: [x]}, {name: b}]}}}
    """)
    others = parsed("""
        metadata: {labels: {theirs: x}, finalizers: [theirs]}
        spec: {replicas: 3, strategy: {rollingUpdate: {}}, template: {spec: {containers: [{name: sidecar}]}}}
    """)
    second = parsed("""
        metadata: {labels: {}, finalizers: [new]}
        spec: {strategy: {type: Recreate}, template: {spec: {containers: [{name: a}, {name: c}]}}}
    """)
    live = strategic_patch(schema, with_last_applied(first), others)

    result = strategic_patch(schema, live, three_way_patch(schema, live, second))

    assert result["metadata"]["labels"] == {"theirs": "x"}
    assert sorted(result["metadata"]["finalizers"]) == ["new", "theirs"]
    assert result["spec"] == {
        "replicas": 3,
        "strategy": {"type": "Recreate"},
        "template": {"spec": {"containers": containers(["sidecar", "a", "c"])}},
    }
    assert three_way_patch(schema, result, second) == {}


def test_client_side_apply_copes_with_one_port_on_two_protocols():
    schema, tcp, udp = schema_for(SERVICES), {"port": 53, "protocol": "TCP"}, {"port": 53, "protocol": "UDP"}
    live = with_last_applied({"spec": {"ports": [tcp]}})

    result = strategic_patch(schema, live, three_way_patch(schema, live, {"spec": {"ports": [tcp, udp]}}))

    assert result["spec"]["ports"] == [tcp, udp]


def test_a_manifest_that_says_null_is_unchanged_when_applied_again():
    manifest = {"metadata": {"name": "a", "creationTimestamp": None}, "spec": {"volumes": [], "nodeSelector": None}}
    live, _ = decode(POD, with_last_applied(manifest))

    assert decode(POD, strategic_patch(POD, live, three_way_patch(POD, live, manifest)))[0] == live


@pytest.mark.parametrize("resource", [PODS, SERVICES, DEPLOYMENTS], ids=lambda resource: resource.kind)
def test_no_patch_changes_its_inputs_or_fails_but_with_an_api_error(resource):
    schema, random, writer = schema_for(resource), Random(4), FieldManager("kubectl", resource.api_version)
    for _ in range(300):
        sent = sample(schema, random)
        live, _ = decode(schema, sent)
        managed = track(schema, None, live, b"", writer)
        patch = damaged(random.choice([sent, sample(schema, random)]), random, random.choice([0, 0.02, 0.1]))
        before = clone([live, patch])
        with suppress(ApiError):
            track(schema, live, decode(schema, strategic_patch(schema, live, patch))[0], managed, writer)
        with suppress(ApiError):
            merge_patch(live, patch)
        with suppress(ApiError):
            merged, managed = server_side_apply(schema, live, patch, managed, writer, force=random.random() < 0.5)
            server_side_apply(schema, decode(schema, merged)[0], {}, managed, writer)
        if isinstance(patch, dict):
            with suppress(ApiError):
                strategic_patch(schema, live, three_way_patch(schema, live, patch))
            with suppress(ApiError):
                record = with_last_applied({**patch, "apiVersion": resource.api_version})["metadata"]["annotations"]
                remembering, _ = decode(schema, {**live, "metadata": {"annotations": record}})
                three_way_patch(schema, remembering, sent)
                server_side_apply(schema, remembering, {**sent, "apiVersion": resource.api_version}, managed, writer)
        assert [live, patch] == before


def test_no_json_patch_fails_but_with_an_api_error():
    random, obj = Random(5), {"a": {"b": [1, {"c": None}], "s": "text"}}
    paths = ["", "/", "/a", "/a/b", "/a/b/0", "/a/b/-", "/a/b/-9", "/a/b/1/c", "/a/s/0", "/x/y", "a", "/a/~", "/a/b/01"]
    for _ in range(5000):
        operation = {"op": random.choice(["add", "remove", "replace", "move", "copy", "test"]), "value": {"v": 1}}
        operation |= {"path": random.choice(paths), "from": random.choice(paths)}
        with suppress(ApiError):
            assert isinstance(json_patch(obj, damaged([operation, operation], random, 0.04)), dict)
    assert obj == {"a": {"b": [1, {"c": None}], "s": "text"}}


def test_managed_fields_from_a_client_cannot_break_a_later_write():
    random, writer = Random(6), FieldManager("a", "v1")
    pod, _ = decode(POD, {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": containers("ab")}})
    stored = track(POD, None, pod, b"", writer)
    for _ in range(1000):
        managed = starting_fields(damaged(yaml.load_json(stored).documents[0], random, 0.04), stored)
        track(POD, pod, decode(POD, {})[0], managed, writer)
        change = {"metadata": {"labels": {"a": "c"}}}
        with suppress(ApiError):
            server_side_apply(POD, pod, change, managed, writer)
        forced, _ = server_side_apply(POD, pod, change, managed, writer, force=True)
        assert forced["metadata"]["labels"] == {"a": "c"}
