"""The way in: admit, route and dedupe each message, then commit it with the session's step."""

from collections.abc import Sequence

from openclaw_store.channel import Receipt
from openclaw_store.engine.engine import Engine
from openclaw_store.engine.receiving import Arrival, Receive
from openclaw_store.errors import InvalidRequest, StoreError
from openclaw_store.inbound.dedupe import dedupe_key
from openclaw_store.limits import MAX_TEXT_BYTES
from openclaw_store.runtime.registry import ChannelRegistry
from openclaw_store.store.loading import load_latest_from
from openclaw_store.values.access import AccessDecision, Admission
from openclaw_store.values.cursor import Cursor
from openclaw_store.values.inbound import LOCAL, ChatType, InboundMessage, Route, Sender
from openclaw_store.values.session import MessageKind, agent_in, origin_of
from openclaw_store.values.transcript import Entry


class Intake:
    def __init__(self, engine: Engine, registry: ChannelRegistry) -> None:
        self._engine = engine
        self._registry = registry

    async def receive(
        self,
        messages: Sequence[InboundMessage],
        cursors: Sequence[Cursor] = (),
        earlier: Sequence[Entry] = (),
    ) -> list[Receipt]:
        return await self._commit([self._admit(inbound, earlier) for inbound in messages], cursors)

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
        located = self._engine.locate(inbound)
        key = session_key or located.session_key
        # Sent to someone else's chat, it must not carry the owner's private context there.
        admission = Admission(agent_in(key), key, AccessDecision(owner=located.access.owner), "")
        arrival = Arrival(
            inbound.model_copy(update={"sender": None}),
            admission,
            dedupe_key(inbound, f"{kind}:{admission.agent_id}"),
            kind=kind,
            parent_key=parent_key,
        )
        return (await self._commit([arrival], ()))[0]

    async def _as_if_from(
        self, to: Route, chat_type: ChatType | None, inbound: InboundMessage
    ) -> InboundMessage:
        """Routing goes by the sender and the kind of chat, so borrow those of its last message."""
        self._registry.require(to)
        latest = await self._engine.read(lambda db: load_latest_from(db, to))
        someone = None if to.channel == LOCAL else Sender(id=to.conversation)
        fields = dict(origin_of(latest.inbound)) if latest else {"sender": someone}
        fields |= {**to._asdict(), "text": inbound.text, "id": inbound.id}
        return InboundMessage(**fields | ({"chat_type": chat_type} if chat_type else {}))

    def _require_known_agent(self, session_key: str) -> None:
        agents = self._engine.policies.agent_ids
        if "\0" in session_key or not session_key.startswith(tuple(f"agent:{a}:" for a in agents)):
            raise InvalidRequest(
                f"{session_key!r} is no session key. One begins with agent:<id>:, and the agents "
                f"are {', '.join(agents)}."
            )

    def _admit(self, inbound: InboundMessage, earlier: Sequence[Entry]) -> Arrival:
        admission = self._engine.admit(inbound)
        key = dedupe_key(inbound, admission.agent_id)
        if not inbound.edited:
            return Arrival(inbound, admission, key, earlier=earlier)
        # An edit may overtake its original, which must not then pass for a duplicate.
        own_key = dedupe_key(inbound, f"edit:{admission.agent_id}")
        return Arrival(inbound, admission, own_key, edits=key)

    async def _commit(self, arrivals: list[Arrival], cursors: Sequence[Cursor]) -> list[Receipt]:
        if self._engine.stopping:
            raise StoreError("The gateway is stopping. Nothing was stored.")
        return await self._engine.submit(Receive(arrivals, cursors))
