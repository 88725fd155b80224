"""What can go wrong with an expression. The text is that of cel-go, which Kubernetes uses."""

from collections.abc import Iterable
from typing import NamedTuple, Self

MAX_ISSUES = 100


class Issue(NamedTuple):
    offset: int
    message: str


class CompileError(Exception):
    @classmethod
    def at(cls, text: str, issues: Iterable[Issue]) -> Self:
        in_order = sorted(dict.fromkeys(issues), key=lambda issue: issue.offset)
        return cls("\n".join(_show(text, issue) for issue in in_order[:MAX_ISSUES]))


class ProgramError(CompileError):
    """The types are right, but a constant part always fails. Kubernetes says "program instantiation failed"."""


class Unavailable(CompileError):
    """The library is not installed."""


class EvaluationError(Exception):
    pass


class CostExceeded(EvaluationError):
    def __init__(self, *, in_total: bool = False) -> None:
        super().__init__(
            "validation failed due to running out of cost budget, no further validation rules will be run"
            if in_total
            else "operation cancelled: actual cost limit exceeded"
        )
        self.in_total = in_total  # The request's budget ran out, not one expression's.


def _show(text: str, issue: Issue) -> str:
    lines_before = text[: issue.offset].split("\n")
    number, column = len(lines_before), len(lines_before[-1])
    line = text.split("\n")[number - 1].replace("\t", " ")
    dots = "".join("." if character.isascii() else "\uff0e" for character in line[:column])
    caret = "^" if line[column : column + 1].isascii() else "\uff3e"
    return f"ERROR: <input>:{number}:{column + 1}: {issue.message}\n | {line}\n | {dots}{caret}"
