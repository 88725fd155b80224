from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minikube.api.jsonpath import JsonPathError, find, render

LISTING = {
    "items": [
        {"name": "a", "size": 1, "labels": {"example.com/tier": "front"}, "ready": True},
        {"name": "b", "size": 2, "ports": [80, 443]},
        {"name": "c", "size": 3},
    ]
}


@pytest.mark.parametrize(
    ("path", "found"),
    [
        (".items[*].name", ["a", "b", "c"]),
        ("$.items[-1].name", ["c"]),
        (".items[1:].size", [2, 3]),
        (".items[0,2].name", ["a", "c"]),
        (".items[0]['name','size']", ["a", 1]),
        ("..ports[0]", [80]),
        (r".items[0].labels.example\.com/tier", ["front"]),
        ('.items[?(@.name=="b")].size', [2]),
        (".items[?(@.size >= 2)].name", ["b", "c"]),
        (".items[?(@.ready==true)].name", ["a"]),
        (".items[?(@.ports)].name", ["b"]),
        (".items[*].absent.deeper", []),
    ],
)
def test_paths(path, found):
    assert find(path, LISTING) == found


def test_templates_repeat_and_print_structures_as_json():
    template = r'{range .items[:2]}{.name}:{.ports}{"\n"}{end}sizes {.items[*].size}'

    assert render(template, LISTING) == "a:\nb:[80,443]\nsizes 1 2 3"


@pytest.mark.parametrize("template", ["{.items", "{.items[}", "{.items[7]}", "{end}", "{items}", "{.items[0].name[0]}"])
def test_a_path_that_cannot_work_says_so(template):
    with pytest.raises(JsonPathError):
        render(template, LISTING)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.sampled_from([*"{}[].*:,'\"\\@=<1- ", "items", "name", "[?(", ")]", "range", "end"]), max_size=12))
def test_any_template_is_filled_or_refused(pieces):
    with suppress(JsonPathError):
        assert isinstance(render("{" + "".join(pieces) + "}", LISTING), str)
