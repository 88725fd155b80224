"""Figures as Markdown."""

import os
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from math import floor, log10
from pathlib import Path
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


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{cores} with {memory:.0f} GiB, Linux {platform.release()} and Python {platform.python_version()}"


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
