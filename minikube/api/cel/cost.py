"""Kubernetes' cost of an expression: the most that it can be, and what a run is charged.

Kubernetes refuses a CRD by the estimate and prints it, so this gives the same number, oddities included.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from minikube.api.cel.syntax import Node
from minikube.api.cel.types import BOOL, BYTES, DOUBLE, DURATION, INT, STRING, TIMESTAMP, UINT, Function, Type

UNKNOWN = 2**64 - 1
LIST_COST, MAP_COST = 10, 30
SCALARS = (BOOL, INT, UINT, DOUBLE, DURATION, TIMESTAMP)
COMPARISONS = ("_<_", "_<=_", "_>_", "_>=_")
PARSERS = ("cidr", "ip", "isCIDR", "isIP", "isQuantity", "isSemver", "quantity", "semver")
LENGTHENING = ("replace", "join", "format")
SETS = {"sets.contains": 1, "sets.intersects": 1, "sets.equivalent": 2}


@dataclass(frozen=True)
class Estimate:
    cost: int = 0
    size: int | None = None  # The most items or characters that the value has.
    least: int = 0  # The fewest, which is known only of literals.
    path: tuple[str, ...] = ()  # From a variable to the value.
    entries: tuple[str, int, int] | None = None  # Of a literal: "list" or "map", and its largest key and value.

    @property
    def most(self) -> int:
        return UNKNOWN if self.size is None else self.size


def estimate(root: Node, self_type: Type, like_object: Type | None = None) -> int:
    """`map.key` is of unknown size, unless the map is `like_object`."""
    return min(_Estimator(self_type, like_object).estimate(root, {}).cost, UNKNOWN)


def is_binding(loop: Node) -> bool:
    """Whether the loop only names a value, as in `optMap`."""
    return loop.variables == ("#unused",)


def scan(size: int, factor: float = 0.1) -> int:
    """The cost of reading a string."""
    return min(math.ceil(min(size, UNKNOWN) * factor), UNKNOWN)


def _search(text: int, pattern: int) -> int:
    return scan(text + 1) * scan(pattern, 0.25)


def _union(one: Estimate, other: Estimate) -> tuple[str, int, int] | None:
    if not one.entries or not other.entries:
        return None
    return one.entries[0], max(one.entries[1], other.entries[1]), max(one.entries[2], other.entries[2])


class _Estimator:
    def __init__(self, self_type: Type, like_object: Type | None) -> None:
        self._self_type = self_type
        self._like_object = like_object

    def estimate(self, node: Node, local: dict[str, Estimate]) -> Estimate:
        if node.kind == "constant":
            size = len(node.value) if node.type in (STRING, BYTES) else 1
            return Estimate(size=size, least=size)
        if node.kind == "name":
            known = local.get(node.name, Estimate(path=(node.name,)))
            sized = self._sized(Estimate(1, path=known.path, entries=known.entries), node.type)
            return replace(known, cost=1) if sized.size is None else sized
        found = self._loop(node, local) if node.kind == "loop" else self._other(node, local)
        return self._sized(found, node.type)

    def _sized(self, found: Estimate, type_: Type) -> Estimate:
        if found.size is not None:
            return found
        size = self._size_at(found.path)
        if size is None and (type_.params[0] if type_.is_optional else type_) in SCALARS:
            size = 1
        return replace(found, size=size)

    def _size_at(self, path: tuple[str, ...]) -> int | None:
        """Every path is taken to start at `self`."""
        type_: Type | None = self._self_type if path else None
        for step in path[1:]:
            if type_ is None:
                break
            if step in ("@items", "@values") or (type_ is self._like_object and step != "@keys"):
                type_ = type_.params[-1] if type_.params else None
            elif step == "@keys":
                type_ = type_.params[0] if type_.name == "map" else None
            else:
                type_ = (type_.fields or {}).get(step)
        return type_.max_size if type_ else None

    def _other(self, node: Node, local: dict[str, Estimate]) -> Estimate:
        args = [self.estimate(arg, local) for arg in node.args]
        total = sum(arg.cost for arg in args)
        if node.kind == "has":
            return Estimate(total)
        if node.kind == "select":
            holder = node.args[0].type
            return Estimate(
                total + (holder.name == "map" or holder.fields is not None), path=(*args[0].path, node.name)
            )
        if node.kind == "list":
            largest = max((arg.most for arg in args), default=0)
            return Estimate(total + LIST_COST, len(args), len(args), entries=("list", 1, largest))
        if node.kind == "map":
            keys, values = (max((arg.most for arg in args[first::2]), default=0) for first in (0, 1))
            return Estimate(total + MAP_COST, len(args) // 2, len(args) // 2, entries=("map", keys, values))
        if node.name in ("_&&_", "_||_"):
            return Estimate(total)
        if node.name == "_?_:_":
            test, one, other = args
            cost = test.cost + max(one.cost, other.cost)
            return Estimate(cost, max(one.most, other.most), min(one.least, other.least), entries=_union(one, other))
        if node.name == "dyn":
            return replace(args[0], cost=total + 1, path=())
        options = [self._function(node, overload, args) for overload in node.overloads] or [Estimate(1)]
        size = max((option.size for option in options if option.size is not None), default=None)
        return replace(options[-1], cost=total + max(option.cost for option in options), size=size)

    def _function(self, node: Node, overload: Function, args: list[Estimate]) -> Estimate:
        """The call's own cost, and what is known of its result."""
        name, kinds = node.name, [param.name for param in overload.params]
        first, last = (args[0].most, args[-1].most) if args else (0, 0)
        is_text = kinds[:1] in (["string"], ["bytes"])
        match name:
            case "_[_]" if kinds[0] in ("list", "map"):
                size = args[0].entries[2] if args[0].entries else None
                return Estimate(1, size, path=(*args[0].path, "@items" if kinds[0] == "list" else "@values"))
            case "_+_" if is_text or kinds[0] == "list":
                size, least = min(first + last, UNKNOWN), args[0].least + args[1].least
                return Estimate(scan(size) if is_text else 1, size, least, entries=_union(*args))
            case "_==_" if node.args[0].type == node.args[1].type and node.args[0].type.name.startswith(OPAQUE):
                return Estimate(7 if node.args[0].type.name.endswith("Format") else 1)
            case _ if name in ("_==_", "_!=_") or (name in COMPARISONS and is_text):
                return Estimate(scan(min(first, last)))
            case "@in" if kinds[1] == "list":
                return Estimate(last)
            case "isSorted" | "sum" | "min" | "max" | "indexOf" | "lastIndexOf" if node.args[0].type.params:
                is_of_text = node.args[0].type.params[0] in (STRING, BYTES)
                return Estimate(first * (1 + (scan(self._item_size(args[0])) if is_of_text else 0)))
            case "isSorted" | "sum" | "min" | "max" | "indexOf" | "lastIndexOf" | "format":
                return Estimate(scan(first))
            case "join":
                size = first * self._item_size(args[0]) if node.args[0].type.params else 0
                size = min(size + (last * max(first - 1, 0) if len(args) > 1 else 0), UNKNOWN)
                return Estimate(scan(size), size)
            case "split":
                limit = node.args[-1]
                return Estimate(scan(first, 0.2), limit.value % 2**64 if type(limit.value) is int else first)
            case _ if name in SETS:
                return Estimate(first * last * SETS[name] + 1)
            case "matches" if not node.member:
                return Estimate(1)
        return _string_function(name, kinds, args) if "string" in kinds or is_text else Estimate(FIXED.get(name, 1))

    def _item_size(self, items: Estimate) -> int:
        size = self._size_at((*items.path, "@items")) if items.path else None
        return UNKNOWN if size is None else size

    def _loop(self, node: Node, local: dict[str, Estimate]) -> Estimate:
        range_, first = (self.estimate(part, local) for part in node.args[:2])
        outside = {**local, node.name: first}
        result = self.estimate(node.args[4], outside)
        total = range_.cost + first.cost + result.cost
        if is_binding(node) and node.name.startswith("@"):
            # The library's `optMap` names its receiver and reads the name twice. cel-go's repeats the receiver.
            total = result.cost + 2 * (first.cost - 1)
        if is_binding(node):
            return replace(result, cost=total, path=())
        container, keys, values = range_.entries or (node.args[0].type.name, None, None)
        key = Estimate(size=keys, path=(*range_.path, "@indices" if container == "list" else "@keys"))
        value = Estimate(size=values, path=(*range_.path, "@items" if container == "list" else "@values"))
        variables = (value,) if container == "list" and len(node.variables) == 1 else (key, value)
        inside = {**outside, **dict(zip(node.variables, variables, strict=False))}
        condition, step = (self.estimate(part, inside) for part in node.args[2:4])
        total += range_.most * (condition.cost + step.cost)
        if node.args[1].kind == "constant":
            return Estimate(total, first.size)
        return Estimate(total, range_.most, range_.least, entries=step.entries)


OPAQUE = ("net.", "kubernetes.")
FIXED = {"containsIP": 4, "containsCIDR": 7}


def _string_function(name: str, kinds: list[str], args: list[Estimate]) -> Estimate:
    first, last = args[0].most, args[-1].most
    match name:
        case "url" | "lowerAscii" | "upperAscii" | "substring" | "trim":
            return Estimate(scan(first), first, args[0].least)
        case "string" if kinds == ["bytes"]:
            return Estimate(scan(first), first)
        case "bytes" if kinds == ["string"]:
            return Estimate(scan(first), min(4 * first, UNKNOWN))
        case "strings.quote":
            return Estimate(scan(first), min(2 * first + 2, UNKNOWN))
        case "startsWith" | "endsWith":
            return Estimate(scan(last))
        case "contains":
            return Estimate(scan(first) * scan(last))
        case "matches":
            return Estimate(_search(first, last))
        case "find" | "findAll":
            return Estimate(_search(first, args[1].most), first)
        case "replace":
            old, new = args[1].least, args[2].most
            size = (first + 1) * new + first if not old else first if new <= old else math.ceil(first / old) * new
            return Estimate(scan(first, 0.2), min(size, UNKNOWN))
        case "ip.isCanonical":
            return Estimate(scan(first, 0.2))
        case "containsIP" | "containsCIDR":
            return Estimate(FIXED[name] + scan(last))
        case "validate":
            return Estimate(scan(last) * 32)
    return Estimate(scan(first) if name in PARSERS else 1)


def of_iteration(loop: Node) -> int:
    """What one turn of a loop is charged, apart from inner loops and `by_size`."""
    return max(_least(loop.args[2]) + _least(loop.args[3]), 1)


def by_size(call: Node) -> Callable[[int, int], int] | None:
    """The charge for a call that depends on the sizes of its two arguments."""
    if call.name == "@in" and call.args[1].type.name == "list" and call.args[1].kind != "list":
        return lambda _, items: items
    if call.name in SETS:
        return lambda one, other: 1 + one * other * SETS[call.name]
    if call.name == "contains":
        return lambda text, part: scan(text) * scan(part)
    return _search if call.name == "matches" and call.member else None


def can_double(sum_: Node) -> bool:
    """Whether it may join two strings or lists that are not literals. A loop's own result grows only by its turns."""

    def terms(node: Node) -> list[Node]:
        return [term for arg in node.args for term in terms(arg)] if node.name == "_+_" else [node]

    varying = [term for term in terms(sum_) if term.kind != "constant" and term.name != "@result"]
    return sum_.type.name in ("string", "bytes", "list", "dyn") and len(varying) > 1


def _least(node: Node) -> int:
    """It takes the cheaper branch, so that nothing is refused that Kubernetes would allow."""
    costs = [_least(arg) for arg in node.args]
    if node.kind in ("name", "select"):
        return 1 + sum(costs)
    if node.kind == "loop":
        return costs[0]
    if node.kind in ("list", "map") and any(costs):
        return sum(costs) + (LIST_COST if node.kind == "list" else MAP_COST)
    if node.kind != "call" or node.name == "@in" or by_size(node) or any(each.impl for each in node.overloads):
        return sum(costs)
    if node.name in ("_&&_", "_||_"):
        return sum(costs) if node.args[0].name == "@result" else costs[0]
    return costs[0] + min(costs[1:]) if node.name == "_?_:_" else 1 + sum(costs)
