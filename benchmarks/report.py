"""Figures as Markdown."""

import sys
from collections.abc import Iterable, Sequence
from math import floor, log10
from statistics import median


def number(value: float) -> str:
    """To three significant digits, or as a whole number."""
    return f"{value:,.{max(2 - floor(log10(abs(value))), 0)}f}" if value else "0"


def spread(samples: Sequence[float], unit: str) -> str:
    """The median, and the range."""
    extremes = f" ({number(min(samples))} to {number(max(samples))})" if len(samples) > 1 else ""
    return f"{number(median(samples))}{unit}{extremes}"


def verdict(holds: bool) -> str:
    return "met" if holds else "**missed**"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (heads, ["---"] * len(heads), *rows))


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
