"""The signatures of CEL's own operators and functions, with optionals and sets. The library runs them."""

from datetime import timedelta
from itertools import permutations

from minikube.api.cel.types import (
    BOOL,
    BYTES,
    DOUBLE,
    DURATION,
    DYN,
    INT,
    NULL,
    NUMBERS,
    ORDERED,
    STRING,
    TIMESTAMP,
    UINT,
    A,
    B,
    Function,
    Type,
    list_of,
    map_of,
    method,
    optional_of,
)

LIST, MAP, MAYBE = list_of(A), map_of(A, B), optional_of(A)
CLOCK = ("getHours", "getMinutes", "getSeconds", "getMilliseconds")
CALENDAR = ("getFullYear", "getMonth", "getDayOfYear", "getDayOfMonth", "getDate", "getDayOfWeek")

TYPE_NAMES = {
    name: Type("type", (type_,))
    for name, type_ in {
        **{type_.name: type_ for type_ in (*NUMBERS, BOOL, STRING, BYTES)},
        "list": list_of(DYN),
        "map": map_of(DYN, DYN),
        "null_type": NULL,
        "optional_type": optional_of(DYN),
        "type": Type("type", (DYN,)),
        "google.protobuf.Duration": DURATION,
        "google.protobuf.Timestamp": TIMESTAMP,
    }.items()
}

FUNCTIONS = [
    Function("_?_:_", (BOOL, A, A), A),
    *(Function(name, (BOOL,), BOOL) for name in ("!_", "@not_strictly_false")),
    *(Function(name, (A, A), BOOL) for name in ("_==_", "_!=_")),
    *(
        Function(name, pair, BOOL)
        for name in ("_<_", "_<=_", "_>_", "_>=_")
        for pair in (*((type_, type_) for type_ in ORDERED), *permutations(NUMBERS, 2))
    ),
    *(Function("-_", (type_,), type_) for type_ in (INT, DOUBLE)),
    *(Function(name, (type_, type_), type_) for name in ("_+_", "_-_", "_*_", "_/_") for type_ in NUMBERS),
    *(Function("_%_", (type_, type_), type_) for type_ in (INT, UINT)),
    *(Function(name, (type_, DURATION), type_) for name in ("_+_", "_-_") for type_ in (DURATION, TIMESTAMP)),
    Function("_+_", (DURATION, TIMESTAMP), TIMESTAMP),
    Function("_-_", (TIMESTAMP, TIMESTAMP), DURATION),
    *(Function("_+_", (type_, type_), type_) for type_ in (STRING, BYTES, LIST)),
    Function("_[_]", (LIST, INT), A),
    Function("_[_]", (MAP, A), B),
    *(Function("@in", (A, type_), BOOL) for type_ in (LIST, MAP)),
    *(
        Function("size", (type_,), INT, member=member)
        for type_ in (STRING, BYTES, LIST, MAP)
        for member in (False, True)
    ),
    Function("type", (A,), Type("type", (A,))),
    Function("dyn", (A,), DYN),
    *(method(name, (STRING, STRING), BOOL) for name in ("contains", "startsWith", "endsWith", "matches")),
    Function("matches", (STRING, STRING), BOOL),
    *(method(name, params, INT) for name in (*CALENDAR, *CLOCK) for params in ((TIMESTAMP,), (TIMESTAMP, STRING))),
    *(method(name, (DURATION,), INT) for name in CLOCK[:-1]),
    # The library's gives only those beyond the last whole second.
    method("getMilliseconds", (DURATION,), INT, lambda length: int(length / timedelta(milliseconds=1))),
    # Optionals
    *(Function(name, (A,), MAYBE) for name in ("optional.of", "optional.ofNonZeroValue")),
    Function("optional.none", (), MAYBE),
    Function("optional.unwrap", (list_of(MAYBE),), LIST),
    method("unwrapOpt", (list_of(MAYBE),), LIST),
    method("hasValue", (MAYBE,), BOOL),
    method("value", (MAYBE,), A),
    method("or", (MAYBE, MAYBE), MAYBE),
    method("orValue", (MAYBE, A), A),
    *(method(name, (LIST,), MAYBE) for name in ("first", "last")),
    Function("_[?_]", (LIST, INT), MAYBE),
    Function("_[?_]", (MAP, A), optional_of(B)),
    *(Function(name, (optional_of(LIST), INT), MAYBE) for name in ("_[_]", "_[?_]")),
    *(Function(name, (optional_of(MAP), A), optional_of(B)) for name in ("_[_]", "_[?_]")),
    # Sets, and what `transformMap` and `transformMapEntry` expand to
    *(Function(f"sets.{name}", (LIST, LIST), BOOL) for name in ("contains", "equivalent", "intersects")),
    *(Function("cel.@mapInsert", params, MAP) for params in ((MAP, A, B), (MAP, MAP))),
]
