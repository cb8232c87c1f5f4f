from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from openclaw_store import InboundMessage, InvalidRequest, Schedule
from openclaw_store.clock import DAY, HOUR, MINUTE, SECOND
from openclaw_store.machine.timing import Timing, duration, next_due

NEW_YORK = ZoneInfo("America/New_York")


def instant(text):
    return int(datetime.fromisoformat(text).timestamp()) * SECOND


def made(now, **timing):
    origin = InboundMessage(channel="memory", conversation="ada")
    draft = Schedule(1, "agent:main:main", "text", "hi", origin, "test", instant(now), None)
    return Timing(**timing).applied_to(draft, NEW_YORK)


def firings(count, now, **timing):
    schedule, times = made(now, **timing), []
    for _ in range(count):
        times.append(datetime.fromtimestamp(schedule.next_at / SECOND, UTC).strftime("%m-%d %H:%M"))
        schedule = schedule._replace(next_at=next_due(schedule, schedule.next_at, NEW_YORK))
    return times


def test_a_time_that_daylight_saving_skips_fires_once():
    times = firings(3, "2027-03-13T00:00Z", cron="30 2 * * *")
    assert times == ["03-13 07:30", "03-14 07:00", "03-15 06:30"]


def test_a_time_that_daylight_saving_repeats_fires_once():
    times = firings(3, "2027-11-06T00:00Z", cron="30 1 * * *")
    assert times == ["11-06 05:30", "11-07 05:30", "11-08 06:30"]


def test_a_restart_within_the_repeated_hour_does_not_bring_its_time_again():
    assert firings(1, "2027-11-07T06:10Z", cron="30 1 * * *") == ["11-08 06:30"]


def test_an_hourly_line_goes_by_the_hours_that_pass():
    times = firings(3, "2027-11-07T04:30Z", cron="@hourly")
    assert times == ["11-07 05:00", "11-07 06:00", "11-07 07:00"]


@pytest.mark.parametrize(
    ("timing", "expected"),
    [
        ({"at": "2027-03-01 17:00"}, "2027-03-01T22:00Z"),
        ({"at": "2027-03-01T17:00", "tz": "asia/seoul"}, "2027-03-01T08:00Z"),
        ({"at": "2027-03-01t17:00:00z", "tz": "Asia/Seoul"}, "2027-03-01T17:00Z"),
        ({"at": datetime(2027, 3, 1, 17)}, "2027-03-01T22:00Z"),
        ({"at": "2027-03-14 02:30"}, "2027-03-14T07:30Z"),
    ],
)
def test_a_time_with_no_zone_is_in_the_given_one_or_else_the_usual_one(timing, expected):
    assert made("2027-01-01T00:00Z", **timing).next_at == instant(expected)


def test_an_interval_keeps_its_phase_however_late_it_fired():
    schedule = made("2027-01-01T00:00Z", every_ms=HOUR)
    assert next_due(schedule, instant("2027-01-03T05:17Z"), NEW_YORK) == instant(
        "2027-01-03T06:00Z"
    )


@pytest.mark.parametrize(
    ("timing", "named"),
    [
        ({}, "exactly one"),
        ({"at": "2028-01-01", "cron": "* * * * *"}, "exactly one"),
        ({"at": "2026-12-31 09:00"}, "in the past"),
        ({"at": "0001-01-01"}, "in the past"),
        ({"at": "9999-12-31T23:59"}, "100 years"),
        ({"every_ms": 10**30}, "100 years"),
        ({"at": "five o'clock"}, "ISO 8601"),
        ({"every_ms": 999}, "everyMs"),
        ({"cron": "61 * * * *"}, "Bad minute"),
        ({"cron": ""}, "no cron line"),
        ({"cron": "0 0 30 2 *"}, "cron"),
        ({"cron": "* * * * *", "tz": "Mars/Olympus"}, "Mars/Olympus"),
        ({"cron": "* * * * *", "tz": "../zone"}, "no time zone"),
    ],
)
def test_bad_timing_is_refused_by_name(timing, named):
    with pytest.raises(InvalidRequest, match=named):
        made("2027-01-01T00:00Z", **timing)


def test_a_duration_has_its_two_largest_units():
    lengths = (90 * SECOND, 2 * HOUR + 5 * MINUTE + SECOND, DAY + MINUTE)
    assert [*map(duration, lengths)] == ["1 min 30 s", "2 h 5 min", "1 d"]
