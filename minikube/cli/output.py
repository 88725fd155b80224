"""How every command shows errors, warnings and columns."""

from collections.abc import Sequence

import click

from minikube.api.errors import ApiError, Invalid, MkubeError


def explain(error: MkubeError) -> str:
    """In the form that kubectl gives it."""
    if isinstance(error, Invalid) and error.details.get("causes") and error.details.get("kind"):
        causes = [f"{cause.get('field')}: {cause.get('message')}" for cause in error.details["causes"]]
        listed = causes[0] if len(causes) == 1 else "".join(f"\n* {cause}" for cause in causes)
        return f'The {error.details["kind"]} "{error.details.get("name", "")}" is invalid: {listed}'
    if isinstance(error, ApiError):
        return f"Error from server ({error.reason}): {error}" if error.reason else f"Error from server: {error}"
    return f"error: {error}"


def warn(message: str) -> None:
    click.echo(click.style("Warning: ", fg="yellow", bold=True) + message, err=True)


class Columns:
    """Aligns rows as kubectl does. A column never narrows, so that rows printed later line up too."""

    def __init__(self, gap: int = 3) -> None:
        self._gap = gap
        self._widths: dict[int, int] = {}

    def print(self, rows: Sequence[Sequence[str]]) -> None:
        for row in rows:
            for column, cell in enumerate(row):
                self._widths[column] = max(self._widths.get(column, 6), len(cell) + self._gap)
        lines = ("".join([*(c.ljust(self._widths[n]) for n, c in enumerate(row[:-1])), row[-1], "\n"]) for row in rows)
        click.echo("".join(lines), nl=False)


def print_columns(rows: Sequence[Sequence[str]], gap: int = 3) -> None:
    Columns(gap).print(rows)
