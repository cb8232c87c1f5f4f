"""The operator's requests about sessions, messages, approvals and people."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from openclaw_store.clock import Millis
from openclaw_store.engine.request import Need, Request
from openclaw_store.engine.transaction import Transaction
from openclaw_store.errors import InvalidRequest, NotFound
from openclaw_store.machine import approvals, events, staff
from openclaw_store.store.loading import load_messages, load_sessions_of_senders
from openclaw_store.store.schedules import load_by_senders
from openclaw_store.values.pairing import Pairing
from openclaw_store.values.schedule import Schedule
from openclaw_store.values.session import Message, Session
from openclaw_store.values.staff import Audit, Block, Dismissal

T = TypeVar("T")

UNANSWERED = ("failed", "dropped", "summarized", "superseded", "cancelled")


@dataclass(slots=True)
class RecordAudit(Request[None]):
    insists = True
    actor: str
    action: str
    target: str

    def apply(self, tx: Transaction) -> None:
        tx.changes.add(Audit(tx.ids.next("audit"), tx.now, self.actor, self.action, self.target))


@dataclass(slots=True)
class Audited(Request[T]):
    """A request, and the record of who made it, in one commit."""

    request: Request[T]
    actor: str
    action: str
    target: Callable[[T], str | None]
    """From the result; None if nothing changed."""

    def needs(self) -> Iterable[Need]:
        return self.request.needs()

    def apply(self, tx: Transaction) -> T:
        result = self.request.apply(tx)
        if target := self.target(result):
            RecordAudit(self.actor, self.action, target).apply(tx)
        return result


@dataclass(slots=True)
class StopSession(Request[bool]):
    key: str

    def apply(self, tx: Transaction) -> bool:
        session = _session(tx, self.key)
        if had_work := session.state != "idle" or bool(session.approvals):
            tx.apply_event(self.key, events.StopRequested())
        return had_work


@dataclass(slots=True)
class CancelMessage(Request[None]):
    id: int

    def apply(self, tx: Transaction) -> None:
        message = _message(tx, self.id)
        if message.status not in ("debouncing", "queued", "history"):
            raise InvalidRequest(
                f"Message {self.id} is not waiting. If it is running, stop its session."
            )
        tx.apply_event(message.session_key, events.MessageCancelled(self.id))


@dataclass(slots=True)
class RetryMessage(Request[None]):
    id: int

    def apply(self, tx: Transaction) -> None:
        message = _message(tx, self.id)
        if message.status not in UNANSWERED or not message.has_text:
            why = f"is {message.status}" if message.has_text else "has no text any more"
            raise InvalidRequest(f"Message {self.id} {why}, so it cannot be tried again.")
        if message.call:
            raise InvalidRequest(
                f"Message {self.id} holds an approved call, which runs at most once. "
                "Have the person ask again."
            )
        tx.apply_event(message.session_key, events.TurnRequested(_readmitted(tx, message)))


@dataclass(slots=True)
class Dismiss(Request[None]):
    dismissals: Sequence[Dismissal]

    def apply(self, tx: Transaction) -> None:
        for dismissal in self.dismissals:
            tx.changes.add(dismissal)


@dataclass(slots=True)
class TakeOver(Request[None]):
    key: str
    actor: str
    lapses_after: Millis | None

    def apply(self, tx: Transaction) -> None:
        _session(tx, self.key)
        until = None if self.lapses_after is None else tx.now + self.lapses_after
        tx.apply_event(self.key, events.TakenOver(self.actor, until))


@dataclass(slots=True)
class Release(Request[bool]):
    key: str

    def apply(self, tx: Transaction) -> bool:
        session = _session(tx, self.key)
        if with_staff := bool(session.taken_over_by or session.staff_wanted_since):
            tx.apply_event(self.key, events.Released())
        return with_staff


@dataclass(slots=True)
class DecideApproval(Request[None]):
    id: int
    status: Literal["approved", "denied"]
    actor: str
    reason: str | None = None

    def apply(self, tx: Transaction) -> None:
        if (approval := tx.approval(self.id)) is None:
            raise NotFound(f"There is no approval {self.id}.")
        if (status := approvals.status_at(approval, tx.now)) != "pending":
            raise InvalidRequest(f"Approval {self.id} is already {status}.")
        decided = events.ApprovalDecided(self.id, self.status, self.actor, self.reason)
        tx.apply_event(approval.session_key, decided)


@dataclass(slots=True)
class ApprovePairing(Request[Pairing]):
    channel: str
    code: str
    owner: bool

    def apply(self, tx: Transaction) -> Pairing:
        pairing = tx.people.pairings.approve(self.channel, self.code, tx.now, owner=self.owner)
        tx.pair(pairing)
        return pairing


@dataclass(slots=True)
class RevokePairing(Request[None]):
    channel: str
    sender_id: str

    def apply(self, tx: Transaction) -> None:
        for pairing in tx.people.pairings.revoke(self.channel, self.sender_id):
            tx.pair(pairing)
        _remove_sender(tx, self.channel, self.sender_id, "the sender's pairing was revoked")


@dataclass(slots=True)
class SetBlocked(Request[bool]):
    """False if it was so already."""

    channel: str
    sender_id: str
    actor: str
    blocked: bool

    def apply(self, tx: Transaction) -> bool:
        old = tx.people.block_of(self.channel, self.sender_id)
        if bool(old) == self.blocked:
            return False
        new = (
            old._replace(blocked_at=None)
            if old
            else Block(self.channel, self.sender_id, self.actor, tx.now)
        )
        tx.people = tx.people.with_block(new)
        tx.changes.add(new)
        if self.blocked:
            _remove_sender(tx, self.channel, self.sender_id, "the sender was blocked")
        return True


def _remove_sender(tx: Transaction, channel: str, sender_id: str, reason: str) -> None:
    """Cancel all that waits or runs for them: messages, approvals and schedules."""
    sender = channel, sender_id
    tx.people = tx.people._replace(removals=tx.people.removals + 1)
    keys = sorted({*(tx.stored(load_sessions_of_senders, sender) or ()), *tx.sessions})
    tx.require_sessions(keys)
    event = events.SenderRemoved(channel, sender_id, reason)
    for key in keys:
        tx.apply_event(key, event)
    schedules = {schedule.id: schedule for schedule in tx.stored(load_by_senders, sender) or ()}
    for schedule in [*(schedules | tx.changes.records[Schedule]).values()]:
        if schedule.status == "active" and schedule.by_person and event.is_of(schedule.origin):
            tx.changes.add(schedule.cancelled(reason))


def _readmitted(tx: Transaction, message: Message) -> Message:
    """With no more rights than its sender has now."""
    person = staff.person_behind(message)
    if person.sender is None:
        return message
    admission = tx.admit(person.model_copy(update={"mentioned": True}))
    if admission.refusal:
        raise InvalidRequest(
            f"Message {message.id} cannot be tried again: {admission.refusal}. "
            "Unblock or admit the sender first."
        )
    then, now = message.access, admission.access
    access = then._replace(owner=then.owner and now.owner, member=then.member and now.member)
    return message._replace(access=access)


def _session(tx: Transaction, key: str) -> Session:
    if session := tx.find(key):
        return session
    raise NotFound(f"There is no session {key!r}.")


def _message(tx: Transaction, message_id: int) -> Message:
    if message := tx.current(Message, load_messages, message_id):
        return message
    raise NotFound(f"There is no message {message_id}.")
