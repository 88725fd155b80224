"""Timestamps and durations as text, which is how they enter the library: it takes no datetime inside a list or map.

Equal times have equal texts, so objects that hold them compare as they should.
"""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from minikube.api import duration

FRACTION = re.compile(r"\.[0-9]+")


def to_text(value: datetime | timedelta) -> str:
    if isinstance(value, timedelta):
        return _seconds(value.total_seconds())
    return timestamp_text(value.isoformat())


def timestamp_text(text: str) -> str:
    """From a date or an RFC 3339 time. Raises ValueError."""
    fraction = match[0][:10].rstrip("0").rstrip(".") if (match := FRACTION.search(text)) else ""
    moment = datetime.fromisoformat(text.upper())
    try:
        in_utc = moment.astimezone(UTC) if moment.tzinfo else moment
    except OverflowError as error:
        raise ValueError(str(error)) from None
    return f"{in_utc.replace(tzinfo=None).isoformat(timespec='seconds')}{fraction}Z"


def duration_text(text: str) -> str:
    """Raises ValueError."""
    return _seconds(duration.parse_loosely(text))


def _seconds(seconds: float) -> str:
    return f"{Decimal(str(round(seconds, 9))).normalize():f}s"
