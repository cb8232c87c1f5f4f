"""OpenClaw's cron jobs, as schedules."""

import re
from datetime import UTC, datetime, tzinfo
from typing import Any

from openclaw_service.importing.files import dig, table_in, text_in
from openclaw_service.importing.layouts import OldSession
from openclaw_service.importing.transcripts import ImportContext
from openclaw_store.clock import SECOND
from openclaw_store.errors import InvalidRequest
from openclaw_store.inbound.allowlist import without_prefix
from openclaw_store.machine.timing import Timing, next_due
from openclaw_store.text import cut
from openclaw_store.values.inbound import (
    DEFAULT_ACCOUNT,
    LOCAL,
    InboundMessage,
    Sender,
    well_formed,
)
from openclaw_store.values.schedule import Schedule
from openclaw_store.values.session import agent_in

_BUILT_IN_JOBS = ("heartbeat", "skill-collection-review")

_ROUTE_FIELDS = ("channel", "to", "accountId", "threadId")
_CHATS = {
    "telegram": r"(?:group:)?(?P<id>-?\d+)(?::(?:topic:)?(?P<thread>\d+))?",
    "discord": r"channel:(?P<id>\d+)",
    "slack": r"(?:channel:)?(?P<id>[CG][A-Z0-9]+)",
    "matrix": r"(?:room:)?(?P<id>!.+)",
    "whatsapp": r"\+?(?P<id>\d+)",
}
"""The addresses that are a chat's id here too. Others name a person, or need a look-up."""


def stage_jobs(
    jobs: list[dict[str, Any]], sessions: list[OldSession], context: ImportContext, zone: tzinfo
) -> dict[str, str]:
    """Stage those that are new. Returns the ones that cannot be brought over, and why."""
    left = {}
    for job in jobs:
        name = cut(well_formed(text_in(job, "name") or text_in(job, "id") or "unnamed"), 100)
        if name.startswith(_BUILT_IN_JOBS):
            continue
        ids = ("job", text_in(job, "id") or job)
        if context.staging.was_imported(*ids):
            continue
        try:
            schedule = _schedule(job, sessions, context, zone)
        except InvalidRequest as error:
            left[f"cron job {name}"] = f"{error} See `openclaw-store schedules add`."
            continue
        if context.staging.claim(*ids):
            context.staging.schedules.append(schedule)
            if unused := sorted(table_in(job, "payload").keys() & {"model", "thinking"}):
                context.report.warn(
                    f"Cron job {name} goes by its chat's {' and '.join(unused)} now."
                )
    return left


def _schedule(
    job: dict[str, Any], sessions: list[OldSession], context: ImportContext, zone: tzinfo
) -> Schedule:
    payload = table_in(job, "payload")
    text = well_formed(text_in(payload, "message") or text_in(payload, "text"))
    if not text.strip() or text_in(payload, "kind") not in ("agentTurn", "systemEvent", ""):
        raise InvalidRequest("It is no prompt for the agent.")
    if job.get("trigger") or (payload.get("toolsAllow") and not payload.get("toolsAllowIsDefault")):
        raise InvalidRequest(
            "It has a trigger script or a list of tools, and a schedule has neither."
        )
    agent_id = text_in(job, "agentId").lower()
    origin = _chat(job, sessions) or InboundMessage(
        channel=LOCAL, conversation="main", agent=agent_id or None
    )
    key = context.destinations.admission(origin).session_key
    if agent_id and agent_id != agent_in(key):
        raise InvalidRequest(f"It is agent {agent_id}'s, but its chat is bound to {agent_in(key)}.")
    draft = Schedule(0, key, "prompt", text, origin, "import", context.now, None, owner=True)
    return _timed(draft, job, zone)


def _timed(draft: Schedule, job: dict[str, Any], zone: tzinfo) -> Schedule:
    when = table_in(job, "schedule")
    match text_in(when, "kind"), when.get("atMs", when.get("at")), when.get("everyMs"):
        case "cron", _, _:
            timing = Timing(cron=text_in(when, "expr"), tz=text_in(when, "tz") or None)
            return timing.applied_to(draft, zone)
        case "at", str(at), _:
            return Timing(at=at).applied_to(draft, UTC)  # OpenClaw reads a bare time as UTC.
        case "at", int(at), _ if 0 < at < 2**44:
            return Timing(at=datetime.fromtimestamp(at / SECOND, UTC)).applied_to(draft, UTC)
        case "every", _, int(every_ms):
            schedule = Timing(every_ms=every_ms).applied_to(draft, zone)
            phase = when.get("anchorMs") or job.get("createdAtMs") or draft.created_at
            if type(phase) is int:
                due = next_due(schedule._replace(next_at=phase), draft.created_at, zone)
                schedule = schedule._replace(next_at=due)
            return schedule
    raise InvalidRequest("It is not due at a time, at an interval or by a cron line.")


def _chat(job: dict[str, Any], sessions: list[OldSession]) -> InboundMessage | None:
    """Where its answer goes, or None if to no chat. Older releases said so in the payload."""
    delivery = table_in(job, "delivery") or table_in(job, "payload")
    if (mode := text_in(delivery, "mode")) == "webhook":
        raise InvalidRequest("It posts to a webhook.")
    if mode == "none" or delivery.get("deliver") is False:
        return None
    channel, to = text_in(delivery, "channel").lower(), text_in(delivery, "to")
    if channel in ("", "last") or not to:
        latest = _latest_chat(job, sessions)
        if channel not in ("", "last", text_in(latest, "channel")):
            raise InvalidRequest(f"It names no chat on {channel}.")
        channel = text_in(latest, "channel")
        if not to:
            delivery, to = latest, text_in(latest, "to")
    if not to or channel == "webchat":
        return None
    found = channel in _CHATS and re.fullmatch(_CHATS[channel], without_prefix(to, channel))
    if not found:
        raise InvalidRequest(
            f"Its address, {cut(ascii(to), 60)}, names no chat that is known here."
        )
    is_direct = channel in ("telegram", "whatsapp") and not found["id"].startswith("-")
    return InboundMessage(
        channel=channel,
        account=well_formed(text_in(delivery, "accountId")) or DEFAULT_ACCOUNT,
        conversation=found["id"],
        thread=found.groupdict().get("thread") or text_in(delivery, "threadId") or None,
        thread_kind="topic" if channel == "telegram" else "thread",
        chat_type="direct" if is_direct else "group" if channel == "telegram" else "channel",
        sender=Sender(id=found["id"]) if is_direct else None,
    )


def _latest_chat(job: dict[str, Any], sessions: list[OldSession]) -> dict[str, Any]:
    """Where the job's session, or else its agent's main one, was last answered."""
    key = text_in(job, "sessionKey") or f"agent:{text_in(job, 'agentId') or 'main'}:main"
    entry = next((session.entry for session in sessions if session.key == key), {})
    older = {name: dig(entry, f"last{name[0].upper()}{name[1:]}") for name in _ROUTE_FIELDS}
    return table_in(entry, "delivery", "context") or table_in(entry, "deliveryContext") or older
