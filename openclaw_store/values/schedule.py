"""A schedule: something to say or ask in a chat, at one time or again and again."""

from typing import Literal, NamedTuple

from openclaw_store.clock import Millis
from openclaw_store.values.inbound import InboundMessage

ScheduleKind = Literal["prompt", "text", "heartbeat"]
ScheduleStatus = Literal["active", "done", "cancelled"]

HEARTBEAT = "heartbeat"
"""The author of a heartbeat's messages, and the start of its key."""


class Schedule(NamedTuple):
    id: int
    session_key: str
    kind: ScheduleKind
    text: str
    origin: InboundMessage
    """The chat and the sender. It has no text."""
    created_by: str
    """`channel:id` of the person who asked, or else the operator's name."""
    created_at: Millis
    next_at: Millis | None
    every_ms: Millis | None = None
    cron: str | None = None
    tz: str | None = None
    """None follows the config's zone."""
    key: str | None = None
    """The caller's idempotency id."""
    by_person: bool = False
    """The origin's sender asked for it. Otherwise the sender only says which session is meant."""
    owner: bool = False
    """For one that no person asked for: it may fire with an owner's rights in an owner's chat."""
    status: ScheduleStatus = "active"
    reason: str | None = None
    """Why it was cancelled."""
    last_at: Millis | None = None
    last_message_id: int | None = None
    failures: int = 0
    """How many firings in a row have failed."""

    def cancelled(self, reason: str) -> "Schedule":
        return self._replace(status="cancelled", next_at=None, reason=reason)
