"""Compiles an expression against declared variables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from minikube.api.cel import cost, library, literals
from minikube.api.cel.checker import Checker
from minikube.api.cel.errors import CompileError, EvaluationError
from minikube.api.cel.lowering import lower
from minikube.api.cel.runtime import Budget, NeedsMetering, Program, Variables, execute
from minikube.api.cel.syntax import Node, expand_bindings, parse
from minikube.api.cel.types import BOOL, Function, Type


class Environment:
    def __init__(
        self, variables: Mapping[str, Type], functions: Iterable[Function] = (), *, may_bind: bool = False
    ) -> None:
        self._may_bind = may_bind
        self._variables = variables
        self._functions = dict(library.FUNCTIONS)
        for function in functions:
            self._functions[function.name] = [*self._functions.get(function.name, ()), function]

    def compile(self, text: str) -> Expression:
        """Raises CompileError."""
        root = expand_bindings(parse(text)) if self._may_bind else parse(text)
        checker = Checker({**library.TYPE_NAMES, **self._variables}, self._functions)
        checker.check_all(root)
        if issues := checker.issues or list(literals.issues(root)):
            raise CompileError.at(text, issues)
        literals.check_constant_calls(root)
        return Expression(root, frozenset(checker.used & self._variables.keys()))


class Expression:
    def __init__(self, root: Node, variables: frozenset[str]) -> None:
        self.root = root
        self.type = root.type
        self.variables = variables  # Those that it uses.
        self._grows = any(node.kind == "loop" or (node.kind == "call" and cost.by_size(node)) for node in root.walk())

    def evaluate(self, variables: Mapping[str, Any] | Variables, budget: Budget | None = None) -> Any:
        """Raises EvaluationError. An optional goes in and comes out as a list of no or one value."""
        if not isinstance(variables, Variables):
            variables = Variables({name: variables[name] for name in self.variables if name in variables})
        budget = budget or Budget()
        budget.check_time()
        if not self._grows or not variables.is_large:
            try:
                return execute(self._direct, variables, budget)
            except NeedsMetering:
                pass
        budget.leave_event_loop()
        try:
            return execute(self._metered, variables, budget)
        except NeedsMetering:
            raise EvaluationError("mkube goes through at most 10,000 items of a list of times or optionals") from None

    def quickly_holds(self, variables: Variables, budget: Budget) -> bool:
        """Whether it is true, if that is cheap to find out. False says nothing."""
        budget.check_time()
        try:
            return not variables.is_large and execute(self._direct, variables, budget) is True
        except (EvaluationError, NeedsMetering):
            return False

    @cached_property
    def _direct(self) -> Program:
        return lower(self.root)

    @cached_property
    def _metered(self) -> Program:
        return lower(self.root, metered=True)


def all_of(expressions: Sequence[Expression]) -> Expression:
    def joined(roots: Sequence[Node]) -> Node:
        half = len(roots) // 2
        return Node("call", "_&&_", [joined(roots[:half]), joined(roots[half:])], type=BOOL) if half else roots[0]

    variables = frozenset(name for expression in expressions for name in expression.variables)
    return Expression(joined([expression.root for expression in expressions]), variables)
