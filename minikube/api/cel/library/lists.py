"""Kubernetes' functions on lists."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from itertools import pairwise
from typing import Any

from minikube.api.cel.types import BOOL, DOUBLE, DURATION, INT, ORDERED, UINT, A, list_of, method

ZEROS = {INT: 0, UINT: 0, DOUBLE: 0.0, DURATION: timedelta()}


def is_sorted(items: list[Any]) -> bool:
    return all(one <= other for one, other in pairwise(items))


def total(zero: Any, limit: int, items: list[Any]) -> Any:
    result = sum(items, zero)
    if isinstance(result, int) and not -limit <= result < limit:
        raise ValueError("integer overflow")
    return result


def extreme(choose: Callable[[list[Any]], Any], items: list[Any]) -> Any:
    if not items:
        raise ValueError(f"{choose.__name__} called on empty list")
    return choose(items)


def index_of(items: list[Any], item: Any) -> int:
    return items.index(item) if item in items else -1


def last_index_of(items: list[Any], item: Any) -> int:
    return len(items) - 1 - items[::-1].index(item) if item in items else -1


FUNCTIONS = [
    *(method("isSorted", (list_of(type_),), BOOL, is_sorted) for type_ in ORDERED),
    *(method("min", (list_of(type_),), type_, partial(extreme, min)) for type_ in ORDERED),
    *(method("max", (list_of(type_),), type_, partial(extreme, max)) for type_ in ORDERED),
    *(
        method("sum", (list_of(type_),), type_, partial(total, zero, 2**64 if type_ == UINT else 2**63))
        for type_, zero in ZEROS.items()
    ),
    method("indexOf", (list_of(A), A), INT, index_of),
    method("lastIndexOf", (list_of(A), A), INT, last_index_of),
]
