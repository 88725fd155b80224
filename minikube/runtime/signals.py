"""Signals, as images name them."""

import signal
from contextlib import suppress

from minikube.runtime.errors import StartError


def parse_signal(text: str) -> int:
    """From "15", "TERM", "SIGTERM" or "SIGRTMIN+3"."""
    name, sign, offset = text.upper().removeprefix("SIG").replace("-", "+-").partition("+")
    with suppress(KeyError, ValueError):
        number = int(name) if name.isdecimal() else signal.Signals[f"SIG{name or 'TERM'}"] + int(offset if sign else 0)
        if 0 < number <= signal.SIGRTMAX:
            return number
    raise StartError(f"the stop signal {text!r} is unknown")
