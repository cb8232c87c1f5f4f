"""The `schedule` and `handoff` tools. The gateway acts on each in the commit of its result.

So a crash leaves neither in doubt, and cannot make one call act twice.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from openclaw_store.agent.model import ToolSpec
from openclaw_store.agent.protocol import Turn
from openclaw_store.agent.tool import ToolError
from openclaw_store.clock import SECOND
from openclaw_store.machine import events
from openclaw_store.machine.schedules import number_in
from openclaw_store.machine.timing import FURTHEST, Timing
from openclaw_store.values.inbound import well_formed

MAX_SCHEDULED_CHARS = 4000


class BuiltInTool(NamedTuple):
    spec: ToolSpec
    is_for: Callable[[Turn], bool]
    request: Callable[[Mapping[str, Any]], events.ToolRequest]
    """Raises `ToolError` for bad arguments."""


def _schedule_request(arguments: Mapping[str, Any]) -> events.ToolRequest:
    action = arguments.get("action")
    if action == "list":
        return events.ListSchedules()
    if action == "cancel":
        if (number := number_in(str(arguments.get("id")))) is None:
            raise ToolError("Give the `id` of the schedule, as `list` shows it.")
        return events.CancelSchedule(number)
    if action != "add":
        raise ToolError('`action` must be "add", "list" or "cancel".')
    text = _text(arguments, "text")
    if not text or len(text) > MAX_SCHEDULED_CHARS:
        raise ToolError(f"Give `text`, of up to {MAX_SCHEDULED_CHARS:,} characters.")
    # Models fill the parameters that they do not mean with null, 0 or an empty string.
    at, cron, seconds = (
        _text(arguments, "at"),
        _text(arguments, "cron"),
        arguments.get("afterSeconds"),
    )
    if sum(map(bool, (at, cron, seconds))) != 1:
        raise ToolError("Give exactly one of `afterSeconds`, `at` and `cron`.")
    try:
        after_ms = round(min(float(seconds) * SECOND, 2 * FURTHEST)) if seconds else None
    except (TypeError, ValueError, OverflowError):
        raise ToolError("`afterSeconds` must be a number.") from None
    return events.AddSchedule(text, Timing(at=at, after_ms=after_ms, cron=cron))


def _text(arguments: Mapping[str, Any], name: str) -> str | None:
    return well_formed(str(arguments.get(name) or "")).strip() or None


_SCHEDULE = ToolSpec(
    "schedule",
    "Add, list or cancel reminders and recurring tasks for this chat.",
    {
        "type": "object",
        "properties": {
            "action": {"type": "string", "enum": ["add", "list", "cancel"]},
            "text": {"type": "string", "description": "What you will be told when it is due."},
            "afterSeconds": {"type": "number"},
            "at": {"type": "string", "description": "ISO 8601; the user's zone if it has none."},
            "cron": {"type": "string", "description": "Five fields, in the user's zone."},
            "id": {"type": "integer", "description": "The one to cancel."},
        },
        "required": ["action"],
    },
)
_HANDOFF = ToolSpec(
    "handoff",
    "Ask a member of staff to step into this chat, when you cannot help or a person is asked for.",
    {"type": "object", "properties": {"reason": {"type": "string"}}, "required": ["reason"]},
)

BUILT_IN_TOOLS = (
    BuiltInTool(_SCHEDULE, lambda turn: turn.is_member, _schedule_request),
    BuiltInTool(
        _HANDOFF,
        lambda turn: turn.policy.handoff is not None,
        lambda arguments: events.HandOff(_text(arguments, "reason") or "no reason given"),
    ),
)
