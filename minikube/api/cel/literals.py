"""Checks of what an expression spells out, which come after those of its types."""

from collections.abc import Iterator

from minikube.api.cel.errors import EvaluationError, Issue, ProgramError
from minikube.api.cel.library import formatting, regex
from minikube.api.cel.lowering import lower
from minikube.api.cel.runtime import Budget, Variables, execute
from minikube.api.cel.syntax import Node
from minikube.api.cel.types import STRING, Type

CONVERSIONS = ("bool", "bytes", "double", "duration", "int", "string", "timestamp", "uint")


def issues(node: Node, *, in_format: bool = False) -> Iterator[Issue]:
    if node.kind == "call":
        in_format = in_format or node.name == "format"
        yield from _argument_issues(node)
    elif node.kind in ("list", "map") and not in_format:
        yield from _mixed_types(node)
    for arg in node.args:
        yield from issues(arg, in_format=in_format)


def check_constant_calls(root: Node) -> None:
    """Raises ProgramError. cel-go works out these calls ahead of time."""
    for node in root.walk():
        if node.kind != "call":
            continue
        if node.name in CONVERSIONS and (error := _conversion_error(node)):
            raise ProgramError(error)
        is_search = node.name in ("find", "findAll", "matches")
        if is_search and _is_text(node.args[1]) and (error := regex.fault(node.args[1].value)):
            raise ProgramError(error)


def _is_text(node: Node) -> bool:
    return node.kind == "constant" and node.type == STRING


def _conversion_error(node: Node) -> str:
    try:
        if node.args[0].kind == "constant":
            execute(lower(node), Variables({}), Budget())
    except EvaluationError as error:
        return str(error)
    return ""


def _argument_issues(node: Node) -> Iterator[Issue]:
    if node.name in ("duration", "timestamp") and _conversion_error(node):
        yield Issue(node.args[0].offset, f"invalid {node.name} argument")
    elif node.name == "matches":
        pattern = node.args[node.member]  # cel-go looks at the first argument, even where that is the text.
        if _is_text(pattern) and regex.fault(pattern.value):
            yield Issue(pattern.offset, "invalid matches argument")
    elif node.name == "format" and _is_text(node.args[0]) and node.args[1].kind == "list":
        yield from formatting.issues(node)


def _mixed_types(node: Node) -> Iterator[Issue]:
    def type_at(index: int) -> Type:
        type_ = node.args[index].type
        return type_.params[0] if index in node.optional and type_.params else type_

    stride = 2 if node.kind == "map" else 1
    for index in range(stride, len(node.args)):
        expected, found = type_at(index % stride), type_at(index)
        if found != expected:
            yield Issue(node.args[index].offset, f"expected type '{expected}' but found '{found}'")
            if node.kind == "list":
                return
