"""Bits of English that messages share."""


def plural(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"
