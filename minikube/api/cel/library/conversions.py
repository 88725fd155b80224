"""Conversions between types. Those to and from strings are written here where the library's differ from Go's."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from typing import Any

from minikube.api import duration
from minikube.api.cel import times
from minikube.api.cel.types import (
    BOOL,
    BYTES,
    DOUBLE,
    DURATION,
    INT,
    NUMBERS,
    ORDERED,
    STRING,
    TIMESTAMP,
    UINT,
    Function,
    Type,
)
from minikube.api.schema.formats import RFC_3339

SOURCES = {
    BOOL: (BOOL, STRING),
    BYTES: (BYTES, STRING),
    DOUBLE: (*NUMBERS, STRING),
    DURATION: (DURATION, STRING),
    INT: (*NUMBERS, STRING, DURATION, TIMESTAMP),
    STRING: ORDERED,
    TIMESTAMP: (TIMESTAMP, INT, STRING),
    UINT: (*NUMBERS, STRING),
}


def double_text(value: float) -> str:
    """As Go's %g."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "+Inf" if value > 0 else "-Inf"
    number = Decimal(repr(value)).normalize()
    if -4 <= number.adjusted() < 6 or not value:
        return f"{number:f}"
    return f"{number.scaleb(-number.adjusted()):f}e{number.adjusted():+03}"


def _parser(name: str, pattern: str, parse: Callable[[str], Any], limit: float | None = None) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        with suppress(ValueError):
            if re.fullmatch(pattern, text, re.ASCII):
                value = parse(text)
                if limit is None or -limit <= value < limit:
                    return value
        raise ValueError(f"type conversion error from 'string' to '{name}'")

    return convert


def _duration(text: str) -> str:
    duration.parse(text)  # Only a schema's format may be loose.
    return times.duration_text(text)


AS_IN_GO: dict[tuple[Type, Type], Callable[[Any], Any]] = {
    (STRING, INT): _parser("int", "[-+]?[0-9]+", int, 2**63),
    (STRING, UINT): _parser("uint", "[0-9]+", int, 2**64),
    (STRING, DOUBLE): _parser("double", r"[-+.0-9A-Za-z]+", float),
    (STRING, DURATION): _parser("google.protobuf.Duration", ".+", _duration),
    (STRING, TIMESTAMP): _parser("google.protobuf.Timestamp", RFC_3339.pattern, times.timestamp_text),
    (DURATION, INT): lambda length: length // timedelta(microseconds=1) * 1000,
    (DOUBLE, STRING): double_text,
    (DURATION, STRING): times.to_text,
    (TIMESTAMP, STRING): times.to_text,
}

FUNCTIONS = [
    Function(result.name, (source,), result, AS_IN_GO.get((source, result)))
    for result, sources in SOURCES.items()
    for source in sources
]
