"""A description is lines whose cells end in tabs. These are the lines that all kinds share, and their alignment."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from minikube.api import clock
from minikube.api.meta import annotations_of, controller_of, labels_of
from minikube.api.resource import Object
from minikube.api.well_known import LAST_APPLIED

Lines = Iterator[str]

NONE, UNSET = "<none>", "<unset>"
GAP = 2
LONGEST_ANNOTATION = 140


def aligned(lines: Iterable[str]) -> str:
    """A column is as wide as its widest cell among neighbouring lines; a line without that cell ends the column."""
    rows = [part.replace("\x1b", "^[").replace("\r", "\\r").split("\t") for line in lines for part in line.split("\n")]
    for column in range(max(map(len, rows), default=1) - 1):
        _pad(rows, column)
    return "".join("".join(cells) + "\n" for cells in rows)


def _pad(rows: list[list[str]], column: int) -> None:
    for has_cell, group in groupby(rows, lambda cells: column < len(cells) - 1):
        if has_cell:
            neighbours = list(group)
            width = max(len(cells[column]) for cells in neighbours) + GAP
            for cells in neighbours:
                cells[column] = cells[column].ljust(width)


def text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def row(*cells: object) -> str:
    return "\t".join(map(text, cells))


def field(title: str, value: object) -> str:
    return row(f"{title}:", value)


def optional(title: str, value: object) -> Lines:
    if value not in (None, ""):
        yield field(title, value)


def indented(lines: Iterable[str]) -> Lines:
    return (f"  {line}" for line in lines)


def section(title: str, lines: Iterable[str], otherwise: str | None = NONE) -> Lines:
    """With no lines it is one field that says `otherwise`, or nothing at all."""
    if body := list(indented(lines)):
        yield f"{title}:"
        yield from body
    elif otherwise is not None:
        yield field(title, otherwise)


def listed(title: str, values: Iterable[str]) -> Lines:
    """One beneath the other, beside the title."""
    first, *others = list(values) or [NONE]
    yield field(title, first)
    yield from (f"\t{value}" for value in others)


def table(titles: Sequence[str], rows: Iterable[Sequence[object]], rules: Sequence[str] = ()) -> Lines:
    """Nothing if there are no rows. The rules are as long as the titles, unless given."""
    if body := [row(*cells) for cells in rows]:
        yield row(*titles)
        yield row(*(rules or ("-" * len(title) for title in titles)))
        yield from body


def pairs(title: str, mapping: Mapping[str, str] | None) -> Lines:
    return listed(title, (f"{name}={value}" for name, value in sorted((mapping or {}).items())))


def amounts(title: str, resources: Mapping[str, str] | None) -> Lines:
    return section(title, (field(name, amount) for name, amount in sorted((resources or {}).items())), None)


def moment(timestamp: str | None, otherwise: str = "Mon, 01 Jan 0001 00:00:00 +0000") -> str:
    return time.strftime("%a, %d %b %Y %H:%M:%S %z", time.localtime(clock.parse(timestamp))) if timestamp else otherwise


def bracketed(words: Iterable[str] | None) -> str:
    return f"[{' '.join(words or ())}]"


def identity(obj: Object) -> Lines:
    yield field("Name", obj["metadata"]["name"])
    yield from optional("Namespace", obj["metadata"].get("namespace"))


def labels_and_annotations(obj: Object) -> Lines:
    yield from pairs("Labels", labels_of(obj))
    yield from annotations(obj)


def annotations(obj: Object, title: str = "Annotations") -> Lines:
    shown = sorted((name, value) for name, value in annotations_of(obj).items() if name != LAST_APPLIED)
    return listed(title, (line for name, value in shown for line in _annotation(name, value)))


def controller(obj: Object) -> Lines:
    if owner := controller_of(obj):
        yield field("Controlled By", f"{owner['kind']}/{owner['name']}")


def _annotation(name: str, value: str) -> Lines:
    value, room = value.removesuffix("\n"), LONGEST_ANNOTATION - 2
    if len(name) + len(value) <= room and "\n" not in value:
        yield f"{name}: {value}"
    else:
        yield f"{name}:"
        yield from indented(line if len(line) <= room else f"{line[:room]}..." for line in value.split("\n"))
