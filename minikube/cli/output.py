"""How every command shows errors, warnings and columns."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click

from minikube.api.errors import ApiError, Invalid, MkubeError

ERASE_LINE = "\r\x1b[K"


def explain(error: MkubeError) -> str:
    """In the form that kubectl gives it."""
    if isinstance(error, Invalid) and error.details.get("causes") and error.details.get("kind"):
        causes = [f"{cause.get('field', '')}: {cause.get('message')}" for cause in error.details["causes"]]
        listed = causes[0] if len(causes) == 1 else "".join(f"\n* {cause}" for cause in causes)
        return f'The {error.details["kind"]} "{error.details.get("name", "")}" is invalid: {listed}'
    if isinstance(error, ApiError):
        return f"Error from server ({error.reason}): {error}" if error.reason else f"Error from server: {error}"
    return f"error: {error}"


def warn(message: str) -> None:
    click.echo(click.style("Warning: ", fg="yellow", bold=True) + message, err=True)


@contextmanager
def waiting(what: str) -> Iterator[None]:
    """Tell a terminal what is being waited for, and erase that afterwards. The block must print nothing."""
    if not sys.stderr.isatty():
        yield
        return
    width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
    print_data(f"Waiting for {what}..."[: width - 1], err=True)
    try:
        yield
    finally:
        print_data(ERASE_LINE, err=True)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.DownloadColumn()
    with bars.Progress(*columns, bars.TransferSpeedColumn(), console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


class Columns:
    """Aligns rows as kubectl does. A column never narrows, so that rows printed later line up too."""

    def __init__(self, heading: Sequence[str] | None = None, gap: int = 3) -> None:
        self._heading = heading  # Printed above the first rows.
        self._gap = gap
        self._widths: dict[int, int] = {}

    def print(self, rows: Sequence[Sequence[str]]) -> None:
        if self._heading:
            rows, self._heading = [self._heading, *rows], None
        for row in rows:
            for column, cell in enumerate(row):
                self._widths[column] = max(self._widths.get(column, 6), _width(cell) + self._gap)
        click.echo("".join(map(self._line, rows)), nl=False)

    def _line(self, row: Sequence[str]) -> str:
        padded = (cell + " " * (self._widths[column] - _width(cell)) for column, cell in enumerate(row[:-1]))
        return f"{''.join(padded)}{row[-1]}\n"


def print_columns(rows: Sequence[Sequence[str]], gap: int = 3) -> None:
    Columns(gap=gap).print(rows)


def print_data(data: str | bytes, *, err: bool = False) -> None:
    """Exactly as it is. click.echo would take escape codes out when there is no terminal."""
    click.echo(data, nl=False, err=err, color=True)


def _width(cell: str) -> int:
    return len(click.unstyle(cell) if "\x1b" in cell else cell)
