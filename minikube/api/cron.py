"""The schedule of a CronJob. Kubernetes' dialect is read here, and cronsim does the calendar's arithmetic."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from minikube.api import duration

MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


class CronField(NamedTuple):
    least: int
    most: int
    names: str = ""


FIELDS = (
    CronField(0, 59),
    CronField(0, 23),
    CronField(1, 31),
    CronField(1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    CronField(0, 6, "sun mon tue wed thu fri sat"),
)


@dataclass(frozen=True)
class Schedule:
    zone: tzinfo = UTC
    expression: str = ""  # For cronsim.
    interval: int = 0  # In seconds, for "@every".

    def after(self, start: float) -> Iterator[float]:
        if self.interval:
            return (start + self.interval * turn for turn in count(1))
        return self._walk(start, backwards=False)

    def last(self, start: float, now: float) -> float | None:
        """The latest time that is after `start` and not after `now`."""
        if self.interval:
            last = now - (now - start) % self.interval
        else:
            last = next(self._walk(int(now) + 1, backwards=True), start)
        return round(last) if round(last) > start else None

    def _walk(self, start: float, *, backwards: bool) -> Iterator[float]:
        from cronsim import CronSim, CronSimError

        try:
            moments = CronSim(self.expression, datetime.fromtimestamp(start, self.zone), reverse=backwards)
        except CronSimError:  # The syntax is valid, so it names a day that never comes, such as 30 February.
            return iter(())
        return (moment.timestamp() for moment in moments)


@lru_cache(maxsize=256)
def parse(text: str, zone: str | None = None) -> Schedule:
    """Raises ValueError in Kubernetes' words."""
    if not text:
        raise ValueError("empty spec string")
    if text.startswith("@every "):
        try:
            return Schedule(interval=max(int(duration.parse(text.removeprefix("@every "))), 1))
        except ValueError as error:
            raise ValueError(f"failed to parse duration {text}: {error}") from None
    if text.startswith("@") and text not in MACROS:
        raise ValueError(f"unrecognized descriptor: {text}")
    parts = MACROS.get(text, text).split()
    if len(parts) != len(FIELDS):
        raise ValueError(f"expected exactly 5 fields, found {len(parts)}: [{' '.join(parts)}]")
    # A field of seconds turns off cronsim's allowance for daylight saving: a time that is skipped stays skipped.
    return Schedule(time_zone(zone) if zone else UTC, " ".join(["0", *map(_expand, parts, FIELDS)]))


def time_zone(name: str) -> tzinfo:
    """Raises ValueError."""
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"unknown time zone {name}") from None


def _expand(part: str, field: CronField) -> str:
    """List the values, unless it is a plain `*`. If both day fields are not `*`, a day may match either."""
    terms = [term for term in part.split(",") if term]
    values = sorted({value for term in terms for value in _values(term, field)})
    return "*" if {"*", "?", "*/1", "?/1"}.intersection(terms) else ",".join(map(str, values)) or "never"


def _values(term: str, field: CronField) -> range:
    span, *steps = term.split("/")
    ends = span.split("-")
    if ends[0] in ("*", "?"):
        first, last = field.least, field.most
    elif len(ends) > 2:
        raise ValueError(f"too many hyphens: {term}")
    else:
        first = _number(ends[0], field)
        last = field.most if steps and len(ends) == 1 else _number(ends[-1], field)
    if len(steps) > 1:
        raise ValueError(f"too many slashes: {term}")
    step = _number(steps[0], CronField(0, 0)) if steps else 1
    if first < field.least:
        raise ValueError(f"beginning of range ({first}) below minimum ({field.least}): {term}")
    if last > field.most:
        raise ValueError(f"end of range ({last}) above maximum ({field.most}): {term}")
    if first > last:
        raise ValueError(f"beginning of range ({first}) beyond end of range ({last}): {term}")
    if step == 0:
        raise ValueError(f"step of range should be a positive number: {term}")
    return range(first, last + 1, step)


def _number(text: str, field: CronField) -> int:
    if text.lower() in (names := field.names.split()):
        return field.least + names.index(text.lower())
    if not re.fullmatch(r"\+?[0-9]{1,18}", text):
        raise ValueError(f'failed to parse int from {text}: strconv.Atoi: parsing "{text}": invalid syntax')
    return int(text)
