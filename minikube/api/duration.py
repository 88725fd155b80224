"""Lengths of time as the API writes them: "1m30s", "15.02s"."""

import re

UNITS = {"h": 3600, "ms": 1e-3, "m": 60, "s": 1, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
PART = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(UNITS)})")


def parse(text: str) -> float:
    """In seconds. Raises ValueError."""
    digits = text[1:] if text.startswith(("+", "-")) else text
    if digits != "0" and (not digits or PART.sub("", digits)):
        raise ValueError(f'time: invalid duration "{text}"')
    seconds = sum(float(number) * UNITS[unit] for number, unit in PART.findall(digits))
    return -seconds if text.startswith("-") else seconds
