"""What a schema means to CEL: the types of its values, their largest sizes, and how they are converted and compared."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from minikube.api.cel import times
from minikube.api.cel.types import BOOL, BYTES, DOUBLE, DURATION, DYN, INT, STRING, TIMESTAMP, Type
from minikube.api.schema.custom import compile_part
from minikube.api.schema.tree import Schema

Convert = Callable[[Any], Any]

MAX_REQUEST = 3 * 1024 * 1024
MAX_CONTENT = MAX_REQUEST - 2  # Less its quotes or brackets.
KEYWORDS = frozenset(
    {"true", "false", "null", "in", "as", "break", "const", "continue", "else", "for", "function"}
    | {"if", "import", "let", "loop", "package", "namespace", "return", "var", "void", "while"}
)
ESCAPES = {"__": "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__"}
UNESCAPES = {escaped: plain for plain, escaped in ESCAPES.items()} | {f"__{word}__": word for word in KEYWORDS}
SCALARS = {"boolean": replace(BOOL, min_json_size=4), "integer": INT, "number": DOUBLE}
TIMES = {
    "duration": replace(DURATION, min_json_size=3, max_size=32),
    "date": replace(TIMESTAMP, min_json_size=12, max_size=12),
    "date-time": replace(TIMESTAMP, min_json_size=21, max_size=32),
    "micro-time": replace(TIMESTAMP, min_json_size=21, max_size=32),
}
CONVERSIONS: dict[Type, Convert] = {
    DOUBLE: float,
    BYTES: partial(base64.b64decode, altchars=b"-_"),
    TIMESTAMP: times.timestamp_text,
    DURATION: times.duration_text,
}
# All that a rule can see of any resource, unless its schema declares these itself.
RESOURCE_FIELDS = {
    "apiVersion": Schema("string"),
    "kind": Schema("string"),
    "metadata": Schema("object", fields={"name": Schema("string"), "generateName": Schema("string")}),
}


def escape(name: str) -> str | None:
    """A property's name in CEL, if it has one."""
    if name in KEYWORDS:
        return f"__{name}__"
    if not re.fullmatch(r"[-./_A-Za-z][-./\w]*", name, re.ASCII):
        return None
    return re.sub(r"__|[-./]", lambda match: ESCAPES[match[0]], name)


def unescape(name: str) -> str:
    return re.sub(r"__[^_]+__", lambda match: UNESCAPES.get(match[0], match[0]), name)


def type_of(schema: Schema, name: str, _within: tuple[str, ...] = ()) -> Type | None:
    """None for a value that has no declared type, which CEL cannot reach."""
    source = schema.source or {}
    if schema.format == "quantity":  # Kubernetes' OpenAPI gives it no type.
        return None
    if schema.format == "int-or-string":
        return replace(DYN, max_size=4 * source["maxLength"] if "maxLength" in source else MAX_CONTENT)
    if schema.type == "string":
        return _string_type(source.get("format", schema.format), source)
    if schema.type not in ("array", "object"):
        return SCALARS.get(schema.type)
    if schema.name in _within:  # A built-in struct that holds itself.
        return DYN
    within = (*_within, schema.name) if schema.name else _within
    if schema.items is None or source.get("additionalProperties") is True:
        return _object_type(schema, name, within) if schema.type == "object" else None
    is_list = schema.type == "array"
    if (item := type_of(schema.items, f"{name}.{'@idx' if is_list else '@elem'}", within)) is None:
        return None
    most = source.get("maxItems" if is_list else "maxProperties")
    if most is None:
        most = MAX_CONTENT // (item.min_json_size + (1 if is_list else 6))
    kind, params = ("list", (item,)) if is_list else ("map", (STRING, item))
    return Type(kind, params, schema=schema, max_size=max(most, 0), min_json_size=2)


def _string_type(format_: str, source: Mapping[str, Any]) -> Type:
    if format_ in TIMES:
        return TIMES[format_]
    if format_ == "byte":
        return replace(BYTES, min_json_size=2, max_size=source.get("maxLength", MAX_CONTENT))
    lengths = [len(choice.encode()) if isinstance(choice, str) else 0 for choice in source.get("enum", ())]
    most = 4 * source["maxLength"] if "maxLength" in source else max(lengths, default=MAX_CONTENT)
    return Type("string", min_json_size=2, max_size=max(most, 0))


def declared_resource_fields(schema: Schema) -> dict[str, Schema]:
    """As the CRD has them. In `schema.fields` the built-in ones take their place."""
    written = (schema.source or {}).get("properties", {}) if schema.is_resource else {}
    return {name: compile_part(written[name]) for name in RESOURCE_FIELDS if name in written}


def properties(schema: Schema) -> Mapping[str, Schema]:
    """An object's fields as its rules see them."""
    if not schema.is_resource:
        return schema.fields
    declared = declared_resource_fields(schema)
    has_all = len(declared) == len(RESOURCE_FIELDS)
    if has_all and declared["metadata"].fields.keys() >= RESOURCE_FIELDS["metadata"].fields.keys():
        return {**schema.fields, **declared}
    return {**schema.fields, **RESOURCE_FIELDS}


def _object_type(schema: Schema, name: str, within: tuple[str, ...]) -> Type:
    fields, least = {}, 2
    required = (schema.source or {}).get("required", ())
    for key, child in properties(schema).items():
        escaped = escape(key)
        if (type_ := type_of(child, f"{name}.{escaped}", within)) is None:
            continue
        if escaped:
            fields[escaped] = type_
        if key in required and child.default is None:
            least += len(key.encode()) + type_.min_json_size + 4
    return Type(name, fields=fields, schema=schema, min_json_size=least)


def converter(type_: Type) -> Convert | None:
    """What makes a JSON value one of this type. None if it is one already, as most are."""
    if type_ in CONVERSIONS:
        return partial(_convert_scalar, CONVERSIONS[type_])
    if type_.fields is not None and type_.schema:
        inner = {unescape(name): convert for name, field in type_.fields.items() if (convert := converter(field))}
        if inner or any(child.nullable for child in type_.schema.fields.values()):
            return partial(_convert_object, inner)
    elif type_.params and (convert := converter(type_.params[-1])):
        return partial(_convert_items, convert)
    return None


def _convert_scalar(convert: Convert, value: Any) -> Any:
    with suppress(ValueError, TypeError, AttributeError):  # A value of the wrong type fails the rule that reads it.
        return convert(value)
    return value


def _convert_object(inner: Mapping[str, Convert], value: Any) -> Any:
    """To a rule, a null field is absent."""
    if not isinstance(value, dict):
        return value
    return {name: inner[name](part) if name in inner else part for name, part in value.items() if part is not None}


def _convert_items(convert: Convert, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: convert(item) for key, item in value.items()}
    return [convert(item) for item in value] if isinstance(value, list) else value


def is_unordered(schema: Schema | None) -> bool:
    return schema is not None and schema.custom and (schema.is_set or bool(schema.keys))


def holds_unordered(type_: Type) -> bool:
    parts = (*type_.params, *(type_.fields or {}).values())
    return is_unordered(type_.schema) or (
        (type_.is_optional or bool(type_.schema)) and any(map(holds_unordered, parts))
    )


def comparable(schema: Schema, value: Any) -> Any:
    """A form that is hashable, and in which the order of a set or map list does not count."""
    if isinstance(value, dict):
        return frozenset((name, comparable(schema.child(name), part)) for name, part in value.items())
    if isinstance(value, list):
        items = [comparable(schema.item, item) for item in value]
        return (len(items), frozenset(items)) if is_unordered(schema) else tuple(items)
    return bytes(value) if isinstance(value, bytearray) else value


def identity(schema: Schema, item: Any) -> Any:
    """What tells the items of a set or map list apart."""
    if schema.keys and isinstance(item, dict):
        item = {name: item.get(name) for name in schema.keys}
    return comparable(schema.item, item)


def merge(schema: Schema, first: list[Any], second: list[Any]) -> list[Any]:
    """`+` for a set or map list: an item that is there already keeps its place."""
    return list({identity(schema, item): item for item in (*first, *second)}.values())
