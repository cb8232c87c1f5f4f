"""When a schedule is due. Daylight saving never makes a time fire twice, or not at all."""

from datetime import UTC, datetime, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from openclaw_store.clock import DAY, HOUR, MINUTE, SECOND, Millis
from openclaw_store.config.section import zone_name
from openclaw_store.errors import InvalidRequest
from openclaw_store.text import cut
from openclaw_store.values.schedule import Schedule

MIN_INTERVAL = SECOND
FURTHEST = 100 * 365 * DAY

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class Timing(NamedTuple):
    """As a caller gives it: exactly one of the first four."""

    at: datetime | str | None = None
    after_ms: Millis | None = None
    every_ms: Millis | None = None
    cron: str | None = None
    tz: str | None = None

    def applied_to(self, schedule: Schedule, usual_zone: tzinfo) -> Schedule:
        """The schedule with this timing and its first due time. Raises `InvalidRequest`."""
        if sum(part is not None for part in self[:4]) != 1:
            raise InvalidRequest("Give exactly one of a time, an interval and a cron line.")
        try:
            tz = None if self.tz is None else zone_name(self.tz)
        except ValueError as error:
            raise InvalidRequest(f"tz: {error}.") from None
        cron = self.cron and _NICKNAMES.get(self.cron.strip().lower(), self.cron.strip())
        zone, now = ZoneInfo(tz) if tz else usual_zone, schedule.created_at
        if self.every_ms is not None and self.every_ms < MIN_INTERVAL:
            raise InvalidRequest(f"The interval, everyMs, must be {MIN_INTERVAL:,} ms or more.")
        if cron is not None:
            first = _first_of(cron, now, zone)
        elif self.at is not None:
            first = _instant(self.at, zone)
        else:
            first = now + (self.after_ms or self.every_ms or 0)
        if first <= now:
            raise InvalidRequest(
                f"The time {local_time(max(first, 0), zone)} is in the past: it is "
                f"{local_time(now, zone)} now. Give a later one."
            )
        if first > now + FURTHEST:
            raise InvalidRequest("That time is over 100 years away. Give an earlier one.")
        return schedule._replace(next_at=first, every_ms=self.every_ms, cron=cron, tz=tz)


def next_due(schedule: Schedule, after: Millis, usual_zone: tzinfo) -> Millis | None:
    """Its first due time later than `after`. An interval keeps its phase, so it never drifts."""
    if schedule.every_ms:
        return after + schedule.every_ms - (after - (schedule.next_at or 0)) % schedule.every_ms
    if schedule.cron:
        return _next_of(schedule.cron, after, zone_of(schedule, usual_zone))
    return None


def zone_of(schedule: Schedule, usual_zone: tzinfo) -> tzinfo:
    return ZoneInfo(schedule.tz) if schedule.tz else usual_zone


def local_time(instant: Millis, zone: tzinfo) -> str:
    return datetime.fromtimestamp(instant // SECOND, zone).strftime("%a %Y-%m-%d %H:%M:%S %Z")


def duration(length: Millis) -> str:
    """Such as `2 h 5 min`: the two largest units."""
    parts: list[str] = []
    for unit, name in ((DAY, "d"), (HOUR, "h"), (MINUTE, "min"), (SECOND, "s")):
        count, length = divmod(length, unit)
        if count or parts:
            parts.append(f"{count} {name}" if count else "")
    return " ".join(filter(None, parts[:2]))


def _instant(at: datetime | str, zone: tzinfo) -> Millis:
    try:
        time = datetime.fromisoformat(at.strip().upper()) if isinstance(at, str) else at
    except ValueError:
        raise InvalidRequest(
            f"at: {cut(str(at), 60)!r} is no ISO 8601 time. Write it like 2027-03-01T17:00."
        ) from None
    since_epoch = time.replace(tzinfo=time.tzinfo or zone) - datetime.fromtimestamp(0, UTC)
    return round(since_epoch.total_seconds() * SECOND)


def _first_of(cron: str, now: Millis, zone: tzinfo) -> Millis:
    try:
        first = _next_of(cron, now, zone)
    except CronSimError as error:
        raise InvalidRequest(
            f"cron: {cut(cron, 60)!r} is no cron line ({error}). Give minute, hour, day of month, "
            "month and day of week, like `0 9 * * MON-FRI`."
        ) from None
    if first is None:
        raise InvalidRequest(f"cron: {cut(cron, 60)!r} never comes. Check its day and month.")
    return first


def _next_of(cron: str, after: Millis, zone: tzinfo) -> Millis | None:
    # Begun in the second pass through a repeated hour, cronsim first offers times of the first.
    times = CronSim(cron, datetime.fromtimestamp(after // SECOND, zone))
    return next((at for time in times if (at := round(time.timestamp()) * SECOND) > after), None)
