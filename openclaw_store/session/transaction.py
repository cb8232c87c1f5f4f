"""One commit in the making: jobs step working copies, and the rows and effects pile up."""

from collections.abc import Callable
from typing import Any, NamedTuple

from openclaw_store.channel import Traits
from openclaw_store.clock import Millis
from openclaw_store.config import Policies
from openclaw_store.messages import LOCAL, InboundMessage, Route
from openclaw_store.outbound.outbox import Outbox
from openclaw_store.outbound.reply import Post, Unpost
from openclaw_store.records.delivery import Delivery
from openclaw_store.records.pairing import Pairing
from openclaw_store.records.session import Message, Session, agent_in
from openclaw_store.records.standing import Standing
from openclaw_store.session import machine
from openclaw_store.session.effects import Effect, EndRun, Forward, WantSlot, Withdraw
from openclaw_store.session.events import DraftOpened, Event, SlotGranted, TurnRequested
from openclaw_store.session.memory import Memory
from openclaw_store.store.changes import Changes
from openclaw_store.store.loading import Seen


class Job(NamedTuple):
    """A change, with what must be loaded before it is applied. It may be applied again."""

    apply: Callable[["Transaction"], Any]
    sessions: tuple[str, ...] = ()
    dedupe_keys: tuple[str, ...] = ()


class Transaction:
    def __init__(
        self,
        memory: Memory,
        policies: Policies,
        traits_of: Callable[[Route], Traits],
        now: Millis,
        on_commit: Callable[["Transaction"], None],
    ) -> None:
        self.policies = policies
        self.now = now
        self.ids = memory.ids
        self.changes = Changes()
        self.results: list[Any] = []
        self.effects: list[Effect | Delivery] = []
        """To start after the commit; a `Delivery` is a request to make."""

        self.sessions: dict[str, Session] = {}
        self.seen: dict[str, Seen] = {}
        self.slots = memory.slots.copy()
        self.pairings = memory.pairings
        self.outbox = Outbox(memory.lanes, self.changes.add, traits_of, policies, self.ids, now)
        self._memory = memory
        self._on_commit = on_commit

    def find(self, key: str) -> Session | None:
        return self.sessions.get(key) or self._memory.sessions.get(key)

    def session(self, key: str) -> Session:
        """The session, new if there is none."""
        if (session := self.find(key)) is None:
            now = self.now
            session = Session(key, agent_in(key), self.ids.session_id(), now, state_since=now)
            self.sessions[key] = session
        return session

    def happen(self, key: str, event: Event) -> None:
        """Step a session, and then through every deadline that has passed."""
        self._step(key, event)
        if not self._memory.paused:
            self.wake(key, self.now)

    def wake(self, key: str, due_at: Millis) -> None:
        """`due_at` has come, whatever the wall clock says now."""
        session = self.find(key)
        while session and session.due_at is not None and session.due_at <= max(due_at, self.now):
            if (deadline := machine.next_timer(session)) is None:
                return
            session, due_at = self._step(key, deadline.event), self.now

    def open_draft(self, key: str, route: Route, event: DraftOpened) -> None:
        if machine.is_live(self.session(key), event.run_id):
            self.happen(key, event)
        else:
            self.outbox.unpost(Unpost(route, event.platform_id, key))

    def pair(self, pairing: Pairing) -> None:
        self.pairings = self.pairings.including(pairing, self.now)
        self.changes.add(pairing)

    def new_message(
        self, key: str, inbound: InboundMessage, standing: Standing, **more: Any
    ) -> Message:
        number = self.ids.next("messages")
        return Message(number, key, inbound, standing, self.now, batch_id=number, **more)

    def finish(self, max_concurrent: int) -> None:
        """Start the runs and the requests whose turn has come."""
        if self._memory.paused:
            return
        for key in self.slots.grant(max_concurrent):
            self._step(key, SlotGranted())
        self.effects += self.outbox.launch()

    def committed(self) -> None:
        self._on_commit(self)

    def _step(self, key: str, event: Event) -> Session:
        before = self.session(key)
        step = machine.advance(before, event, self.policies, self.now, self.ids)
        if step.session is not before:
            self.sessions[key] = step.session
            for record in (step.session, *step.rows):
                self.changes.add(record)
            for effect in step.effects:
                self._carry_out(key, effect)
        return self.sessions.get(key, before)

    def _carry_out(self, key: str, effect: Effect) -> None:
        """Effects on the outbox, the slots and other sessions belong to this same commit."""
        match effect:
            case Post():
                self.outbox.post(effect)
            case WantSlot(apart):
                self.slots.waiting[key] = apart
            case EndRun():
                self.slots.release(key)
                self.effects.append(effect)
            case Unpost():
                self.outbox.unpost(effect)
            case Withdraw(route, run_id, reason):
                self.outbox.cancel(route, lambda row: row.run_id == run_id, reason)
            case Forward(parent_key, text):
                inbound = InboundMessage(channel=LOCAL, conversation=parent_key, text=text)
                message = self.new_message(
                    parent_key, inbound, Standing(mentioned=True), kind="internal", words=text
                )
                self.happen(parent_key, TurnRequested(message))
            case _:
                self.effects.append(effect)
