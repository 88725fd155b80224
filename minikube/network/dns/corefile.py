"""The syntax of a Corefile: lines of words, each of which may open a block of further lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from minikube.api.errors import MkubeError

TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|#.*|\S+')
MAX_DEPTH = 8


class CorefileError(MkubeError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"Corefile line {line}: {problem}")


@dataclass
class Directive:
    line: int
    words: list[str]
    block: list["Directive"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.words[0]

    @property
    def arguments(self) -> list[str]:
        return self.words[1:]


def parse(text: str) -> list[Directive]:
    """The server blocks. Raises CorefileError."""
    root = Directive(0, [])
    opened, current = [root], None
    for line, token in _tokens(text):
        if token == "{":
            siblings = opened[-1].block
            if not siblings or len(opened) > MAX_DEPTH:
                raise CorefileError(line, "unexpected {")
            opened.append(siblings[-1])
            current = None
        elif token == "}":
            if opened.pop() is root:
                raise CorefileError(line, "unexpected }")
            current = None
        else:
            if current is None or current.line != line:
                opened[-1].block.append(current := Directive(line, []))
            current.words.append(_unquoted(line, token))
    if opened[-1] is not root:
        raise CorefileError(opened[-1].line, "this block is never closed")
    return root.block


def _tokens(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        yield from ((number, found[0]) for found in TOKEN.finditer(line) if not found[0].startswith("#"))


def _unquoted(line: int, token: str) -> str:
    if not token.startswith('"'):
        return token
    if len(token) == 1 or not token.endswith('"'):
        raise CorefileError(line, "a quotation is never closed")
    return token[1:-1].replace('\\"', '"')
