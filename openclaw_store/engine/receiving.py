"""Taking messages in: dedupe each, store it, and step its session, all in one commit."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from openclaw_store.channel import Receipt
from openclaw_store.clock import MINUTE
from openclaw_store.engine.request import Need, Request
from openclaw_store.engine.transaction import Transaction
from openclaw_store.limits import MAX_TEXT_BYTES
from openclaw_store.machine.arrivals import read
from openclaw_store.machine.events import HistoryGiven, MessageEdited, TextDelivered, TurnRequested
from openclaw_store.outbound.notices import notice
from openclaw_store.store.loading import Seen, load_seen, load_sessions
from openclaw_store.values.access import Admission
from openclaw_store.values.cursor import Cursor
from openclaw_store.values.inbound import Choice, InboundMessage
from openclaw_store.values.pairing import CODE_LIFETIME
from openclaw_store.values.reply import Post, Reply
from openclaw_store.values.session import Message, MessageKind
from openclaw_store.values.transcript import Entry

log = logging.getLogger(__name__)


class Arrival(NamedTuple):
    inbound: InboundMessage
    admission: Admission
    dedupe_key: str | None
    edits: str | None = None
    """The dedupe key of the message that this one is an edit of."""
    earlier: Sequence[Entry] = ()
    """A conversation to put in the transcript before it."""

    # For what no person wrote.
    kind: MessageKind = "chat"
    author: str | None = None
    parent_key: str | None = None
    choices: tuple[Choice, ...] = ()


@dataclass(slots=True)
class Receive(Request[list[Receipt]]):
    arrivals: Sequence[Arrival]
    cursors: Sequence[Cursor] = ()

    def needs(self) -> Iterator[Need]:
        for arrival in self.arrivals:
            if arrival.admission.refusal is None:
                yield load_sessions, arrival.admission.session_key
            for key in filter(None, (arrival.dedupe_key, arrival.edits)):
                yield load_seen, key

    def apply(self, tx: Transaction) -> list[Receipt]:
        for cursor in self.cursors:
            tx.changes.add(cursor)
        return [_take(tx, arrival) for arrival in self.arrivals]


def _take(tx: Transaction, arrival: Arrival) -> Receipt:
    inbound, admission, key = arrival.inbound, arrival.admission, arrival.admission.session_key
    original = _first_copy(tx, arrival.edits)
    if original and admission.refusal is None and original.session_key == key:
        edited = Message(original.id, key, inbound, admission.access, tx.now)
        tx.apply_event(key, MessageEdited(edited._replace(command_text=admission.command_text)))
    if first := original or _first_copy(tx, arrival.dedupe_key):
        return Receipt(first.id, first.session_key, duplicate=True)

    number = tx.ids.next("messages")
    message = Message(
        number,
        key,
        inbound,
        admission.access,
        tx.now,
        command_text=admission.command_text,
        words=inbound.text,
        kind=arrival.kind,
        dedupe_key=arrival.dedupe_key,
        batch_id=number,
        parent_key=arrival.parent_key,
        author=arrival.author,
    )
    if arrival.dedupe_key:
        tx.seen[arrival.dedupe_key] = Seen(number, key, tx.now)
    if admission.refusal:
        _reject(tx, message, admission)
    elif inbound.edited:
        reason = "an edit of a message that is not known here"
        tx.changes.add(message.without_text()._replace(status="dropped", reason=reason))
    elif message.kind == "delivery":
        tx.apply_event(key, TextDelivered(message, arrival.choices))
    elif message.kind == "internal":
        tx.apply_event(key, TurnRequested(message))
    else:
        if arrival.earlier:
            tx.apply_event(key, HistoryGiven(arrival.earlier))
        tx.apply_event(key, read(tx.session(key), message, tx.policies))
    return Receipt(number, key, duplicate=False)


def _first_copy(tx: Transaction, key: str | None) -> Seen | None:
    if key is None:
        return None
    first, policy = tx.seen.get(key) or tx.stored(load_seen, key), tx.policies.dedupe
    if first and first.erased:
        return first
    if first is None or tx.now - first.received_at >= policy.ttl_ms:
        return None
    entries_since = tx.ids.upcoming("messages") - first.id
    return None if policy.max_entries and entries_since > policy.max_entries else first


def _reject(tx: Transaction, message: Message, admission: Admission) -> None:
    inbound = message.inbound
    tx.changes.add(message.without_text()._replace(status="rejected", reason=admission.refusal))
    if not inbound.from_self:
        log.info(
            "Rejected a message from %r in %s chat %r: %s",
            *(inbound.sender_id, inbound.channel, inbound.conversation, admission.refusal),
        )
    policy = tx.policies.reply(*inbound.route[:2], inbound.chat_type, admission.agent_id)
    text = admission.notice and notice(policy, admission.notice, limit=f"{MAX_TEXT_BYTES:,}")
    if admission.may_pair and (asked := tx.people.pairings.request(inbound, tx.now, tx.ids.random)):
        tx.pair(asked)
        minutes = CODE_LIFETIME // MINUTE
        text = notice(policy, "pairing", sender=asked.sender_id, code=asked.code, minutes=minutes)
    if text:
        address = (inbound.route, inbound.chat_type, admission.agent_id, admission.session_key)
        tx.outbox.post(Post(Reply("notice", text, verbatim=True), *address, message_id=message.id))
