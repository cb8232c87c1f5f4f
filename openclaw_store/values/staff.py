"""What staff decide: approvals of tool calls, blocked senders, and the record of their changes."""

from typing import Literal, NamedTuple

from openclaw_store.clock import Millis
from openclaw_store.values.access import AccessDecision
from openclaw_store.values.inbound import InboundMessage

ApprovalStatus = Literal["pending", "approved", "denied", "expired", "withdrawn"]


class Approval(NamedTuple):
    """A tool call that waits for an owner's yes."""

    id: int
    session_key: str
    run_id: int
    tool: str
    arguments: str
    origin: InboundMessage
    """Who asked, and in which chat. It has no text."""
    access: AccessDecision
    """The asker's rights, with which the call runs."""
    requested_at: Millis
    expires_at: Millis
    status: ApprovalStatus = "pending"
    decided_by: str | None = None
    decided_at: Millis | None = None
    reason: str | None = None

    def decided(
        self, status: ApprovalStatus, at: Millis, by: str | None, reason: str | None
    ) -> "Approval":
        return self._replace(status=status, decided_at=at, decided_by=by, reason=reason)


class Block(NamedTuple):
    channel: str
    sender_id: str
    blocked_by: str
    blocked_at: Millis | None
    """None once it is lifted."""


class OwnerChat(NamedTuple):
    """The direct chat that an owner last wrote in, and so where they are told of things."""

    channel: str
    account: str
    sender_id: str
    origin: InboundMessage


class Dismissal(NamedTuple):
    """A message or reply that staff no longer want to be shown as needing attention."""

    subject: Literal["message", "reply"]
    id: int
    attempt: int
    """A number that a retry changes, so that what fails again is shown again."""


class Audit(NamedTuple):
    id: int
    at: Millis
    actor: str
    action: str
    target: str
