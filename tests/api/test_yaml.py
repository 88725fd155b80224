import codecs
from contextlib import suppress
from random import Random

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minikube.api import yaml
from minikube.api.errors import BadRequest
from tests.support.values import scrambled


def read(text):
    return yaml.load(text.encode()).documents


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(word, True) for word in ("y", "yes", "on", "True")],
        *[(word, False) for word in ("n", "NO", "off")],
        *[(word, None) for word in ("~", "null", "")],
        *[(number, 420) for number in ("0644", "0o644", "0x1A4", "4_20", "4.2e2", "+420", "420.0", "!!int '420'")],
        *[(word, word) for word in ("12:30", "2024-01-02", "2024-01-02T03:04:05Z", "=", "1.2.3", "1e999", "yEs", "0x")],
        ("089", 89),
        ("-1.5", -1.5),
        ("'on'", "on"),
        ("!!str 1", "1"),
        ("!!binary aGk=", "hi"),
    ],
)
def test_scalars_follow_kubernetes_rules(text, value):
    [document] = read(f"a: {text}")
    assert document == {"a": value} and type(document["a"]) is type(value)


def test_keys_become_strings():
    assert read("{on: 1, 0x10: 2, 1.5: 3}") == [{"true": 1, "16": 2, "1.5": 3}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_read_the_same_however_they_were_saved(encoding, newline):
    text = "---\n# nothing\n---\na:\t|\n  é\n  x\n---\n...\n---\nb: 1\n".replace("\n", newline)
    mark = codecs.BOM_UTF16_BE if encoding == "utf-16-be" else b""

    assert yaml.load(mark + text.encode(encoding)).documents == [{"a": "é\nx\n"}, {"b": 1}]


def test_json_may_come_as_a_stream():
    assert read('{\n\t"a": "\\ud83d\\ude00\\/"}\n{"b": 2}') == [{"a": "😀/"}, {"b": 2}]
    assert read('{"a": 1}\n---\n{b: 2}') == [{"a": 1}, {"b": 2}]


def test_aliases_are_independent_copies_and_merges_can_be_overridden():
    [document] = read("a: &x {p: [1], q: 2}\nb: *x\nc: {<<: [*x, {p: 0, r: 4}], q: 3}\nd: {'<<': 1}")
    document["b"]["p"].append(2)

    assert document["a"] == {"p": [1], "q": 2}
    assert document["c"] == {"p": [1], "q": 3, "r": 4}
    assert document["d"] == {"<<": 1}


def test_the_last_of_a_repeated_key_stands_and_is_reported():
    assert yaml.load(b"a: 1\na: 2") == ([{"a": 2}], ['line 2: key "a" already set in map'])
    assert yaml.load_json(b'{"s":[{"a":1,"a":2}]}') == ([{"s": [{"a": 2}]}], ['duplicate field "s[0].a"'])


def test_lists_are_replaced_by_their_items():
    documents = read("""
        kind: List
        items:
        - {kind: PodList, apiVersion: v1, items: [{metadata: {name: a}}]}
        - {kind: List, items: null}
        - {kind: AllowList, spec: {}}
    """)

    assert yaml.objects(documents) == [
        {"kind": "Pod", "apiVersion": "v1", "metadata": {"name": "a"}},
        {"kind": "AllowList", "spec": {}},
    ]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
STAIRS = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} {'[' * 100}*a{n}{']' * 100}\n" for n in range(5))


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"a:\n\tb: 1", "line 2, column 1.*not tabs"),
        (b"```yaml\na: 1\n```", "Markdown fence"),
        (b'// note\n{"a": 1}', "begins with #"),
        ("a:\xa01\nb: 2".encode(), "no-break space"),
        (b"a: 1\nb: *x", "line 2, column 4: unknown anchor 'x'"),
        (b"a: &x [*x]", "unknown anchor 'x'"),
        (b"a: {{ value }}", "template"),
        (b"a: .inf", "JSON cannot hold .inf"),
        (b"a: 1\nb: \xff", "line 2 is not valid UTF-8"),
        (b"a: \x00", "control characters"),
        (b"[" * 100_000, "nest"),
        (b'{"a":' * 100_000, "nested more than"),
        (b'{"a":' * 200 + b"1" + b"}" * 200, "nested more than"),
        (BOMB.encode(), "excessive aliasing"),
        (STAIRS.encode(), "nested more than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause(data, complaint):
    with pytest.raises(BadRequest, match=complaint):
        yaml.load(data)


def test_output_looks_like_kubectls():
    value = {"b": [{"y": "1", "x": "one\ntwo\n"}, {}, []], "a": None, "t": "2026-01-02T03:04:05Z", "c": "a: b"}

    assert yaml.dump(value).splitlines() == [
        "a: null",
        "b:",
        "- x: |",
        "    one",
        "    two",
        '  "y": "1"',
        "- {}",
        "- []",
        "c: 'a: b'",
        't: "2026-01-02T03:04:05Z"',
    ]


texts = st.text("ab01:#-.<_ \n\t'\"é\u2028\ufeff", max_size=6)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
)


@given(st.dictionaries(texts, values, max_size=3))
def test_what_is_written_reads_back(value):
    assert read(yaml.dump(value)) == [value]


@pytest.mark.parametrize(
    "seed", [b"a: &x {b: [1, !!binary aGk=]}\nc:\n  <<: *x\n  ? d\n  : |\n   e\n", b'{"a":[1e3,"\\u00e9"]} {}']
)
def test_scrambled_input_gives_json_or_a_bad_request(seed):
    random = Random(1)
    for _ in range(3000):
        with suppress(BadRequest):
            documents = yaml.load(scrambled(seed, random, seed + b"%\\ud8\xff\x00-N")).documents
            assert orjson.loads(orjson.dumps(documents)) == documents
