"""Strings with a canonical form. Each function returns it, or raises ValueError in Kubernetes' words."""

import binascii
import re
from datetime import UTC, datetime
from functools import lru_cache

RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)
NOT_BASE64 = re.compile(r"[^A-Za-z0-9+/=]|=[^=]")


@lru_cache(maxsize=1024)
def time(text: str) -> str:
    return _in_utc(text, "2006-01-02T15:04:05Z07:00").isoformat(timespec="seconds") + "Z"


def micro_time(text: str) -> str:
    layout = "2006-01-02T15:04:05.000000Z07:00"
    if (match := RFC_3339.fullmatch(text)) and len(match[1] or "") != len(".000000"):
        raise ValueError(f'parsing time "{text}" as "{layout}": its seconds must have exactly six decimals')
    return _in_utc(text, layout).isoformat(timespec="microseconds") + "Z"


def base64(text: str) -> str:
    without_newlines = text.replace("\n", "").replace("\r", "")
    try:
        if len(without_newlines) % 4 == 0 and not without_newlines.endswith("==="):
            return binascii.b2a_base64(binascii.a2b_base64(without_newlines, strict_mode=True), newline=False).decode()
    except ValueError:
        pass
    illegal = NOT_BASE64.search(without_newlines)
    raise ValueError(
        f"illegal base64 data at input byte {illegal.start() if illegal else len(without_newlines) // 4 * 4}"
    )


def _in_utc(text: str, layout: str) -> datetime:
    try:
        if RFC_3339.fullmatch(text):
            return datetime.fromisoformat(text).astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        pass
    raise ValueError(f'parsing time "{text}" as "{layout}": cannot parse "{text}" as an RFC 3339 time')
