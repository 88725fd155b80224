"""cel-go's string extension, version 2. Where the library's later version differs, the function is written here."""

from minikube.api.cel.errors import CostExceeded
from minikube.api.cel.types import INT, STRING, Function, list_of, method

LONGEST_RESULT = 10_000_000  # To read a longer string costs more than one expression may.


def _check_index(index: int, text: str) -> None:
    if not 0 <= index <= len(text):
        raise ValueError(f"index out of range: {index}")


def char_at(text: str, index: int) -> str:
    _check_index(index, text)
    return text[index : index + 1]


def index_of(text: str, part: str, start: int = 0) -> int:
    if part and start < 0:
        raise ValueError(f"index out of range: {start}")
    return text.find(part, start) if part else start


def last_index_of(text: str, part: str, start: int | None = None) -> int:
    if start is None:
        return text.rfind(part)
    if part and start < 0:
        raise ValueError(f"index out of range: {start}")
    return start if not part else -1 if start >= len(text) else text.rfind(part, 0, start + len(part))


def substring(text: str, start: int, end: int | None = None) -> str:
    if end is not None and start > end:
        raise ValueError(f"invalid substring range. start: {start}, end: {end}")
    _check_index(start, text)
    _check_index(end or 0, text)
    return text[start:end]


def split(text: str, separator: str, most: int = -1) -> list[str]:
    if most == 0:
        return []
    if separator:
        return text.split(separator, most - 1 if most > 0 else -1)
    return [*text[: most - 1], text[most - 1 :]] if 0 < most < len(text) else list(text)


def replace(text: str, old: str, new: str, most: int = -1) -> str:
    count = text.count(old) if most < 0 else min(text.count(old), most)
    if count * (len(new) - len(old)) > LONGEST_RESULT:
        raise CostExceeded
    return text.replace(old, new, most)


def join(parts: list[str], separator: str = "") -> str:
    if sum(map(len, parts)) + len(parts) * len(separator) > LONGEST_RESULT:
        raise CostExceeded
    return separator.join(parts)


FUNCTIONS = [
    method("charAt", (STRING, INT), STRING, char_at),
    *(method("indexOf", (STRING, STRING, *more), INT, index_of) for more in ((), (INT,))),
    *(method("lastIndexOf", (STRING, STRING, *more), INT, last_index_of) for more in ((), (INT,))),
    *(method("substring", (STRING, INT, *more), STRING, substring) for more in ((), (INT,))),
    *(method(name, (STRING,), STRING) for name in ("lowerAscii", "upperAscii", "trim")),
    *(method("replace", (STRING, STRING, STRING, *more), STRING, replace) for more in ((), (INT,))),
    *(method("split", (STRING, STRING, *more), list_of(STRING), split) for more in ((), (INT,))),
    *(method("join", (list_of(STRING), *more), STRING, join) for more in ((), (STRING,))),
    Function("strings.quote", (STRING,), STRING),
]
