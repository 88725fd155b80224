from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minikube.api.errors import BadRequest
from minikube.api.selectors import from_label_selector, matches_node_selector, parse_fields, parse_labels

LABELS = {"app": "web", "cores": "4", "blank": ""}
seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)
words = st.sampled_from(["a", "b", "in", "notin", "example.com/c"])
expressions = st.one_of(
    st.fixed_dictionaries({"key": words, "operator": st.sampled_from(["Exists", "DoesNotExist"])}),
    st.fixed_dictionaries(
        {
            "key": words,
            "operator": st.sampled_from(["In", "NotIn"]),
            "values": st.lists(st.sampled_from(["", "x", "in"]), min_size=1),
        }
    ),
)


@pytest.mark.parametrize(
    "text",
    ["", "app=web", " app == web , cores>3 ", "app in (db,web)", "tier notin (a)", "tier!=a", "!tier", "blank=", "app"],
)
def test_label_selectors_that_match(text):
    assert parse_labels(text).matches(LABELS)


@pytest.mark.parametrize("text", ["app=db", "app=web,tier", "!app", "cores<4", "app>1", "tier=", "tier in ()"])
def test_label_selectors_that_do_not_match(text):
    assert not parse_labels(text).matches(LABELS)


@pytest.mark.parametrize(
    "text", ["=", "a,", ",a", "a b", "a in b", "a in (b", "a=b=c", "!a=b", "a>x", "-a", "a=-", "!"]
)
def test_a_broken_label_selector_is_a_bad_request(text):
    with pytest.raises(BadRequest):
        parse_labels(text)


def test_field_selectors_unescape_their_values():
    selector = parse_fields(r"metadata.name=a\,b\=c,spec.nodeName!=")

    assert selector.matches({"metadata.name": "a,b=c", "spec.nodeName": "node-1"})
    assert not selector.matches({"metadata.name": "a,b=c", "spec.nodeName": ""})
    assert (selector.pinned("metadata.name"), selector.pinned("spec.nodeName")) == ("a,b=c", None)


def test_no_selector_matches_nothing_even_as_text_and_an_empty_one_everything():
    assert not parse_labels(str(from_label_selector(None))).matches({})
    assert from_label_selector({}).matches(LABELS)


def test_an_expression_keeps_its_spelling():
    selector = {"matchLabels": {"b": "1"}, "matchExpressions": [{"key": "a", "operator": "In", "values": ["x"]}]}

    assert str(from_label_selector(selector)) == "a in (x),b=1"


def test_a_node_must_meet_all_of_any_one_term():
    node = {"metadata": {"name": "node-1", "labels": LABELS}}
    big = {"matchExpressions": [{"key": "cores", "operator": "Gt", "values": ["2"]}]}
    other = {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["node-1"]}]}

    assert matches_node_selector({"nodeSelectorTerms": [other, big]}, node)
    assert not matches_node_selector({"nodeSelectorTerms": [other | big, {}]}, node)


@seeded
@given(st.lists(expressions, max_size=4))
def test_a_selector_survives_being_written_as_text(expressions):
    selector = from_label_selector({"matchExpressions": expressions})

    assert parse_labels(str(selector)) == selector


@seeded
@given(st.lists(st.sampled_from([*"ab1=!(),<> \\/-\0é", "in", "notin", "9" * 5000]), max_size=12).map("".join))
def test_any_text_is_read_or_refused(text):
    for parse in (parse_labels, parse_fields):
        with suppress(BadRequest):
            assert parse(text).matches(LABELS) in (True, False)
