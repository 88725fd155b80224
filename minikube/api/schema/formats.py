"""Strings with a canonical form. Each function returns it, or raises ValueError in Kubernetes' words."""

import binascii
import re
from datetime import datetime, timedelta

RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)
# Beyond that, Go takes an hour of one digit, a decimal comma, and an offset of up to 24:60.
TIME = re.compile(
    r"(\d{4}-\d\d-\d\dT)(\d?\d:\d\d:\d\d)(?:[.,](\d+))?(?:Z|([+-])([01]\d|2[0-4]):([0-5]\d|60))", re.ASCII
)
NOT_BASE64 = re.compile(r"[^A-Za-z0-9+/=]|=[^=]")


def time(text: str) -> str:
    return _in_utc(text, "2006-01-02T15:04:05Z07:00").isoformat(timespec="seconds") + "Z"


def micro_time(text: str) -> str:
    layout = "2006-01-02T15:04:05.000000Z07:00"
    if (match := TIME.fullmatch(text)) and len(match[3] or "") != 6:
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
        if match := TIME.fullmatch(text):
            day, time_of_day, fraction, sign, hours, minutes = match.groups("0")
            local = datetime.fromisoformat(f"{day}{time_of_day:0>8}.{fraction}")
            offset = timedelta(hours=int(hours), minutes=int(minutes))
            return local + offset if sign == "-" else local - offset
    except (ValueError, OverflowError):
        pass
    raise ValueError(f'parsing time "{text}" as "{layout}": cannot parse "{text}" as an RFC 3339 time')
