"""Seeded random values that follow a schema, and the damage that turns them into bad input."""

import base64

SCALARS = {
    "quantity": ["0", "100m", "0.5", "1024Mi", 2],
    "date-time": ["2026-01-02T03:04:05Z", "2026-01-02T03:04:05+02:00"],
    "micro-time": ["2026-01-02T03:04:05.000006Z"],
    "int-or-string": [0, 80, "http"],
    "byte": ["", base64.b64encode(b"\xff\x00").decode()],
    "raw": [{"a": [1]}],
    "json": [1, "a", {"a": [1]}],
    "schema-or-bool": [True, {"type": "string"}],
    "schema-or-array": [{"type": "string"}, [{"type": "string"}]],
    "schema-or-strings": [{"type": "string"}, ["a"]],
    "string": ["", "a", "b", "é"],
    "integer": [0, 1, -1, 300],
    "number": [0, 1.5],
    "boolean": [True, False],
}
JUNK = [None, True, 0, -1, 2**63, 1.5, "", "a", [], {}, [None], [[]], [{}], ["a", 1], {"a": None}, {"$patch": "delete"}]
DIRECTIVES = ["$patch", "$retainKeys", "$setElementOrder/containers", "$deleteFromPrimitiveList/finalizers", "name"]


def sample(schema, random, depth=5):
    if schema.name:
        numbered = [name for name, field in schema.fields.items() if field.number]
        names = random.sample(numbered, min(len(numbered), 6 if depth > 0 else 0))
        return {name: sample(schema.fields[name], random, depth - 1) for name in names}
    if schema.type == "array":
        return [sample(schema.items, random, depth) for _ in range(random.randrange(3))]
    if schema.type == "object":
        return {key: sample(schema.items, random, depth) for key in "ab"[: random.randrange(3)]}
    return random.choice(SCALARS.get(schema.format) or SCALARS[schema.type])


def damaged(value, random, rate=0.08):
    if random.random() < rate:
        return random.choice(JUNK)
    if isinstance(value, list):
        return [damaged(item, random, rate) for item in value]
    if isinstance(value, dict):
        extra = {random.choice(DIRECTIVES): random.choice([*JUNK, "replace"])} if random.random() < rate else {}
        return {**{name: damaged(each, random, rate) for name, each in value.items()}, **extra}
    return value


def scrambled(data, random, alphabet=bytes(range(256))):
    data = bytearray(data)
    for _ in range(random.randint(1, 4)):
        at = random.randrange(len(data) + 1)
        data[at : at + random.randrange(3)] = random.choices(alphabet, k=random.randrange(3))
    return bytes(data)
