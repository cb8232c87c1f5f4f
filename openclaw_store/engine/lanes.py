"""The rules of a lane, which alone decide a delivery's status. Pure, like the session's.

A lane is one conversation's unfinished rows, in order. Threads share their chat's lane, as they
share its rate limit.
"""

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
from openclaw_store.clock import DAY, Millis, backoff
from openclaw_store.config.policy import DeliveryPolicy
from openclaw_store.values.delivery import Delivery
from openclaw_store.values.inbound import LOCAL

MAX_UNKNOWNS = 3
"""Sends with no answer. A server's error and a clean stop do not count."""
MAX_DRAFT_TRIES = 3
"""How often an edit or a deletion that keeps failing may hold up a conversation."""
QUICK_TRIES = 9
"""After these, a send that may be arriving each time is repeated at ever longer intervals."""

_NOT_ANSWERED = "outcome unknown: the gateway stopped during the request"


def queued(row: Delivery, *, allowed: bool) -> Delivery:
    """A new row as it is first stored."""
    if not allowed:
        return cancelled(row, "session.sendPolicy denies it")
    # Local clients read the row itself.
    return _sent(row, None, row.created_at) if row.route.channel == LOCAL else row


def is_due(row: Delivery, now: Millis) -> bool:
    """An untried row from the future, after the clock was set back, waits for nothing."""
    return row.due_at <= now or (row.created_at > now and not row.failures)


def launched(row: Delivery) -> Delivery:
    """The row as it is stored just before a request. Asking about a send is not an attempt."""
    return row._replace(in_flight=True, attempts=row.attempts + (not row.in_doubt))


def settled(
    row: Delivery,
    tried: Delivery,
    outcome: SendOutcome | CheckOutcome,
    policy: DeliveryPolicy,
    now: Millis,
    outage_at: Millis,
) -> Delivery:
    """The row once its request has ended. `tried` is the row as it was launched.

    `outage_at` is when its whole account last had an outage.
    """
    # A platform may report a failure before its answer to the send reaches us.
    if row.failures > tried.failures or (row.status == "failed" and isinstance(outcome, Sent)):
        return row._replace(in_flight=False)
    row = row._replace(in_flight=False, due_at=now)
    if isinstance(outcome, Sent):
        return _sent(row, outcome.platform_id, now)
    if row.status != "pending":
        return row._replace(in_doubt=row.in_doubt or isinstance(outcome, Unknown))
    match outcome:
        case RetryLater(reason) | Unknown(reason) if row.action == "edit" and stalls(row, outcome):
            return row._replace(action="send", platform_id=None, failures=0, error=reason)
        case RetryLater(reason, after_ms):
            row = row._replace(failures=min(row.failures, QUICK_TRIES - 1))  # It doubled nothing.
            return _later(row, reason, after_ms, now)
        case Unknown(reason, server_error):
            row = _doubted(row, counts=not server_error)
            return _later(row, f"outcome unknown: {reason}", None, now)
        case Refused(reason, bad_markup) if bad_markup and row.formatted is not None:
            return row._replace(formatted=None, error=reason)
        case Refused(reason) if row.action == "edit":
            return row._replace(action="send", platform_id=None, error=reason)
        case Refused(reason):
            return row._replace(status="failed", error=reason)
        case SafeToResend():
            return row._replace(in_doubt=False, unknowns=max(0, row.unknowns - 1))
        case CannotTell():
            # Each send of an outage gets a server's error, so those hold no reply back.
            held = policy.on_unknown == "hold" and (row.unknowns or row.created_at > outage_at)
            if held or row.unknowns >= MAX_UNKNOWNS:
                return row._replace(status="failed", error="outcome unknown: it may have arrived")
            wait = backoff(row.failures, longest=DAY) if row.failures > QUICK_TRIES else 0
            due_at = min(now + wait, max(now, row.expires_at))
            return row._replace(in_doubt=False, maybe_duplicate=True, due_at=due_at)


def reported(row: Delivery, outcome: Sent | Refused | RetryLater, now: Millis) -> Delivery:
    """The row after a platform's later word on it, which outranks what the send seemed to say."""
    may_be_out = row.in_doubt or row.status == "sent"
    match outcome:
        case Refused(reason):
            return row._replace(status="failed", error=reason)
        case Sent(platform_id) if row.status != "sent" and (row.in_doubt or row.maybe_duplicate):
            return _sent(row, platform_id, now)
        case RetryLater(reason, after_ms) if row.status in ("pending", "sent") and (
            may_be_out or row.in_flight
        ):
            row = row._replace(status="pending", in_doubt=False, platform_id=None, sent_at=None)
            return _later(row._replace(action="send"), reason, after_ms, now)
    return row


def cancelled(row: Delivery, reason: str) -> Delivery:
    return row._replace(status="cancelled", error=reason)


def stalls(tried: Delivery, outcome: SendOutcome | CheckOutcome) -> bool:
    """Whether a request keeps failing, for another reason than a pause that the platform wants."""
    asked_to_wait = isinstance(outcome, RetryLater) and outcome.after_ms is not None
    return tried.failures + 1 >= MAX_DRAFT_TRIES and not asked_to_wait


def is_stalled(row: Delivery) -> bool:
    """Whether a new reply that waits behind it is a reason to try it at once."""
    return row.failures >= (MAX_DRAFT_TRIES if row.action == "delete" else QUICK_TRIES + 1)


def given_way(deletion: Delivery) -> Delivery:
    """Behind the replies, a deletion begins afresh when its turn comes, whatever the clock did."""
    return deletion._replace(failures=0, due_at=deletion.created_at)


def interrupted(row: Delivery, *, counts: bool) -> Delivery:
    """A row whose request a stop has cut off."""
    return _doubted(row, counts=counts)._replace(in_flight=False, error=_NOT_ANSWERED)


def recovered(row: Delivery, now: Millis) -> Delivery:
    """A row as it is read from disk. If it is in flight there, a crash cut its request off."""
    if row.created_at > now:  # The clock was set back.
        row = row._replace(due_at=now)
    return interrupted(row, counts=True) if row.in_flight else row


def revived(row: Delivery, policy: DeliveryPolicy, now: Millis) -> Delivery:
    """A failed or cancelled row, for the operator's retry."""
    row = row._replace(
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
    return queued(row, allowed=True)


def _sent(row: Delivery, platform_id: str | None, now: Millis) -> Delivery:
    return row._replace(
        status="sent",
        platform_id=platform_id or row.platform_id,
        sent_at=now,
        in_doubt=False,
        error=row.error if row.maybe_duplicate else None,
    )


def _doubted(row: Delivery, *, counts: bool) -> Delivery:
    """An edit or a deletion can be repeated without harm, so only a send is ever in doubt."""
    if row.action != "send" or row.in_doubt:
        return row
    return row._replace(in_doubt=True, unknowns=row.unknowns + counts)


def _later(row: Delivery, reason: str, after_ms: Millis | None, now: Millis) -> Delivery:
    if now >= row.expires_at:
        return row._replace(status="failed", error=f"expired; the last error was: {reason}")
    failures = row.failures + 1
    wait = backoff(failures) if after_ms is None else max(after_ms, backoff(1))
    return row._replace(failures=failures, due_at=now + wait, error=reason)
