"""Users' regular expressions, run on clients' input. `re` has no time limit: one match could stop the daemon."""

import math
import re
from collections.abc import Sequence

MATCH_SECONDS = 0.02
MAX_LENGTH, MAX_REPEATS = 1024, 100_000


class Pattern:
    def __init__(self, text: str, *, ignore_case: bool = True) -> None:
        """Raises ValueError."""
        import regex

        counts = re.findall(r"\{\s*(\d+)", text)  # Compiling unrolls these.
        if len(text) > MAX_LENGTH or math.prod(max(int(count), 1) for count in counts) > MAX_REPEATS:
            raise ValueError("the regular expression is too large")
        try:
            self._compiled = regex.compile(text, regex.IGNORECASE if ignore_case else 0)
        except Exception as error:  # Its parser also fails with KeyError, RecursionError and others.
            raise ValueError(f"invalid regular expression: {error}") from None

    def search(self, subject: str) -> Sequence[str] | None:
        """The match and its groups. One that takes too long is no match."""
        try:
            return self.search_or_time_out(subject)
        except TimeoutError:
            return None

    def search_or_time_out(self, subject: str) -> Sequence[str] | None:
        found = self._compiled.search(subject, timeout=MATCH_SECONDS)
        return (found[0], *found.groups("")) if found else None
