"""The `x-kubernetes-validations` of a CustomResourceDefinition."""

import pytest

from tests.support.definitions import RULES, causes, refusals, served
from tests.support.waiting import until

NOT_CHECKED = (
    "<nil>: Invalid value: null: some validation rules were not checked because the object was invalid; "
    "correct the existing errors to complete validation"
)


def ruled(type_, *rules, **more):
    return {"type": type_, RULES: [{"rule": rule} if isinstance(rule, str) else rule for rule in rules], **more}


def keyed(properties, **more):
    items = {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}, **properties}}
    topology = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
    return {"type": "array", "maxItems": 9, "items": items, **topology, **more}


INTEGER, NUMBERS = {"type": "integer"}, {"items": {"type": "integer"}}
RANGE = ruled(
    "object",
    {"rule": "self.min <= self.max", "messageExpression": "'min is over %d'.format([self.max])", "fieldPath": ".min"},
    {"rule": "self.max != 13", "message": " unlucky ", "reason": "FieldValueForbidden"},
    {"rule": "self.max != 14", "message": "taken", "reason": "FieldValueDuplicate", "fieldPath": ".tags['a.b']"},
    {"rule": "self.max != 15", "message": "plain", "messageExpression": "string(1 / (self.max - 15))"},
    properties={"min": INTEGER, "max": INTEGER, "tags": {"type": "object", "additionalProperties": INTEGER}},
)
FIELDS = {
    "range": RANGE,
    "word": {"type": "string", "maxLength": 3, "pattern": "^[a-z]*$"},
    "fixed": ruled("integer", "self == oldSelf"),
    "counter": ruled("integer", {"rule": "self == oldSelf.orValue(-1) + 1", "optionalOldSelf": True}),
    "ports": keyed({"number": ruled("integer", "self >= oldSelf")}),
    "limits": {"type": "object", "additionalProperties": ruled("integer", "self > 0")},
    "long": ruled("array", "self.all(n, n >= 0)", **NUMBERS),
    "unique": ruled("array", "self.all(n, n in self)", maxItems=3000, **NUMBERS),
    "metadata": {"type": "object", "properties": {"name": ruled("string", "self != 'bad'")}},
    "status": ruled("object", "self.ready <= 1", properties={"ready": INTEGER}),
}


@pytest.fixture(scope="module")
def things(rest):
    with served(rest, FIELDS, **{RULES: [{"rule": "self.metadata.name != self.kind.lowerAscii()"}]}) as things:
        yield things


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"range": {"min": 2, "max": 1}}, ['range.min: Invalid value: "object": min is over 1']),
        ({"range": {"min": 0, "max": 13}}, ["range: Forbidden: unlucky"]),
        ({"range": {"min": 0, "max": 14}}, ['range.tags[a.b]: Duplicate value: "object"']),
        ({"range": {"min": 0, "max": 15}}, ['range: Invalid value: "object": plain']),
        (
            {"range": {"max": 1}},
            ['range: Invalid value: "object": no such key: min evaluating rule: self.min <= self.max'],
        ),
        ({"limits": {"a": 1, "b": 0}}, ['limits[b]: Invalid value: "integer": failed rule: self > 0']),
        ({"name": "bad"}, ["metadata.name: Invalid value: \"string\": failed rule: self != 'bad'"]),
        (
            {"name": "thing"},
            ['<nil>: Invalid value: "object": failed rule: self.metadata.name != self.kind.lowerAscii()'],
        ),
        ({"word": "long", "limits": {"a": 0}}, ["word: Too long: may not be more than 3 bytes", NOT_CHECKED]),
        (
            {"word": "A", "limits": {"a": 0}},
            [
                "word: Invalid value: \"A\": word in body should match '^[a-z]*$'",
                'limits[a]: Invalid value: "integer": failed rule: self > 0',
            ],
        ),
    ],
)
def test_a_failed_rule_names_its_field_reason_and_message(things, fields, expected):
    assert causes(things.create(**fields)) == expected


def test_a_transition_rule_needs_an_old_value_unless_that_is_optional(things):
    assert "failed rule: self == oldSelf.orValue(-1) + 1" in causes(things.create("moves", counter=1))[0]
    assert causes(things.create("moves", counter=0)) == []

    assert causes(things.patch("moves", fixed=1, counter=1)) == []
    assert causes(things.patch("moves", fixed=2, counter=2)) == [
        'fixed: Invalid value: "integer": failed rule: self == oldSelf'
    ]


def test_the_items_of_a_map_list_meet_their_old_selves_by_key(things):
    things.create("ports", ports=[{"name": "a", "number": 1}, {"name": "b", "number": 5}])

    reply = things.patch("ports", ports=[{"name": name, "number": 2} for name in "bac"])

    assert causes(reply) == ['ports[0].number: Invalid value: "integer": failed rule: self >= oldSelf']


def test_rules_hold_for_the_status_subresource(things):
    assert causes(things.create("status", status={"ready": 2})) == []  # It is dropped.

    assert causes(things.patch("status/status", status={"ready": 2})) == [
        'status: Invalid value: "object": failed rule: self.ready <= 1'
    ]


def test_a_long_list_passes_until_the_cost_limit(things):
    assert causes(things.create("long", long=[1] * 30_000, unique=list(range(900)))) == []

    assert causes(things.create("costly", unique=list(range(1100)))) == [
        "unique: Invalid value: \"array\": 'operation cancelled: actual cost limit exceeded': no further validation "
        "rules will be run due to call cost exceeds limit for rule: self.all(n, n in self)"
    ]


def test_an_unchanged_value_that_fails_a_new_rule_draws_only_a_warning(rest):
    small = ruled("integer", "self < 5")
    with served(rest, {"size": INTEGER, "sizes": {"type": "array", **NUMBERS}, "other": INTEGER}) as things:
        things.create(size=9, sizes=[9])
        things.redefine({"size": small, "sizes": {"type": "array", "items": small}, "other": INTEGER})
        others = iter(range(1000))
        until(lambda: "warning" in things.patch(other=next(others)).headers)

        reply = things.patch(other=-1)

        assert causes(reply) == []
        assert len(reply.headers.get_list("warning")) == 2
        assert r"size: Invalid value: \"integer\": failed rule: self < 5" in reply.headers["warning"]
        assert causes(things.patch(size=8)) == ['size: Invalid value: "integer": failed rule: self < 5']
        assert causes(things.patch(sizes=[9, 1])) == ['sizes[0]: Invalid value: "integer": failed rule: self < 5']


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"rule": " "}, "rule: Required value: rule is not specified"),
        ({"message": " "}, 'message: Invalid value: " ": must be non-empty if specified'),
        ({"message": "a\nb"}, 'message: Invalid value: "a\\nb": must not contain line breaks'),
        ({"rule": "true ||\nfalse"}, "message: Required value: message must be specified if rule contains line breaks"),
        ({"messageExpression": " "}, "messageExpression: Required value: messageExpression must be non-empty"),
        ({"messageExpression": "1"}, "messageExpression must evaluate to a string"),
        ({"messageExpression": "a"}, "messageExpression compilation failed: ERROR: <input>:1:1: undeclared reference"),
        ({"reason": "Odd"}, 'reason: Unsupported value: "Odd": supported values: "FieldValueDuplicate", '),
        ({"fieldPath": ".absent"}, 'fieldPath: Invalid value: ".absent": must be a valid path'),
        ({"optionalOldSelf": False}, "optionalOldSelf: Invalid value: false: may not be set if oldSelf is not used"),
    ],
)
def test_a_malformed_rule_refuses_the_definition(rest, rule, expected):
    (refusal,) = refusals(rest, {"a": ruled("integer", {"rule": "true", **rule})})

    assert refusal.startswith("properties[a].rules[0].")
    assert expected in refusal


def test_old_self_is_refused_in_a_list_without_keys(rest):
    assert refusals(rest, {"a": {"type": "array", "maxItems": 1, "items": ruled("integer", "self == oldSelf")}}) == [
        'properties[a].items.rules[0].rule: Invalid value: "self == oldSelf": oldSelf cannot be used on the '
        "uncorrelatable portion of the schema within properties[a]"
    ]


def test_a_default_must_pass_the_rules(rest):
    assert refusals(rest, {"a": ruled("integer", "self > 0", default=0)}) == [
        'properties[a].default: Invalid value: "integer": failed rule: self > 0'
    ]


def test_a_rule_needs_a_type(rest):
    (refusal,) = refusals(rest, {"a": {"x-kubernetes-preserve-unknown-fields": True, RULES: [{"rule": "true"}]}})

    assert refusal.endswith("unable to convert structural schema to CEL declarations")


def test_a_costly_rule_is_refused_until_its_list_has_a_limit(rest):
    quadratic = ruled("array", "self.all(a, self.exists_one(b, a == b))", **NUMBERS)
    advice = (
        "exceeds budget by factor of more than 100x (try simplifying the rule, or adding maxItems, maxProperties, and "
        "maxLength where arrays, maps, and strings are declared)"
    )

    assert refusals(rest, {"a": quadratic}) == [
        f"properties[a].rules[0].rule: Forbidden: estimated rule cost {advice}",
        "properties[a].rules[0].rule: Forbidden: contributed to estimated rule cost total exceeding cost limit for "
        "entire OpenAPIv3 schema",
        "spec.validation.openAPIV3Schema: Forbidden: rules estimated rule cost total for entire OpenAPIv3 schema "
        + advice,
    ]
    assert refusals(rest, {"a": {**quadratic, "maxItems": 100}}) == []
