"""`'%s is %d'.format([name, age])`, as version 2 of cel-go's string extension has it."""

import math
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import orjson

from minikube.api.cel import times
from minikube.api.cel.errors import Issue
from minikube.api.cel.library.conversions import double_text
from minikube.api.cel.syntax import Node
from minikube.api.cel.types import DYN, STRING, list_of, method

CLAUSE = re.compile(r"%%|%(?:\.([0-9]*))?(.?)", re.DOTALL)
MAX_PRECISION = 1000
SUPERSCRIPTS = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "+")
TYPE_NAMES = {
    bool: "bool",
    int: "int",
    float: "double",
    str: "string",
    bytearray: "bytes",
    list: "list",
    dict: "map",
    type(None): "null_type",
    datetime: "google.protobuf.Timestamp",
    timedelta: "google.protobuf.Duration",
}
LONG_NAMES = {"null": "null_type", "timestamp": "google.protobuf.Timestamp", "duration": "google.protobuf.Duration"}
# For each verb, the types that it takes and what it says of another.
VERBS = {
    "s": (
        {*TYPE_NAMES.values(), "uint", "type"},
        "string clause can only be used on strings, bools, bytes, ints, doubles, maps, lists, types, durations, "
        "and timestamps",
    ),
    "d": ({"int", "uint"}, "decimal clause can only be used on integers"),
    "f": ({"double"}, "fixed-point clause can only be used on doubles"),
    "e": ({"double"}, "scientific clause can only be used on doubles"),
    "b": ({"int", "uint", "bool"}, "only integers and bools can be formatted as binary"),
    "o": ({"int", "uint"}, "octal clause can only be used on integers"),
    **dict.fromkeys(
        "xX", ({"int", "uint", "string", "bytes"}, "only integers, byte buffers, and strings can be formatted as hex")
    ),
}


def issues(call: Node) -> Iterator[Issue]:
    """Of a call whose template and list are both written out."""
    template, values = call.args[0].value, call.args[1].args
    clauses = [clause for clause in CLAUSE.finditer(template) if clause[0] != "%%"]
    for index, clause in enumerate(clauses):
        if fault := _clause_fault(clause, index, len(values)):
            yield Issue(call.offset, fault)
            return
        name = values[index].type.name
        if name != DYN.name and (fault := _type_fault(clause[2], LONG_NAMES.get(name, name))):
            yield Issue(values[index].offset, fault)
            return
    if len(values) > len(clauses):
        problem = f"too many arguments supplied to string.format (expected {len(clauses)}, got {len(values)})"
        yield Issue(call.offset, problem)


def _clause_fault(clause: re.Match[str], index: int, count: int) -> str:
    if index >= count:
        return f"index {index} out of range"
    if not clause[2]:
        return "unexpected end of string"
    if clause[2] not in VERBS:
        return f'could not parse formatting clause: unrecognized formatting clause "{clause[2]}"'
    if clause[1] is not None and not (0 < len(clause[1]) < 5 and int(clause[1]) <= MAX_PRECISION):
        return f"could not parse formatting clause: the precision must be a number up to {MAX_PRECISION}"
    return ""


def _type_fault(verb: str, type_name: str) -> str:
    allowed, complaint = VERBS[verb]
    return "" if type_name in allowed else f"error during formatting: {complaint}, was given {type_name}"


def format_(template: str, values: list[Any]) -> str:
    indexes = iter(range(len(template)))

    def fill(clause: re.Match[str]) -> str:
        if clause[0] == "%%":
            return "%"
        index = next(indexes)
        if fault := _clause_fault(clause, index, len(values)):
            raise ValueError(fault)
        if fault := _type_fault(clause[2], TYPE_NAMES.get(type(values[index]), type(values[index]).__name__.lower())):
            raise ValueError(fault)
        return _formatted(clause[2], int(clause[1] or 6), values[index])

    return CLAUSE.sub(fill, template)


def _formatted(verb: str, precision: int, value: Any) -> str:
    if verb == "s":
        return _text(value)
    if verb in "fe" and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "∞" if value > 0 else "-∞"
    if verb == "f":
        return f"{value:,.{precision}f}"
    if verb == "e":  # Go takes the precision as a width here.
        digits, _, power = f"{value:e}".partition("e")
        return f"{digits}\u00d710{power.translate(SUPERSCRIPTS)}".rjust(precision)
    if isinstance(value, int):
        return format(value, verb)
    digits = (value.encode() if isinstance(value, str) else value).hex()
    return str(digits.upper() if verb == "X" else digits)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(sorted(f'{_literal(key)}:{_literal(item)}' for key, item in value.items()))}}}"
    if isinstance(value, datetime | timedelta):
        return times.to_text(value)
    if isinstance(value, bytearray):
        return value.decode(errors="replace")
    if isinstance(value, float):
        return double_text(value)
    if value is None or isinstance(value, int):
        return orjson.dumps(value).decode()
    return value if isinstance(value, str) else str(value.name().lower())  # The library's own object for a type.


def _literal(value: Any) -> str:
    """A value inside a list or map."""
    if isinstance(value, float):
        return f"{value:.6f}" if math.isfinite(value) else f'"{double_text(value)}"'
    if isinstance(value, datetime | timedelta):
        return f'{"timestamp" if isinstance(value, datetime) else "duration"}("{_text(value)}")'
    if isinstance(value, str | bytearray):
        return ("" if isinstance(value, str) else "b") + orjson.dumps(_text(value)).decode()
    return _text(value)


FUNCTIONS = [method("format", (STRING, list_of(DYN)), STRING, format_)]
