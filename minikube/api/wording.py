"""Bits of English that messages share."""

from collections.abc import Sequence


def plural(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"


def first_few(names: Sequence[str], shown: int) -> str:
    """Such as "a, b and 3 more"."""
    return ", ".join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")
