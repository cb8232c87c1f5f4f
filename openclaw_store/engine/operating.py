"""The operator's requests about sessions, messages and people."""

from dataclasses import dataclass

from openclaw_store.engine.request import Request
from openclaw_store.engine.transaction import Transaction
from openclaw_store.errors import InvalidRequest, NotFound
from openclaw_store.machine.events import MessageCancelled, StopRequested, TurnRequested
from openclaw_store.store.loading import load_messages
from openclaw_store.values.pairing import Pairing
from openclaw_store.values.session import Message, Session

UNANSWERED = ("failed", "dropped", "summarized", "superseded", "cancelled")


@dataclass(slots=True)
class StopSession(Request[bool]):
    key: str

    def apply(self, tx: Transaction) -> bool:
        if was_busy := _session(tx, self.key).state != "idle":
            tx.apply_event(self.key, StopRequested())
        return was_busy


@dataclass(slots=True)
class CancelMessage(Request[None]):
    id: int

    def apply(self, tx: Transaction) -> None:
        message = _message(tx, self.id)
        if message.status not in ("debouncing", "queued", "history"):
            raise InvalidRequest(
                f"Message {self.id} is not waiting. If it is running, stop its session."
            )
        tx.apply_event(message.session_key, MessageCancelled(self.id))


@dataclass(slots=True)
class RetryMessage(Request[None]):
    id: int

    def apply(self, tx: Transaction) -> None:
        message = _message(tx, self.id)
        if message.status not in UNANSWERED or not message.has_text:
            why = f"is {message.status}" if message.has_text else "has no text any more"
            raise InvalidRequest(f"Message {self.id} {why}, so it cannot be tried again.")
        again = message._replace(reason=None, run_id=None, batch_id=self.id)
        tx.apply_event(message.session_key, TurnRequested(again))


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


def _session(tx: Transaction, key: str) -> Session:
    if session := tx.find(key):
        return session
    raise NotFound(f"There is no session {key!r}.")


def _message(tx: Transaction, message_id: int) -> Message:
    if message := tx.current(Message, load_messages, message_id):
        return message
    raise NotFound(f"There is no message {message_id}.")
