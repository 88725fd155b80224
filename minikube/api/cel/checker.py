"""Type checking by the rules of the CEL specification, with the verdicts and messages of cel-go."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

from minikube.api.cel.errors import Issue
from minikube.api.cel.schemas import KEYWORDS
from minikube.api.cel.syntax import Node
from minikube.api.cel.types import BOOL, DYN, ERROR, INT, NULL, Function, Type, list_of, map_of, optional_of

NEVER_NULL = {"bool", "int", "uint", "double", "string", "bytes", "list", "map", "type"}

Bindings = dict[str, Type]  # What each type parameter has turned out to be.


class Checker:
    """Gives each node of one tree its type, and each call its overloads."""

    def __init__(self, names: Mapping[str, Type], functions: Mapping[str, Sequence[Function]]) -> None:
        self.issues: list[Issue] = []
        self.used: set[str] = set()  # Of `names`.
        self._scopes = ChainMap(dict(names))
        self._functions = functions
        self._bindings: Bindings = {}
        self._numbers = count()

    def check_all(self, root: Node) -> None:
        self._check(root)
        for node in root.walk():
            node.type = _resolve(node.type, self._bindings, DYN)

    def _check(self, node: Node) -> Type:
        if node.kind == "select" and (name := _dotted(node)) in self._scopes:
            node.kind, node.name, node.args = "name", name, []
        match node.kind:
            case "name":
                node.type = self._name(node)
            case "select":
                node.type = self._field(node, node.name)
            case "has":
                self._field(node, node.name)
                node.type = BOOL
            case "call":
                node.type = self._call(node)
            case "list":
                node.type = list_of(self._common_type(node, range(len(node.args))))
            case "map":
                keys, values = (range(first, len(node.args), 2) for first in (0, 1))
                node.type = map_of(self._common_type(node, keys), self._common_type(node, values))
            case "message":
                node.type = self._undeclared(node)
            case "loop":
                node.type = self._loop(node)
        return node.type

    def _report(self, node: Node, message: str) -> Type:
        self.issues.append(Issue(node.offset, message))
        return ERROR

    def _undeclared(self, node: Node) -> Type:
        return self._report(node, f"undeclared reference to '{node.name}' (in container '')")

    def _name(self, node: Node) -> Type:
        if node.name not in self._scopes:
            return self._undeclared(node)
        if not any(node.name in scope for scope in self._scopes.maps[:-1]):
            self.used.add(node.name)
        return self._scopes[node.name]

    def _field(self, node: Node, name: str, *, optional: bool = False) -> Type:
        holder = _resolve(self._check(node.args[0]), self._bindings)
        if holder.is_optional:
            holder, optional = holder.params[0], True
        found = DYN
        if holder.name == "map":
            found = holder.params[1]
        elif holder.fields is not None:
            declared = holder.fields.get(name) or (holder.fields.get(f"__{name}__") if name in KEYWORDS else None)
            found = declared or self._report(node, f"undefined field '{name}'")
        elif holder.is_parameter:
            self._fits([DYN], [holder])
        elif holder not in (DYN, ERROR):
            self._report(node, f"type '{holder}' does not support field selection")
        return optional_of(found) if optional else found

    def _call(self, node: Node) -> Type:
        if node.name == "_?._":
            return self._field(node, node.args[1].value, optional=True)
        if node.member and (name := f"{_dotted(node.args[0])}.{node.name}") in self._functions:
            node.name, node.args, node.member = name, node.args[1:], False
        given = [self._check(arg) for arg in node.args]
        if node.name in ("_&&_", "_||_"):
            return BOOL if all([self._expect(arg, BOOL) for arg in node.args]) else ERROR  # noqa: C419
        if node.name not in self._functions:
            return self._undeclared(node)
        results = []
        for overload in self._functions[node.name]:
            if overload.member == node.member and len(overload.params) == len(given):
                fresh: Bindings = {}
                if self._fits(given, [self._instantiate(param, fresh) for param in overload.params]):
                    node.overloads += (overload,)
                    results.append(_resolve(self._instantiate(overload.result, fresh), self._bindings))
        if not results:
            shown = [str(_resolve(type_, self._bindings, DYN)) for type_ in given]
            signature = f"{shown[0]}.({', '.join(shown[1:])})" if node.member else f"({', '.join(shown)})"
            return self._report(node, f"found no matching overload for '{node.name}' applied to '{signature}'")
        if results.count(results[0]) < len(results):
            return DYN
        if node.name == "_+_" and given[0].schema and given[0].name == "list":
            return replace(results[0], schema=given[0].schema)  # A set plus a list is still a set.
        return results[0]

    def _common_type(self, node: Node, indexes: range) -> Type:
        common = None
        for index in indexes:
            type_ = self._check(item := node.args[index])
            if index in node.optional and type_.is_optional:
                type_ = type_.params[0]
            elif index in node.optional and type_ != DYN:
                self._report(item, f"expected type '{optional_of(type_)}' but found '{type_}'")
            if common is None:
                common = type_
            elif self._fits([common], [type_]):
                common = _more_general(common, type_)
            else:
                common = DYN  # literals.py refuses it, except among the arguments of format().
        return common or self._parameter()

    def _loop(self, node: Node) -> Type:
        range_, first, condition, step, result = node.args
        self._check(range_)
        accumulator = self._check(first)
        over = _resolve(range_.type, self._bindings)
        if over.name == "list":
            types = (INT, *over.params)[-len(node.variables) :]
        elif over.name == "map":
            types = over.params
        elif over in (DYN, ERROR) or over.is_parameter:
            self._fits([DYN], [over])
            types = (DYN, DYN)
        else:
            problem = f"expression of type '{over}' cannot be range of a comprehension (must be list, map, or dynamic)"
            types = (self._report(range_, problem), ERROR)
        outside = self._scopes
        with_accumulator = outside.new_child({node.name: accumulator})
        self._scopes = with_accumulator.new_child(dict(zip(node.variables, types, strict=False)))
        for part, expected in ((condition, BOOL), (step, accumulator)):
            self._check(part)
            self._expect(part, expected)
        self._scopes = with_accumulator
        self._check(result)
        self._scopes = outside
        return _resolve(result.type, self._bindings)

    def _expect(self, node: Node, expected: Type) -> bool:
        if not (fits := self._fits([expected], [node.type])):
            self._report(node, f"expected type '{expected}' but found '{node.type}'")
        return fits

    def _fits(self, given: Sequence[Type], wanted: Sequence[Type]) -> bool:
        """If they fit, what that says about type parameters is kept."""
        bindings = dict(self._bindings)
        if fits := all(_unify(one, other, bindings) for one, other in zip(given, wanted, strict=True)):
            self._bindings = bindings
        return fits

    def _parameter(self) -> Type:
        return Type(f"_var{next(self._numbers)}")

    def _instantiate(self, type_: Type, fresh: Bindings) -> Type:
        if type_.is_parameter:
            return fresh.get(type_.name) or fresh.setdefault(type_.name, self._parameter())
        if not type_.params:
            return type_
        return Type(type_.name, tuple(self._instantiate(param, fresh) for param in type_.params))


def _dotted(node: Node) -> str:
    """The node as a name such as `a.b.c`, or else a text that is no name."""
    if node.kind == "select":
        return f"{_dotted(node.args[0])}.{node.name}"
    return node.name if node.kind == "name" else "?"


def _resolve(type_: Type, bindings: Bindings, unbound: Type | None = None) -> Type:
    if type_.is_parameter:
        bound = bindings.get(type_.name)
        return _resolve(bound, bindings, unbound) if bound else unbound or type_
    if not type_.params or type_.schema:
        return type_
    return Type(type_.name, tuple(_resolve(param, bindings, unbound) for param in type_.params))


def _unify(one: Type, other: Type, bindings: Bindings) -> bool:
    if other.is_parameter:
        was_bound = other.name in bindings
        if _bind(other, one, bindings):
            return True
        if was_bound:
            return False
    if one.is_parameter:
        return _bind(one, other, bindings)
    names = {one.name, other.name}
    if DYN.name in names or ERROR.name in names:
        return True
    if NULL.name in names:
        return names.isdisjoint(NEVER_NULL)
    if len(names) > 1 or len(one.params) != len(other.params):
        return False
    return one.name == "type" or all(_unify(*pair, bindings) for pair in zip(one.params, other.params, strict=True))


def _bind(parameter: Type, type_: Type, bindings: Bindings) -> bool:
    bound = bindings.get(parameter.name)
    if type_ in (parameter, bound):
        return True
    if bound:
        if not _unify(type_, bound, bindings):
            return False
        type_ = _more_general(type_, bound)
    if _mentions(type_, parameter, bindings):
        return bound is not None
    bindings[parameter.name] = type_
    return True


def _mentions(type_: Type, parameter: Type, bindings: Bindings) -> bool:
    inner = [bindings[type_.name]] if type_.name in bindings else type_.params
    return type_ == parameter or any(_mentions(part, parameter, bindings) for part in inner)


def _more_general(one: Type, other: Type) -> Type:
    return one if _is_as_general(one, other) else other


def _is_as_general(one: Type, other: Type) -> bool:
    if one == DYN or one.is_parameter:
        return True
    return one.name == other.name and (one.name == "type" or all(map(_is_as_general, one.params, other.params)))
