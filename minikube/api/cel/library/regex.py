"""`find` and `findAll`, on the library's RE2, which has Go's dialect and takes linear time."""

from __future__ import annotations

from functools import cache
from itertools import count
from typing import TYPE_CHECKING

from minikube.api.cel import engine
from minikube.api.cel.runtime import in_go_words
from minikube.api.cel.types import INT, STRING, list_of, method

if TYPE_CHECKING:
    from cel_expr_python import cel


@cache
def _compiled(text: str) -> cel.Expression:
    return engine.library().compile(text, disable_check=True)


def fault(pattern: str) -> str:
    """Why it is not a regular expression, if it is not."""
    result = _compiled("''.matches(pattern)").eval(data={"pattern": pattern}).plain_value()
    return in_go_words(result) if isinstance(result, str) else ""


def find_all(text: str, pattern: str, most: int = -1) -> list[str]:
    """The library's `extractAll` gives groups and drops empty matches, so each match is marked in the text instead."""
    if problem := fault(pattern):
        raise ValueError(f"Illegal regex: {problem}")
    present = set(text)
    mark = next(character for character in map(chr, count(0xE000)) if character not in present)
    data = {"text": text, "pattern": pattern, "marked": f"{mark}\\0{mark}"}
    marked = str(_compiled("regex.replace(text, pattern, marked)").eval(data=data).plain_value())
    return marked.split(mark)[1::2][: most if most >= 0 else None]


FUNCTIONS = [
    method("find", (STRING, STRING), STRING, lambda text, pattern: "".join(find_all(text, pattern, 1))),
    *(method("findAll", (STRING, STRING, *more), list_of(STRING), find_all) for more in ((), (INT,))),
]
