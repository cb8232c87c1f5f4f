"""Taking messages in: dedupe each, store it, and step its session, all in one commit."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from openclaw_store.channel import Receipt
from openclaw_store.clock import MINUTE
from openclaw_store.engine.request import Need, Request
from openclaw_store.engine.transaction import Transaction
from openclaw_store.inbound.commands import Command
from openclaw_store.limits import MAX_TEXT_BYTES
from openclaw_store.machine.arrivals import read
from openclaw_store.machine.events import (
    CommandGiven,
    HistoryGiven,
    MessageEdited,
    TextDelivered,
    TurnRequested,
)
from openclaw_store.outbound.notices import notice
from openclaw_store.store.loading import Seen, load_deliveries, load_seen, load_sessions, load_spent
from openclaw_store.store.quotes import QuoteKey, load_quoted
from openclaw_store.values.access import Admission
from openclaw_store.values.cursor import Cursor
from openclaw_store.values.delivery import Delivery, id_in
from openclaw_store.values.inbound import Choice, InboundMessage
from openclaw_store.values.pairing import CODE_LIFETIME
from openclaw_store.values.reply import Post, Reply
from openclaw_store.values.session import Message, MessageKind, SenderDay, origin_of
from openclaw_store.values.staff import OwnerChat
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
    cursors: Sequence[Cursor]
    removals: int
    """The engine's count when the arrivals were admitted."""
    day: str

    def needs(self) -> Iterator[Need]:
        for arrival in self.arrivals:
            inbound, admission = arrival.inbound, arrival.admission
            if admission.refusal is None:
                yield load_sessions, admission.session_key
                if inbound.sender and not admission.access.member:
                    spender = (admission.agent_id, inbound.channel, inbound.sender.id)
                    yield load_spent, SenderDay(self.day, *spender)
                if quoted := _quoted(inbound):
                    yield load_quoted, quoted
            for key in filter(None, (arrival.dedupe_key, arrival.edits)):
                yield load_seen, key

    def apply(self, tx: Transaction) -> list[Receipt]:
        for cursor in self.cursors:
            tx.changes.add(cursor)
        arrivals = self.arrivals
        if tx.people.removals != self.removals:
            arrivals = [
                a._replace(admission=tx.admit(a.inbound)) if a.kind == "chat" else a
                for a in arrivals
            ]
        return [_take(tx, arrival) for arrival in arrivals]


def _take(tx: Transaction, arrival: Arrival) -> Receipt:
    inbound, admission, key = arrival.inbound, arrival.admission, arrival.admission.session_key
    if admission.refusal is None:
        inbound = _with_whole_quote(tx, inbound)
    original = _first_copy(tx, arrival.edits)
    if original and admission.refusal is None and original.session_key == key:
        edited = Message(original.id, key, inbound, admission.access, tx.now)
        tx.apply_event(key, MessageEdited(edited._replace(command_text=admission.command_text)))
    if first := original or _first_copy(tx, arrival.dedupe_key):
        return Receipt(first.id, first.session_key, duplicate=True)

    if inbound.choice and not admission.refusal:
        inbound = inbound.model_copy(update={"text": _label_of(tx, inbound) or inbound.text})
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
        if admission.access.owner:
            _remember_owner_chat(tx, inbound)
        if arrival.earlier:
            tx.apply_event(key, HistoryGiven(arrival.earlier))
        tx.apply_event(key, _decision(message) or read(tx.session(key), message, tx.policies))
    return Receipt(number, key, duplicate=False)


def _label_of(tx: Transaction, press: InboundMessage) -> str | None:
    """The label as it was stored, if the button is one of that chat's."""
    key, _, position = (press.choice or "").partition(":")
    row = tx.current(Delivery, load_deliveries, number) if (number := id_in(key)) else None
    if row is None or row.key != key or row.route[:3] != press.route[:3]:
        return None
    return {str(n): choice.label for n, choice in enumerate(row.choices)}.get(position)


def _decision(message: Message) -> CommandGiven | None:
    """An approval's button is known by its id, which no label can imitate."""
    name, _, number = (message.inbound.choice or "").partition(":")
    if name not in ("approve", "deny"):
        return None
    return CommandGiven(message, Command(name, number, authorised=message.access.owner))


def _remember_owner_chat(tx: Transaction, inbound: InboundMessage) -> None:
    if inbound.chat_type == "direct" and inbound.sender:
        person = inbound.channel, inbound.account, inbound.sender.id
        known = tx.people.owner_chats.get(person)
        if known is None or known.origin.conversation != inbound.conversation:
            chat = OwnerChat(*person, origin_of(inbound).model_copy(update={"thread": None}))
            tx.people = tx.people.with_owner_chat(chat)
            tx.changes.add(chat)


def _quoted(inbound: InboundMessage) -> QuoteKey | None:
    quote = inbound.reply_to
    return (*inbound.route[:3], quote.id) if quote and quote.id else None


def _with_whole_quote(tx: Transaction, inbound: InboundMessage) -> InboundMessage:
    if inbound.reply_to and (key := _quoted(inbound)) and (stored := tx.stored(load_quoted, key)):
        return inbound.model_copy(update={"reply_to": inbound.reply_to.completed_from(stored)})
    return inbound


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
