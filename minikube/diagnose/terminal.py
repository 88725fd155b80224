"""Text that was written for a terminal, as a terminal would leave it."""

import re

# ECMA-48's control sequences, control strings and other escapes, which may be cut short; then control characters.
ESCAPE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*+[ -/]*+[@-~]?|\x1b[\]PX^_][^\x07\x1b\n]*+|\x1b[ -/]*+[0-~]?"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
)


def plain(text: str) -> str:
    """Without escapes, and of a line that was redrawn, as a progress bar's is, only the last state."""
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in ESCAPE.sub("", text).split("\n"))
