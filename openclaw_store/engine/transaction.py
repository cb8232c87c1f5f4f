"""One commit in the making: requests step working copies, and the rows and effects pile up."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from openclaw_store.clock import Millis, day_of
from openclaw_store.engine.memory import Memory
from openclaw_store.engine.outbox import Outbox
from openclaw_store.engine.request import Lookup, Need, Request
from openclaw_store.engine.slots import Claim, share_of
from openclaw_store.machine import effects, rules
from openclaw_store.machine.events import (
    DraftOpened,
    Event,
    FilesFetched,
    ModelCalled,
    SlotGranted,
    Transcribed,
    TurnRequested,
)
from openclaw_store.store.changes import Changes
from openclaw_store.store.loading import (
    Seen,
    load_approvals,
    load_last_chats,
    load_schedules,
    load_sessions,
    load_spent,
)
from openclaw_store.store.schedules import load_in_chats
from openclaw_store.values.access import AccessDecision, Admission
from openclaw_store.values.calls import Prompt
from openclaw_store.values.delivery import Delivery
from openclaw_store.values.inbound import LOCAL, InboundMessage, Route
from openclaw_store.values.pairing import Pairing
from openclaw_store.values.reply import DeleteDraft, Post
from openclaw_store.values.schedule import Schedule
from openclaw_store.values.session import (
    Message,
    SenderDay,
    SenderSpending,
    Session,
    Spending,
    agent_in,
    origin_of,
)
from openclaw_store.values.staff import Approval

K = TypeVar("K")
T = TypeVar("T")

Loaded = defaultdict[Lookup[Any, Any], dict[Any, Any]]
"""What each lookup found for the keys that it was given; None where it found nothing."""

_LATE_REPORTS = (DraftOpened, FilesFetched, ModelCalled, Transcribed)
"""These may come after their session was erased, and must not create it again."""


class NotLoaded(Exception):
    """A request needs what is only on disk. The engine loads that, and begins the commit again."""

    def __init__(self, needs: Iterable[Need]) -> None:
        self.needs = needs


class Transaction:
    def __init__(
        self, memory: Memory, loaded: Loaded, now: Millis, adopt: Callable[["Transaction"], None]
    ) -> None:
        self.policies = memory.policies
        self.now = now
        self.ids = memory.ids
        self.changes = Changes(memory.ids.last)
        self.results: list[Any] = []
        self.effects: list[effects.Effect | Delivery] = []
        """To start after the commit; a `Delivery` is a request to make."""

        self.sessions: dict[str, Session] = {}
        self.seen: dict[str, Seen] = {}
        self.spent_now: dict[SenderDay, SenderSpending] = {}
        self.slots = memory.slots.copy()
        self.freed_slots = False
        """A run ended as it got its slot, as on a spent budget. Thousands may, so the next commit
        fills the slot again, and others get in between."""
        self.people = memory.people
        self.outbox = Outbox(memory.outbox, self)
        self._memory = memory
        self.loaded = loaded
        self._adopt = adopt

    def stored(self, lookup: Lookup[K, T], key: K) -> T | None:
        """What was on disk before this commit."""
        if key not in self.loaded[lookup]:
            raise NotLoaded([(lookup, key)])
        value: T | None = self.loaded[lookup][key]
        return value

    def current(self, kind: type[T], lookup: Lookup[int, T], row_id: int) -> T | None:
        """A numbered row, with what this commit has done to it so far."""
        return self.changes.records[kind].get(row_id) or self.stored(lookup, row_id)

    def find(self, key: str) -> Session | None:
        return self.sessions.get(key) or self.before(key)

    def before(self, key: str) -> Session | None:
        """The session as the last commit left it."""
        return self._memory.sessions.get(key) or self.stored(load_sessions, key)

    def session(self, key: str) -> Session:
        """The session, new if the disk has none."""
        now = self.now
        return self.find(key) or Session(
            key, agent_in(key), self.ids.session_id(), now, state_since=now
        )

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

    def require_sessions(self, keys: Iterable[str]) -> None:
        """Have them loaded together, rather than one at a time as they are touched."""
        known = self.sessions.keys() | self.loaded[load_sessions].keys()
        cached = self._memory.sessions.get
        if unknown := [key for key in keys if key not in known and cached(key) is None]:
            raise NotLoaded([(load_sessions, key) for key in unknown])

    def admit(self, inbound: InboundMessage) -> Admission:
        return self._memory.admit(inbound, self.people, self.now)

    def locate(self, inbound: InboundMessage) -> Admission:
        return self._memory.locate(inbound, self.people)

    def schedule(self, schedule_id: int) -> Schedule | None:
        return self.current(Schedule, load_schedules, schedule_id)

    def schedules(self, session_key: str, route: Route) -> list[Schedule]:
        stored = self.stored(load_in_chats, (session_key, route.conversation)) or ()
        latest = {schedule.id: schedule for schedule in stored} | self.changes.records[Schedule]
        active = (schedule for schedule in latest.values() if schedule.status == "active")
        return sorted(active, key=lambda schedule: schedule.next_at or 0)

    def approval(self, approval_id: int) -> Approval | None:
        return self.current(Approval, load_approvals, approval_id)

    def spent(self, key: SenderDay) -> SenderSpending:
        before = self._memory.spending.get(key) or self.stored(load_spent, key)
        return (before or SenderSpending(key)).plus(self.spent_now.get(key))

    def owner_chats(self) -> list[InboundMessage]:
        """With no owner on any platform, the owner's local chat."""
        chats = self.people.possible_owner_chats(self.policies.config)
        chats = [chat for chat in chats if self.admit(chat).access.owner]
        return chats or [InboundMessage(channel=LOCAL, conversation="main")]

    def pair(self, pairing: Pairing) -> None:
        self.people = self.people._replace(
            pairings=self.people.pairings.including(pairing, self.now)
        )
        self.changes.add(pairing)

    def apply_all(self, requests: Sequence[Request[Any]], max_concurrent: int) -> list[Need]:
        """Apply the requests, and start the runs and the sends whose turn has come.

        Returns what they need and is not loaded. If there is any, this transaction is void.
        """
        needs: list[Need] = []

        def attempt(work: Callable[..., T], *arguments: Any) -> T | None:
            try:
                return work(*arguments)
            except NotLoaded as missing:  # Go on, so that one more pass serves them all.
                needs.extend(missing.needs)
            except Exception:
                if not needs:  # or it may have tripped over what another left half done
                    raise
            return None

        self.results = [attempt(request.apply, self) for request in requests]
        if not self._memory.paused:
            claims = [] if needs else [*self.slots.grant(max_concurrent)]
            for claim in claims:
                attempt(self._step, claim.session_key, SlotGranted())
            self.freed_slots = any(c.session_key not in self.slots.working for c in claims)
            self.effects += attempt(lambda: [*self.outbox.launch()]) or ()
        return needs

    def committed(self) -> None:
        self._adopt(self)

    def _step(self, key: str, event: Event) -> Session | None:
        if isinstance(event, _LATE_REPORTS) and self.find(key) is None:
            return None
        before = self.session(key)
        step = rules.advance(before, event, self.policies, self.now, self.ids, self)
        if step.session is not before:
            self.sessions[key] = step.session
            self.changes.add(step.session)
        for record in step.rows:
            if type(record) is SenderSpending:
                self._count(record)
            elif type(record) is Spending:
                key_of_agent = SenderDay(day_of(record.at), record.agent_id)
                self._count(SenderSpending(key_of_agent, 1, record.usage))
            if type(record) is not Prompt or record.hash not in self._memory.prompts:
                self.changes.add(record)
        for effect in step.effects:
            self._carry_out(key, effect)
        return self.sessions.get(key, before)

    def _count(self, spending: SenderSpending) -> None:
        self.spent_now[spending.key] = spending.plus(self.spent_now.get(spending.key))

    def _report(self, child_key: str, parent_key: str, text: str) -> Message:
        """A turn for the parent, in the chat that it last spoke in."""
        open_ones = (m for m in reversed(self.session(parent_key).messages) if m.kind == "chat")
        latest = next(open_ones, None) or self.stored(load_last_chats, parent_key)
        chat = (
            origin_of(latest.inbound)
            if latest
            else InboundMessage(channel=LOCAL, conversation=parent_key)
        )
        inbound = chat.model_copy(update={"text": text, "sender": None})
        number, access = self.ids.next("messages"), AccessDecision(mentioned=True)
        message = Message(number, parent_key, inbound, access, self.now, words=text)
        return message._replace(kind="internal", batch_id=number, author=child_key)

    def _carry_out(self, key: str, effect: effects.Effect) -> None:
        """Effects on the outbox, the slots and other sessions belong to this same commit."""
        match effect:
            case Post():
                self.outbox.post(effect)
            case effects.WantSlot(run, apart):
                claim = Claim(key, run.id, share_of(run.route.channel, run.sender_id), apart)
                (self.slots.want_again if run.attempts else self.slots.want)(claim)
            case effects.EndRun(run):
                self.slots.release(run.id, key, share_of(run.route.channel, run.sender_id))
                self.effects.append(effect)
            case DeleteDraft():
                self.outbox.delete_draft(effect)
            case effects.CancelReplies(route, run_id, reason):
                self.outbox.cancel_run(route, run_id, reason)
            case effects.ReportToParent(parent_key, text):
                self.apply_event(parent_key, TurnRequested(self._report(key, parent_key, text)))
            case effects.Tell(other_key, event):
                self.apply_event(other_key, event)
            case _:
                self.effects.append(effect)
