"""The outbox's own small state machine. Pure, like the session's.

A lane is one conversation's unfinished rows, in order. Only its first row is ever tried.
"""

from collections.abc import Sequence

from openclaw_store.channel import (
    CannotTell,
    CheckOutcome,
    Refused,
    RetryLater,
    SafeToResend,
    SendOutcome,
    Sent,
    Unknown,
)
from openclaw_store.clock import Millis, backoff
from openclaw_store.config.policy import DeliveryPolicy
from openclaw_store.values.delivery import Delivery
from openclaw_store.values.inbound import Route

MAX_UNKNOWNS = 3
MAX_DRAFT_TRIES = 3
"""How often an edit or a deletion that keeps failing may hold up a conversation."""

LaneKey = tuple[str, str, str]
Lane = tuple[Delivery, ...]


def lane_of(route: Route) -> LaneKey:
    """Threads share their chat's lane, as they share its rate limit."""
    return route[:3]


def is_due(row: Delivery, now: Millis) -> bool:
    """An untried row from the future, after the clock was set back, waits for nothing."""
    return row.due_at <= now or (row.created_at > now and not row.failures)


def launched(row: Delivery) -> Delivery:
    """The row as it is stored just before a request. Asking about a send is not an attempt."""
    return row._replace(in_flight=True, attempts=row.attempts + (not row.in_doubt))


def settled(
    row: Delivery, outcome: SendOutcome | CheckOutcome, policy: DeliveryPolicy, now: Millis
) -> Delivery:
    row = row._replace(in_flight=False, due_at=now)
    if isinstance(outcome, Sent):
        # A platform may report a failure before its answer to the send reaches us.
        return row if row.status == "failed" else row.as_sent(outcome.platform_id, now)
    if row.status != "pending":
        return row._replace(in_doubt=row.in_doubt or isinstance(outcome, Unknown))
    match outcome:
        case RetryLater(reason) | Unknown(reason) if row.action == "edit" and stalls(row, outcome):
            return row._replace(action="send", platform_id=None, failures=0, error=reason)
        case RetryLater(reason, after_ms):
            return _later(row, reason, after_ms, now)
        case Unknown(reason):
            # An edit or a deletion can be repeated without harm.
            row = row._replace(in_doubt=row.action == "send")
            return _later(row, f"outcome unknown: {reason}", None, now)
        case Refused(reason, bad_markup) if bad_markup and row.formatted is not None:
            return row._replace(formatted=None, error=reason)
        case Refused(reason) if row.action == "edit":
            return row._replace(action="send", platform_id=None, error=reason)
        case Refused(reason):
            return row._replace(status="failed", error=reason)
        case SafeToResend():
            return row._replace(in_doubt=False)
        case CannotTell():
            row = row._replace(in_doubt=False, unknowns=row.unknowns + 1)
            if policy.on_unknown == "hold" or row.unknowns >= MAX_UNKNOWNS:
                return row._replace(status="failed", error="outcome unknown: it may have arrived")
            return row._replace(maybe_duplicate=True)


def stalls(tried: Delivery, outcome: SendOutcome | CheckOutcome) -> bool:
    """Whether a request keeps failing, for another reason than a pause that the platform wants."""
    asked_to_wait = isinstance(outcome, RetryLater) and outcome.after_ms is not None
    return tried.failures + 1 >= MAX_DRAFT_TRIES and not asked_to_wait


def is_stalled(row: Delivery) -> bool:
    return row.action == "delete" and row.failures >= MAX_DRAFT_TRIES


def replies_first(lane: Sequence[Delivery]) -> list[Delivery]:
    """Deletions give way. When their turn comes they begin afresh, whatever the clock did."""
    replies = [row for row in lane if row.action != "delete"]
    deletions = (row for row in lane if row.action == "delete")
    if not replies:
        return list(lane)
    return replies + [row._replace(failures=0, due_at=row.created_at) for row in deletions]


def recovered(row: Delivery, now: Millis) -> Delivery:
    """The row after a restart. A request that was in flight has an unknown outcome."""
    if row.created_at > now:  # The clock was set back.
        row = row._replace(due_at=now)
    if not row.in_flight:
        return row
    error = "outcome unknown: the gateway stopped during the request"
    return row._replace(in_flight=False, in_doubt=row.action == "send", error=error)


def revived(row: Delivery, policy: DeliveryPolicy, now: Millis) -> Delivery:
    """A failed or cancelled row, for the operator's retry."""
    return row._replace(
        status="pending",
        action="send",
        platform_id=None,
        in_flight=False,
        in_doubt=False,
        failures=0,
        unknowns=0,
        maybe_duplicate=any((row.maybe_duplicate, row.in_flight, row.in_doubt, row.unknowns)),
        due_at=row.created_at,
        expires_at=now + policy.expire_after_ms,
    )


def _later(row: Delivery, reason: str, after_ms: Millis | None, now: Millis) -> Delivery:
    if now >= row.expires_at:
        return row._replace(status="failed", error=f"expired; the last error was: {reason}")
    failures = row.failures + 1
    wait = backoff(failures) if after_ms is None else max(after_ms, backoff(1))
    return row._replace(failures=failures, due_at=now + wait, error=reason)
