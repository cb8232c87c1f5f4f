"""The way in: admit and route each message, then have the engine commit it."""

from collections.abc import Sequence
from typing import TypeVar

from openclaw_store.channel import Receipt
from openclaw_store.clock import day_of
from openclaw_store.engine.engine import Engine
from openclaw_store.engine.operating import Audited
from openclaw_store.engine.receiving import Arrival, Receive
from openclaw_store.engine.request import Request
from openclaw_store.engine.schedules import AddSchedule
from openclaw_store.errors import InvalidRequest, StoreError
from openclaw_store.inbound.dedupe import dedupe_key
from openclaw_store.limits import MAX_TEXT_BYTES
from openclaw_store.machine.timing import Timing
from openclaw_store.runtime.registry import ChannelRegistry
from openclaw_store.store.loading import load_chat_origins
from openclaw_store.values.access import AccessDecision, Admission
from openclaw_store.values.choices import choices_from
from openclaw_store.values.cursor import Cursor
from openclaw_store.values.inbound import LOCAL, ChatType, InboundMessage, Route, well_formed
from openclaw_store.values.schedule import Schedule, ScheduleKind
from openclaw_store.values.session import MessageKind, agent_in
from openclaw_store.values.transcript import Entry

T = TypeVar("T")

LIBRARY = "library"
"""The actor when a program names none."""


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
        arrivals = [self._admit(inbound, earlier) for inbound in messages]
        return await self._submit(self._receiving(arrivals, cursors))

    async def originate(
        self,
        kind: MessageKind,
        text: str,
        to: Route | None,
        *,
        chat_type: ChatType | None,
        id: str | None,
        actor: str | None,
        owner: bool = True,
        session_key: str | None = None,
        parent_key: str | None = None,
        choices: Sequence[str] = (),
    ) -> Receipt:
        """Commit a delivery or an internal turn, which no person wrote and no gate stops."""
        if to and parent_key:
            raise InvalidRequest("The answer goes to a chat or to a parent session; name only one.")
        for named in filter(None, (session_key, parent_key)):
            self._require_known_agent(named)
        content = {"text": _checked(text), "id": id and well_formed(id)}
        chat = InboundMessage(channel=LOCAL, conversation=session_key or "main")
        inbound = (await self._origin(to, chat_type) if to else chat).model_copy(update=content)
        located = self._engine.locate(inbound)
        key = session_key or located.session_key
        # Sent to someone else's chat, it must not carry the owner's private context there.
        access = AccessDecision(owner=owner and located.access.owner)
        arrival = Arrival(
            inbound.model_copy(update={"sender": None}),
            Admission(agent_in(key), key, access, ""),
            dedupe_key(inbound, f"{kind}:{agent_in(key)}"),
            kind=kind,
            author=actor or LIBRARY,
            parent_key=parent_key,
            choices=choices_from(choices),
        )
        request: Request[list[Receipt]] = self._receiving([arrival], ())
        if actor:
            action = "deliver" if kind == "delivery" else "prompt"
            request = Audited(request, actor, action, lambda got: None if got[0].duplicate else key)
        return (await self._submit(request))[0]

    async def schedule(
        self,
        kind: ScheduleKind,
        text: str,
        to: Route,
        timing: Timing,
        *,
        chat_type: ChatType | None,
        id: str | None,
        actor: str | None,
        owner: bool,
    ) -> Schedule:
        if kind not in ("prompt", "text"):
            raise InvalidRequest(f'kind is {kind!r}. It must be "prompt" or "text".')
        text, origin = _checked(text), await self._origin(to, chat_type)
        session_key, by = self._engine.locate(origin).session_key, actor or LIBRARY
        key = None if id is None else f"id:{well_formed(id)}"
        draft = Schedule(0, session_key, kind, text, origin, by, 0, None, key=key, owner=owner)
        request = Audited(
            AddSchedule(draft, timing),
            by,
            "schedule",
            lambda added: f"schedule {added[0].id}" if added[1] else None,
        )
        return (await self._submit(request))[0]

    async def _origin(self, to: Route, chat_type: ChatType | None) -> InboundMessage:
        self._registry.require(to)
        origin = (await self._engine.read(lambda db: load_chat_origins(db, [to])))[to]
        return InboundMessage(**dict(origin) | {"chat_type": chat_type or origin.chat_type})

    def _require_known_agent(self, session_key: str) -> None:
        agents = self._engine.policies.agent_ids
        if "\0" in session_key or not session_key.startswith(tuple(f"agent:{a}:" for a in agents)):
            raise InvalidRequest(
                f"{session_key!r} is no session key. One begins with agent:<id>:, and the agents "
                f"are {', '.join(agents)}."
            )

    def _admit(self, inbound: InboundMessage, earlier: Sequence[Entry]) -> Arrival:
        admission = self._engine.admit(inbound)
        if admission.refusal is None:  # or its answer could never be sent
            self._registry.require(inbound.route)
        key = dedupe_key(inbound, admission.agent_id)
        if not inbound.edited:
            return Arrival(inbound, admission, key, earlier=earlier)
        # An edit may overtake its original, which must not then pass for a duplicate.
        own_key = dedupe_key(inbound, f"edit:{admission.agent_id}")
        return Arrival(inbound, admission, own_key, edits=key)

    def _receiving(self, arrivals: Sequence[Arrival], cursors: Sequence[Cursor]) -> Receive:
        engine = self._engine
        return Receive(arrivals, cursors, engine.removals, day_of(engine.clock.now()))

    async def _submit(self, request: Request[T]) -> T:
        if self._engine.stopping:
            raise StoreError("The gateway is stopping. Nothing was stored.")
        return await self._engine.submit(request)


def _checked(text: str) -> str:
    text = well_formed(text)
    if not text.strip() or len(text.encode()) > MAX_TEXT_BYTES:
        raise InvalidRequest(f"text must hold between 1 and {MAX_TEXT_BYTES:,} bytes.")
    return text
