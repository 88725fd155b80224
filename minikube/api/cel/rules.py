"""The `x-kubernetes-validations` of a custom resource's schema, and how an object is checked against them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from minikube.api.cel import schemas
from minikube.api.cel.environment import Environment, Expression, all_of
from minikube.api.cel.errors import CompileError, CostExceeded, EvaluationError, ProgramError
from minikube.api.cel.runtime import Budget, Variables
from minikube.api.cel.types import BOOL, STRING, Type, optional_of
from minikube.api.errors import Cause
from minikube.api.schema.structural import RULES
from minikube.api.schema.tree import Schema
from minikube.api.validation.field import MAX_CAUSES, Field, show

MAX_MESSAGE = 5 * 1024
NO_TYPE = "failed to convert to declType for CEL validation rules"
NO_MORE = "no further validation rules will be run"
PATH_STEP = re.compile(r"\.([^.\[\]]+)|\['((?:[^'\\]|\\[abfnrtv'\\])*)'\]")
# After one of these errors, a value may not have the type or size that the rules were checked for.
BLOCKING = {f"FieldValue{reason}" for reason in ("NotSupported", "Required", "TooLong", "TooMany", "TypeInvalid")}
NOT_CHECKED = Cause(
    "FieldValueInvalid",
    "<nil>",
    "Invalid value: null: some validation rules were not checked because the object was invalid; "
    "correct the existing errors to complete validation",
)


class Rule:
    """One entry, compiled. What did not compile is None, and its `error` says why."""

    def __init__(self, source: Mapping[str, Any], self_type: Type) -> None:
        self.source = source
        self.optional_old_self = bool(source.get("optionalOldSelf"))
        old_type = optional_of(self_type) if self.optional_old_self else self_type
        environment = Environment({"self": self_type, "oldSelf": old_type})
        self.test: Expression | None = None
        self.message: Expression | None = None
        self.error = self.message_error = ""
        self.is_transition = False
        try:
            test = environment.compile(source.get("rule", ""))
        except CompileError as error:
            stage = "program instantiation" if isinstance(error, ProgramError) else "compilation"
            self.error = f"{stage} failed: {error}"
            return
        if test.type != BOOL:
            self.error = "cel expression must evaluate to a bool"
            return
        self.test, self.is_transition = test, "oldSelf" in test.variables
        if text := source.get("messageExpression"):
            self._compile_message(environment, text)

    def _compile_message(self, environment: Environment, text: str) -> None:
        try:
            message = environment.compile(text)
        except CompileError as error:
            stage = "instantiation" if isinstance(error, ProgramError) else "compilation"
            self.message_error = f"messageExpression {stage} failed: {error}"
            return
        if message.type == STRING:
            self.message = message
        else:
            self.message_error = "messageExpression must evaluate to a string"

    @property
    def name(self) -> str:
        return str(self.source.get("message") or self.source["rule"]).strip()


class RuleTree:
    """The parts of a schema that have rules, or hold a part that has. Each compiles when a value first reaches it."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.source = schema.source or {}
        children = {**schema.fields, **schemas.declared_resource_fields(schema)}
        self.fields = {name: tree for name, child in children.items() if child.custom and (tree := RuleTree(child))}
        self.items = (RuleTree(schema.items) or None) if schema.items else None

    def __bool__(self) -> bool:
        return bool(self.source.get(RULES) or self.fields or self.items)

    @cached_property
    def type(self) -> Type | None:
        return schemas.type_of(self.schema, "selfType")

    @cached_property
    def rules(self) -> list[Rule]:
        written = [source for source in self.source.get(RULES, ()) if source.get("rule", "").strip()]
        return [Rule(source, self.type) for source in written] if written and self.type else []

    @cached_property
    def joined(self) -> tuple[Expression | None, list[Rule]]:
        """The rules that read only `self` as one expression, since most objects pass them all; and the others."""
        plain = [rule.test for rule in self.rules if rule.test and not rule.is_transition]
        if len(plain) < 2:
            return None, self.rules
        return all_of(plain), [rule for rule in self.rules if rule.test not in plain]

    @cached_property
    def convert(self) -> schemas.Convert:
        return (self.type and schemas.converter(self.type)) or (lambda value: value)

    def field_path(self, path: str) -> str | None:
        """A rule's `fieldPath` as errors show it. None if the schema has no such field."""
        if PATH_STEP.sub("", path):
            return None
        node, field = self.source, Field(None)
        for plain, quoted in PATH_STEP.findall(path):
            name = plain or re.sub(r"\\(['\\])", r"\1", quoted)
            if name in node.get("properties", ()):
                node, field = node["properties"][name], field[name]
            elif isinstance(node.get("additionalProperties"), dict):
                node, field = node["additionalProperties"], field.key(name)
            else:
                return None
        return field.path


class Verdict(NamedTuple):
    causes: list[Cause]
    warnings: list[str]  # Rules that an unchanged value fails.


def validate(tree: RuleTree, new: Any, old: Any, budget: Budget, *, path: str = "", ratchet: bool = True) -> Verdict:
    validation = _Validation(budget, _is_being_finalized(tree, new, old))
    with suppress(_Stop):
        validation.visit(tree, Field(new, None, path), old, None, ratchet)
    return validation.verdict


def _is_being_finalized(tree: RuleTree, new: Any, old: Any) -> bool:
    if not tree.schema.is_resource or not old or not old.get("metadata", {}).get("deletionTimestamp"):
        return False
    return {**new, "metadata": None} == {**old, "metadata": None}


class _Stop(Exception):
    pass


Correlated = tuple[Schema, Any, Any]  # A value and the one that it replaces.


class _Validation:
    def __init__(self, budget: Budget, is_finalizing: bool) -> None:
        self.verdict = Verdict([], [])
        self._budget = budget
        self._is_finalizing = is_finalizing
        self._compared: tuple[Correlated | None, bool] = (None, False)

    def visit(self, tree: RuleTree, field: Field, old: Any, nearest: Correlated | None, ratchet: bool) -> None:
        """`nearest` is the innermost value around this one that has an old value."""
        value = field.value
        if value is None:
            return
        if old is not None and ratchet:
            nearest = (tree.schema, value, old)
        if RULES in tree.source:
            self._apply(tree, field, old, nearest)
        if isinstance(value, dict):
            before = old if isinstance(old, dict) else {}
            for name, child in tree.fields.items():
                if name in value:
                    self.visit(child, Field(value[name], field, name), before.get(name), nearest, ratchet)
            if tree.items is not None:
                for name, entry in field.entries():
                    self.visit(tree.items, entry, before.get(name), nearest, ratchet)
        elif isinstance(value, list) and tree.items is not None:
            for item, before in zip(field, _old_items(tree.schema, value, old), strict=False):
                self.visit(tree.items, item, before, nearest, ratchet)

    def _apply(self, tree: RuleTree, field: Field, old: Any, nearest: Correlated | None) -> None:
        if tree.type is None and tree.source[RULES]:
            self._broken(tree, field, f"rule compiler initialization error: {NO_TYPE}")
        joined, rules = tree.joined
        shared = None
        if joined and not joined.quickly_holds(shared := _variables(tree, field.value, old), self._budget):
            rules = tree.rules
        for rule in rules:
            if rule.test is None:
                self._broken(tree, field, f"rule compile error: {rule.error}")
                continue
            if rule.is_transition and old is None and not rule.optional_old_self:
                continue
            variables = shared = shared or _variables(tree, field.value, old)
            if rule.optional_old_self:
                variables = Variables({**shared.values, "oldSelf": [] if old is None else [shared.values["oldSelf"]]})
            try:
                if rule.test.evaluate(variables, self._budget) is not True:
                    self._failed(tree, field, rule, variables, nearest)
            except EvaluationError as error:
                self._add(_cause(tree, field.path, _explain(error, rule)))
                if isinstance(error, CostExceeded):
                    raise _Stop from None

    def _broken(self, tree: RuleTree, field: Field, detail: str) -> None:
        """A stored rule that does not compile refuses every write, but those that let an object go."""
        if not self._is_finalizing:
            self._add(_cause(tree, field.path, detail))

    def _failed(
        self, tree: RuleTree, field: Field, rule: Rule, variables: Variables, nearest: Correlated | None
    ) -> None:
        path = ".".join(filter(None, (field.path, tree.field_path(rule.source.get("fieldPath", "")))))
        try:
            detail = self._message(rule, variables)
        except CostExceeded as error:
            detail = f"{NO_MORE} due to call cost exceeds limit for messageExpression: "
            detail += show(rule.source["messageExpression"])
            if error.in_total:
                detail = f"messageExpression evaluation failed due to running out of cost budget, {NO_MORE}"
            self._add(_cause(tree, path, detail))
            raise _Stop from None
        cause = _cause(tree, path, detail, rule.source.get("reason", ""))
        if rule.is_transition or not self._is_unchanged(nearest):
            self._add(cause)
        elif len(self.verdict.warnings) < MAX_CAUSES:
            self.verdict.warnings.append(f"{cause.field}: {cause.message}")

    def _message(self, rule: Rule, variables: Variables) -> str:
        try:
            text = rule.message.evaluate(variables, self._budget) if rule.message else None
        except CostExceeded:
            raise
        except EvaluationError:  # Kubernetes falls back on the plain message.
            text = None
        if isinstance(text, str) and 0 < len(text.strip().encode()) <= MAX_MESSAGE and "\n" not in text.strip():
            return text.strip()
        return rule.name if rule.source.get("message") else f"failed rule: {rule.name}"

    def _is_unchanged(self, nearest: Correlated | None) -> bool:
        if nearest is not None and nearest is not self._compared[0]:  # Once, for all the items of a list.
            schema, new, old = nearest
            self._compared = nearest, new == old or schemas.comparable(schema, new) == schemas.comparable(schema, old)
        return nearest is not None and self._compared[1]

    def _add(self, cause: Cause) -> None:
        self.verdict.causes.append(cause)
        if len(self.verdict.causes) >= MAX_CAUSES:
            raise _Stop


def _variables(tree: RuleTree, new: Any, old: Any) -> Variables:
    values = {"self": tree.convert(new)}
    return Variables(values if old is None else {**values, "oldSelf": tree.convert(old)})


def _old_items(schema: Schema, items: list[Any], old: Any) -> Iterator[Any]:
    """Only the items of a map list can be matched with those before."""
    if not schema.keys or not isinstance(old, list):
        return (None for _ in items)
    by_key = {schemas.identity(schema, item): item for item in reversed(old)}
    return (by_key.get(schemas.identity(schema, item)) for item in items)


def _explain(error: EvaluationError, rule: Rule) -> str:
    if isinstance(error, CostExceeded):
        return (
            str(error)
            if error.in_total
            else f"'{error}': {NO_MORE} due to call cost exceeds limit for rule: {rule.name}"
        )
    if str(error).startswith("no such overload"):
        mismatch = "call arguments did not match a supported operator, function or macro signature"
        return f"'{error}': {mismatch} for rule: {rule.name}"
    return f"{error} evaluating rule: {rule.name}"


def _cause(tree: RuleTree, path: str, detail: str, reason: str = "") -> Cause:
    """Kubernetes shows the value's type in place of the value."""
    shown = show(tree.source.get("type", ""))
    messages = {
        "FieldValueForbidden": f"Forbidden: {detail}",
        "FieldValueRequired": f"Required value: {detail}",
        "FieldValueDuplicate": f"Duplicate value: {shown}",
    }
    if reason in messages:
        return Cause(reason, path or "<nil>", messages[reason])
    return Cause("FieldValueInvalid", path or "<nil>", f"Invalid value: {shown}: {detail}")
