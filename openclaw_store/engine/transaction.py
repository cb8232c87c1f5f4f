"""One commit in the making: jobs step working copies, and the rows and effects pile up."""

from collections.abc import Callable
from typing import Any, NamedTuple

from openclaw_store.channel import Traits
from openclaw_store.clock import Millis
from openclaw_store.config import Policies
from openclaw_store.engine.memory import Memory
from openclaw_store.engine.outbox import Outbox
from openclaw_store.machine import rules
from openclaw_store.machine.effects import CancelReplies, Effect, EndRun, Forward, WantSlot
from openclaw_store.machine.events import DraftOpened, Event, SlotGranted, TurnRequested
from openclaw_store.store.changes import Changes
from openclaw_store.store.loading import Seen
from openclaw_store.values.access import AccessDecision
from openclaw_store.values.delivery import Delivery
from openclaw_store.values.inbound import LOCAL, InboundMessage, Route
from openclaw_store.values.pairing import Pairing
from openclaw_store.values.reply import DeleteDraft, Post
from openclaw_store.values.session import Message, Session, agent_in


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
        self.changes = Changes(memory.ids.last)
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

    def apply_event(self, key: str, event: Event) -> None:
        """Step a session, and then through every deadline that has passed."""
        self._step(key, event)
        if not self._memory.paused:
            self.wake(key, self.now)

    def wake(self, key: str, due_at: Millis) -> None:
        """`due_at` has come, whatever the wall clock says now."""
        session = self.find(key)
        while session and session.due_at is not None and session.due_at <= max(due_at, self.now):
            if (deadline := rules.next_timer(session)) is None:
                return
            session, due_at = self._step(key, deadline.event), self.now

    def open_draft(self, key: str, route: Route, event: DraftOpened) -> None:
        if rules.is_live(self.session(key), event.run_id):
            self.apply_event(key, event)
        else:
            self.outbox.delete_draft(DeleteDraft(route, event.platform_id, key))

    def pair(self, pairing: Pairing) -> None:
        self.pairings = self.pairings.including(pairing, self.now)
        self.changes.add(pairing)

    def new_message(
        self, key: str, inbound: InboundMessage, access: AccessDecision, **more: Any
    ) -> Message:
        number = self.ids.next("messages")
        return Message(number, key, inbound, access, self.now, batch_id=number, **more)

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
        step = rules.advance(before, event, self.policies, self.now, self.ids)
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
            case DeleteDraft():
                self.outbox.delete_draft(effect)
            case CancelReplies(route, run_id, reason):
                self.outbox.cancel(route, lambda row: row.run_id == run_id, reason)
            case Forward(parent_key, text):
                inbound = InboundMessage(channel=LOCAL, conversation=parent_key, text=text)
                message = self.new_message(
                    parent_key, inbound, AccessDecision(mentioned=True), kind="internal", words=text
                )
                self.apply_event(parent_key, TurnRequested(message))
            case _:
                self.effects.append(effect)
