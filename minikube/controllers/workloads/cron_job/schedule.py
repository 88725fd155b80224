"""The times that a CronJob's schedule names. cronsim speaks Debian's dialect, so Kubernetes' is translated."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from minikube.api import duration

NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


def times_after(schedule: str, zone: str | None, start: float) -> Iterator[float]:
    if interval := _interval(schedule):
        return (start + interval * turn for turn in count(1))
    return _times(schedule, zone, start, backwards=False)


def last_time(schedule: str, zone: str | None, start: float, now: float) -> float | None:
    """The latest that is after `start` and not after `now`."""
    if interval := _interval(schedule):
        last = start + (now - start) // interval * interval
    else:
        last = next(_times(schedule, zone, int(now) + 1, backwards=True), start)
    return last if last > start else None


def _interval(schedule: str) -> int | None:
    if not schedule.startswith("@every "):
        return None
    return max(int(duration.parse(schedule.removeprefix("@every "))), 1)


def _times(schedule: str, zone: str | None, start: float, *, backwards: bool) -> Iterator[float]:
    minute, hour, day, month, weekday = NICKNAMES.get(schedule, schedule).replace("?", "*").split()
    # A field of seconds turns off Debian's care for daylight saving: here a skipped time is skipped.
    expression = f"0 {minute} {hour} {_days(day, '1-31')} {month} {_days(weekday, '0-6')}"
    try:
        moments = CronSim(expression, datetime.fromtimestamp(start, ZoneInfo(zone) if zone else UTC), backwards)
    except CronSimError:  # The API has checked its form, so it names a day that never comes, such as 30 February.
        return iter(())
    return (moment.timestamp() for moment in moments)


def _days(field: str, everything: str) -> str:
    """If both fields for days are restricted, either may match. Unlike Debian, Kubernetes counts "*/2" as such."""
    terms = field.split(",")
    if "*" in terms or "*/1" in terms:
        return "*"
    last = everything.partition("-")[2]
    return ",".join(re.sub(r"^(\w+)/", rf"\1-{last}/", term).replace("*", everything) for term in terms)
