from itertools import islice

import pytest

from minikube.api import clock, cron


@pytest.mark.parametrize(
    ("schedule", "zone", "expected"),
    [
        ("@hourly", None, "03-07T01:00 03-07T02:00"),
        ("@every 1h30m", None, "03-07T01:30 03-07T03:00"),
        ("15 9 ? * MON-FRI", None, "03-09T09:15 03-10T09:15"),
        ("0 0 */10 * 1", None, "03-09T00:00 03-11T00:00"),
        ("0 0 * * 1/3", None, "03-09T00:00 03-12T00:00 03-16T00:00"),
        ("0 9 * * *", "Asia/Kolkata", "03-07T03:30 03-08T03:30"),
        ("30 2 * * *", "America/New_York", "03-07T07:30 03-09T06:30"),  # On the 8th the clocks jump from 2 to 3.
    ],
)
def test_schedules_read_as_in_kubernetes(schedule, zone, expected):
    start, expected = clock.parse("2026-03-07T00:00:00Z"), [clock.parse(f"2026-{t}:00Z") for t in expected.split()]

    assert list(islice(cron.parse(schedule, zone).after(start), len(expected))) == expected
    assert cron.parse(schedule, zone).last(start, expected[1]) == expected[1]
    assert cron.parse(schedule, zone).last(start, expected[1] - 0.5) == expected[0]
    assert cron.parse(schedule, zone).last(start, start + 1) is None


def test_a_day_that_never_comes_is_never_due():
    assert list(cron.parse("0 0 30 2 *").after(0)) == []


@pytest.mark.parametrize(
    ("schedule", "zone", "words"),
    [
        ("0 * * * * *", None, "expected exactly 5 fields, found 6"),
        ("0 0 * * 7", None, "above maximum"),
        ("0 0 L * *", None, "failed to parse int from L"),
        ("*/0 * * * *", None, "should be a positive number"),
        ("5-1 * * * *", None, "beyond end of range"),
        ("@sometimes", None, "unrecognized descriptor"),
        ("@every day", None, "failed to parse duration"),
        ("@daily", "Mars/Olympus", "unknown time zone Mars/Olympus"),
        ("@daily", "../../etc/passwd", "unknown time zone"),
    ],
)
def test_what_kubernetes_refuses_is_refused(schedule, zone, words):
    with pytest.raises(ValueError, match=words):
        cron.parse(schedule, zone)
