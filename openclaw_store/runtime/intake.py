"""The way in: admit, route and dedupe each message, then commit it with the session's step."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

from openclaw_store.channel import Receipt
from openclaw_store.engine.engine import Engine
from openclaw_store.engine.transaction import Job, Transaction
from openclaw_store.errors import InvalidRequest, StoreError
from openclaw_store.inbound.admission import Gate
from openclaw_store.inbound.dedupe import dedupe_key
from openclaw_store.inbound.pairing import pairing_reply
from openclaw_store.limits import MAX_TEXT_BYTES
from openclaw_store.machine.arrivals import read
from openclaw_store.machine.events import MessageEdited, TextDelivered, TurnRequested
from openclaw_store.runtime.registry import ChannelRegistry
from openclaw_store.store.loading import Seen, load_latest_from
from openclaw_store.values.access import AccessDecision, Admission
from openclaw_store.values.cursor import Cursor
from openclaw_store.values.inbound import LOCAL, ChatType, InboundMessage, Route, Sender
from openclaw_store.values.reply import Post, Reply
from openclaw_store.values.session import Message, MessageKind, agent_in

log = logging.getLogger(__name__)


class _Arrival(NamedTuple):
    inbound: InboundMessage
    admission: Admission
    dedupe_key: str | None
    kind: MessageKind = "chat"
    parent_key: str | None = None
    edits: str | None = None
    """The dedupe key of the message that this one is an edit of."""


class Intake:
    def __init__(self, engine: Engine, registry: ChannelRegistry) -> None:
        self.gate = Gate(engine.policies)
        self._engine = engine
        self._registry = registry

    async def receive(
        self, messages: Sequence[InboundMessage], cursors: Sequence[Cursor] = ()
    ) -> list[Receipt]:
        return await self._commit([self._admit(inbound) for inbound in messages], cursors)

    async def originate(
        self,
        kind: MessageKind,
        text: str,
        *,
        to: Route | None,
        chat_type: ChatType | None,
        session_key: str | None,
        parent_key: str | None,
        id: str | None,
    ) -> Receipt:
        """Commit a delivery or an internal turn, which no person wrote and no gate stops."""
        inbound = InboundMessage(
            channel=LOCAL, conversation=session_key or "main", text=text, id=id
        )
        if not inbound.text.strip() or len(inbound.text.encode()) > MAX_TEXT_BYTES:
            raise InvalidRequest(f"text must hold between 1 and {MAX_TEXT_BYTES:,} bytes.")
        if to and parent_key:
            raise InvalidRequest("The answer goes to a chat or to a parent session; name only one.")
        for key in filter(None, (session_key, parent_key)):
            self._require_known_agent(key)
        if to:
            inbound = await self._as_if_from(to, chat_type, inbound)
        paired = self._engine.memory.pairings.paired
        case_sensitive = self._registry.traits_of(inbound.route).case_sensitive_ids
        located = self.gate.locate(inbound, paired, case_sensitive=case_sensitive)
        key = session_key or located.session_key
        # Sent to someone else's chat, it must not carry the owner's private context there.
        admission = Admission(agent_in(key), key, AccessDecision(owner=located.access.owner), "")
        arrival = _Arrival(
            inbound.model_copy(update={"sender": None}),
            admission,
            dedupe_key(inbound, f"{kind}:{admission.agent_id}"),
            kind,
            parent_key,
        )
        return (await self._commit([arrival], ()))[0]

    async def _as_if_from(
        self, to: Route, chat_type: ChatType | None, inbound: InboundMessage
    ) -> InboundMessage:
        """Routing goes by the sender and the kind of chat, so borrow those of its last message."""
        self._registry.require(to)
        latest = await self._engine.writer.run_exclusively(lambda db: load_latest_from(db, to))
        someone = None if to.channel == LOCAL else Sender(id=to.conversation)
        borrowed = {"sender", "chat_type", "guild", "team", "thread_kind"}
        fields: dict[str, Any] = {"sender": someone}
        if latest:
            fields = latest.inbound.model_dump(include=borrowed)
        if chat_type:
            fields["chat_type"] = chat_type
        return InboundMessage(**to._asdict(), **fields, text=inbound.text, id=inbound.id)

    def _require_known_agent(self, session_key: str) -> None:
        agents = self._engine.policies.agent_ids
        if "\0" in session_key or not session_key.startswith(tuple(f"agent:{a}:" for a in agents)):
            raise InvalidRequest(
                f"{session_key!r} is no session key. One begins with agent:<id>:, and the agents "
                f"are {', '.join(agents)}."
            )

    def _admit(self, inbound: InboundMessage) -> _Arrival:
        admission = self.gate.admit(
            inbound,
            self._engine.memory.pairings.paired,
            case_sensitive=self._registry.traits_of(inbound.route).case_sensitive_ids,
            now=self._engine.clock.now(),
        )
        key = dedupe_key(inbound, admission.agent_id)
        if not inbound.edited:
            return _Arrival(inbound, admission, key)
        # An edit may overtake its original, which must not then pass for a duplicate.
        own_key = dedupe_key(inbound, f"edit:{admission.agent_id}")
        return _Arrival(inbound, admission, own_key, edits=key)

    async def _commit(self, arrivals: list[_Arrival], cursors: Sequence[Cursor]) -> list[Receipt]:
        if self._engine.stopping:
            raise StoreError("The gateway is stopping. Nothing was stored.")

        def apply(tx: Transaction) -> list[Receipt]:
            for cursor in cursors:
                tx.changes.add(cursor)
            return [_take(tx, arrival) for arrival in arrivals]

        job = Job(
            apply,
            tuple(a.admission.session_key for a in arrivals if a.admission.refusal is None),
            tuple(key for a in arrivals for key in (a.dedupe_key, a.edits) if key),
        )
        receipts: list[Receipt] = await self._engine.writer.submit(job)
        return receipts


def _take(tx: Transaction, arrival: _Arrival) -> Receipt:
    inbound, admission, key = arrival.inbound, arrival.admission, arrival.admission.session_key
    original = _first_copy(tx, arrival.edits)
    if original and admission.refusal is None and original.session_key == key:
        edited = Message(original.id, key, inbound, admission.access, tx.now)
        tx.apply_event(key, MessageEdited(edited._replace(command_text=admission.command_text)))
    if first := original or _first_copy(tx, arrival.dedupe_key):
        return Receipt(first.id, first.session_key, duplicate=True)

    message = tx.new_message(
        key,
        inbound,
        admission.access,
        command_text=admission.command_text,
        words=inbound.text,
        kind=arrival.kind,
        dedupe_key=arrival.dedupe_key,
        parent_key=arrival.parent_key,
    )
    if arrival.dedupe_key:
        tx.seen[arrival.dedupe_key] = Seen(message.id, key, tx.now)
    if admission.refusal:
        _reject(tx, message, admission)
    elif inbound.edited:
        reason = "an edit of a message that is not known here"
        tx.changes.add(message.without_text()._replace(status="dropped", reason=reason))
    elif message.kind == "delivery":
        tx.apply_event(key, TextDelivered(message))
    elif message.kind == "internal":
        tx.apply_event(key, TurnRequested(message))
    else:
        tx.apply_event(key, read(tx.session(key), message, tx.policies))
    return Receipt(message.id, key, duplicate=False)


def _first_copy(tx: Transaction, key: str | None) -> Seen | None:
    first, policy = tx.seen.get(key or ""), tx.policies.dedupe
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
    text = admission.notice
    if admission.may_pair and (pairing := tx.pairings.request(inbound, tx.now, tx.ids.random)):
        tx.pair(pairing)
        text = pairing_reply(pairing.channel, pairing.sender_id, pairing.code or "")
    if text:
        address = (inbound.route, inbound.chat_type, admission.agent_id, admission.session_key)
        tx.outbox.post(Post(Reply("notice", text, verbatim=True), *address, message_id=message.id))
