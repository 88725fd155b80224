"""Gateway API's hostnames. Unlike an Ingress's, a wildcard stands for any number of labels."""

ANY = ""
MAX_LENGTH = 253


def patterns_of(host: str) -> list[str]:
    """Every hostname that matches this one, the most specific first."""
    labels = host[-MAX_LENGTH:].split(".")
    return [host, *(".".join(("*", *labels[start:])) for start in range(1, len(labels))), ANY]


def intersect(first: str, second: str) -> bool:
    return first in patterns_of(second) or second in patterns_of(first)
