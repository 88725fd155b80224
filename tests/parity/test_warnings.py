"""The Warnings for what is allowed but probably a mistake."""

import json

import pytest

from tests.support.rest import named

MAIN = {"name": "a", "image": "a"}
OWNER = {"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "1"}


def warnings(rest, path, obj):
    reply = rest.send("POST", path, obj, dryRun="All").raise_for_status()
    return [json.loads(each.removeprefix("299 - ")) for each in reply.headers.get_list("warning")]


def files(*paths):
    return [{"key": "key", "path": path} for path in paths]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ({"configMap": {"name": "c", "items": files("a", "a-b", "ab/c")}}, []),
        (
            {"secret": {"secretName": "s", "items": files("a/b", "a-b", "a/")}},
            ['(Secret "s"): overlapping paths: "a" with "a/b"'],
        ),
        (
            {
                "projected": {
                    "sources": [
                        {"configMap": {"name": "c", "items": files("a")}},
                        {"serviceAccountToken": {"path": "a/b"}},
                    ]
                }
            },
            ['(Projected): overlapping paths: "a/b" (ServiceAccountToken) with "a" (ConfigMap "c")'],
        ),
    ],
)
def test_paths_that_overlap(rest, source, expected):
    pod = named("a", spec={"containers": [MAIN], "volumes": [{"name": "v", **source}]})

    assert warnings(rest, "pods", pod) == [f'volume "v" {each}' for each in expected]


@pytest.mark.parametrize(
    ("first", "second", "relation"),
    [
        ({}, {}, "duplicate"),
        ({}, {"hostPort": 80}, "overlapping"),
        ({"hostPort": 80}, {"hostPort": 80, "hostIP": "10.0.0.1"}, "dangerously ambiguous"),
        ({"hostPort": 80}, {"hostPort": 81}, None),
    ],
)
def test_ports_that_overlap(rest, first, second, relation):
    pod = named(
        "a", spec={"containers": [{**MAIN, "ports": [{"containerPort": 80, **each} for each in (first, second)]}]}
    )

    warning = f"spec.containers[0].ports[1]: {relation} port definition with spec.containers[0].ports[0]"
    assert warnings(rest, "pods", pod) == ([warning] if relation else [])


def test_repeated_owners(rest):
    (warning,) = warnings(rest, "configmaps", {"metadata": {"name": "a", "ownerReferences": [OWNER] * 3}})

    assert warning.endswith("duplicate UID(s) observed: 1, 1")
