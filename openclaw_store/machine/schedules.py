"""What a chat can do with its schedules: the `schedule` tool and `/reminders`."""

from openclaw_store.clock import MINUTE
from openclaw_store.errors import InvalidRequest
from openclaw_store.inbound.commands import Command
from openclaw_store.machine.events import AddSchedule
from openclaw_store.machine.step import Step
from openclaw_store.machine.timing import duration, local_time, zone_of
from openclaw_store.text import cut
from openclaw_store.values.schedule import Schedule
from openclaw_store.values.session import Message, origin_of

MAX_ACTIVE = 100
"""In one session, beyond which the tool adds no more."""


def add(step: Step, asker: Message, request: AddSchedule) -> str:
    """The tool's result. Raises `InvalidRequest` with words for the model."""
    if not all(
        message.access.member or message.access.owner for message in step.session.having("running")
    ):
        raise InvalidRequest("Only listed people can set reminders.")
    key, zone = step.session.key, step.policies.timezone
    if sum(s.session_key == key for s in step.records.schedules(key, asker.route)) >= MAX_ACTIVE:
        raise InvalidRequest(f"This session has {MAX_ACTIVE} active schedules. Cancel one first.")
    draft = Schedule(
        0, key, "prompt", request.text, origin_of(asker.inbound), asker.actor, step.now, None
    )
    schedule = request.timing.applied_to(draft, zone)
    fields = (schedule.cron or "").split()
    # A reminder that sets itself again must not get round the limit.
    again_soon = asker.schedule_id is not None and (schedule.next_at or 0) < step.now + MINUTE
    if (len(fields) > 5 and not fields[0].isdecimal()) or again_soon:
        raise InvalidRequest("A schedule may fire at most once a minute.")
    schedule = schedule._replace(
        id=step.ids.next("schedules"),
        by_person=asker.inbound.sender is not None,
        owner=asker.access.owner,
    )
    step.rows.append(schedule)
    return f"Scheduled. {_line(step, schedule)}"


def listing(step: Step, asker: Message) -> str:
    """A line for each active schedule of the asker's chat."""
    active = step.records.schedules(step.session.key, asker.route)
    return "\n".join(_line(step, each) for each in active if _is_in_chat(each, asker))


def cancel(step: Step, asker: Message, schedule_id: int) -> bool:
    """In a group, only whoever asked for a schedule can end it, or an owner."""
    schedule = step.records.schedule(schedule_id)
    if schedule is None or schedule.status != "active" or not _is_in_chat(schedule, asker):
        return False
    is_theirs = schedule.by_person and schedule.origin.sender_id == asker.inbound.sender_id
    if allowed := is_theirs or asker.access.owner or asker.inbound.chat_type == "direct":
        step.rows.append(schedule.cancelled(f"cancelled by {asker.actor}"))
    return allowed


def run_reminders_command(step: Step, message: Message, command: Command) -> str:
    action, _, given = command.args.lower().partition(" ")
    if action not in ("cancel", "delete", "remove"):
        if lines := listing(step, message):
            return step.notice(message, "reminders_list", lines=lines)
        return step.notice(message, "reminders_none")
    number = number_in(given)
    if number is None or not cancel(step, message, number):
        return step.notice(message, "reminder_unknown", id=cut(given.strip(), 20))
    step.audit(message, "cancel_schedule", f"schedule {number}")
    return step.notice(message, "reminder_cancelled", id=number)


def number_in(text: str) -> int | None:
    """An id as a person types it, such as `#12`."""
    digits = text.strip().removeprefix("#")
    return int(digits) if digits.isdecimal() and len(digits) < 16 else None


def _is_in_chat(schedule: Schedule, asker: Message) -> bool:
    return schedule.origin.route == asker.route and schedule.kind != "heartbeat"


def _line(step: Step, schedule: Schedule) -> str:
    when = local_time(schedule.next_at or 0, zone_of(schedule, step.policies.timezone))
    if again := schedule.cron or (schedule.every_ms and duration(schedule.every_ms)):
        when += f" (↻ {again})"
    return f"#{schedule.id} {when}: {cut(' '.join(schedule.text.split()), 120)}"
