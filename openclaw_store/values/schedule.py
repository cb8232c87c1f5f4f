"""A schedule: something to say or ask in a chat, at one time or again and again."""

from typing import Literal, NamedTuple

from openclaw_store.clock import Millis
from openclaw_store.values.inbound import InboundMessage

ScheduleKind = Literal["prompt", "text", "heartbeat"]
ScheduleStatus = Literal["active", "done", "cancelled"]


class Schedule(NamedTuple):
    id: int
    session_key: str
    kind: ScheduleKind
    text: str
    origin: InboundMessage
    """The chat and, if a person asked, the sender whose rights it fires with. It has no text."""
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
    owner: bool = False
    """For one that no person asked for: it may fire with an owner's rights in an owner's chat."""
    status: ScheduleStatus = "active"
    reason: str | None = None
    """Why it was cancelled."""
    last_at: Millis | None = None
    last_message_id: int | None = None
    failures: int = 0
    """How many firings in a row have failed."""
