"""What the engine holds between commits. SQLite stays the truth; this mirrors a part of it."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from openclaw_store.channel import Traits
from openclaw_store.clock import Millis
from openclaw_store.config import Policies
from openclaw_store.engine.outbox import StoredOutbox
from openclaw_store.engine.people import People
from openclaw_store.engine.slots import Slots
from openclaw_store.ids import Ids
from openclaw_store.inbound.admission import Admitter
from openclaw_store.store.loading import load_sessions, load_spent
from openclaw_store.values.access import AccessDecision, Admission
from openclaw_store.values.inbound import InboundMessage, Route
from openclaw_store.values.session import WAITING, SenderDay, SenderSpending, Session

CACHE_BYTES = 10_000_000
_MAX_SPENDERS = 5000
_BYTES_PER_ENTRY = 700
_BYTES_PER_MESSAGE = 3500


class SessionCache:
    """Every session whose run is at work, and as many of the latest others as fit."""

    def __init__(self) -> None:
        self.working: dict[str, Session] = {}
        self._sessions: OrderedDict[str, _Sized] = OrderedDict()
        self._bytes = 0

    def get(self, key: str) -> Session | None:
        sized = self._sessions.get(key)
        return sized.session if sized else self.working.get(key)

    def put(self, session: Session, *, working: bool) -> None:
        sized = _sized(session, self.discard(session.key))
        self._sessions[session.key] = sized
        self._bytes += sized.total
        if working:
            self.working[session.key] = session
        while self._bytes > CACHE_BYTES:
            self._bytes -= self._sessions.popitem(last=False)[1].total

    def discard(self, key: str) -> "_Sized | None":
        self.working.pop(key, None)
        if old := self._sessions.pop(key, None):
            self._bytes -= old.total
        return old


class _Sized(NamedTuple):
    """A session and an estimate of its bytes."""

    session: Session
    context: int
    total: int


def _sized(session: Session, old: _Sized | None) -> _Sized:
    """A context that has only grown is not measured again."""
    size, entries = 0, session.context
    if (
        old
        and (known := old.session.context)
        and entries[len(known) - 1 : len(known)] == known[-1:]
        and entries[0] is known[0]
    ):
        size, entries = old.context, entries[len(known) :]
    for entry in entries:
        size += len(entry.content) + len(entry.prompt or "") + _BYTES_PER_ENTRY
    messages = sum([len(message.words) + _BYTES_PER_MESSAGE for message in session.messages])
    return _Sized(session, size, size + messages + 2 * _BYTES_PER_ENTRY)


@dataclass(slots=True)
class Memory:
    policies: Policies
    admitter: Admitter
    traits_of: Callable[[Route], Traits]
    ids: Ids
    people: People
    outbox: StoredOutbox
    slots: Slots
    counts: Counter[str]
    """How many sessions are in each state, and how many `messages` and `approvals` wait."""
    paused: bool
    """Changes are committed, but no deadline comes and no run or request starts."""
    sessions: SessionCache = field(default_factory=SessionCache)
    staff_wanted: dict[str, Millis] = field(default_factory=dict)
    """The sessions whose person waits for staff, and since when."""
    spending: dict[SenderDay, SenderSpending] = field(default_factory=dict)
    prompts: set[int] = field(default_factory=set)
    """The hashes of prompts that are known to be stored."""

    def holds(self, lookup: object, key: Any) -> bool:
        """Whether there is no need to load it."""
        if lookup is load_spent:
            return key in self.spending
        return lookup is load_sessions and self.sessions.get(key) is not None

    def count(self, before: Session | None, after: Session) -> None:
        """Keep the totals for health up with one session's change."""
        for session, sign in ((before, -1), (after, 1)):
            if session:
                self.counts[session.state] += sign
                self.counts["messages"] += sign * sum(m.status in WAITING for m in session.messages)
                self.counts["approvals"] += sign * len(session.approvals)
        if after.staff_wanted_since is None:
            self.staff_wanted.pop(after.key, None)
        else:
            self.staff_wanted[after.key] = after.staff_wanted_since

    def count_spending(
        self, read: Mapping[SenderDay, SenderSpending], added: Mapping[SenderDay, SenderSpending]
    ) -> None:
        """Keep the totals that a commit has `read`, so that a budget costs no query a turn."""
        if len(self.spending) > _MAX_SPENDERS:
            self.spending.clear()
        self.spending |= read
        for key in added.keys() & self.spending.keys():
            self.spending[key] = self.spending[key].plus(added[key])

    def admit(self, inbound: InboundMessage, people: People, now: Millis) -> Admission:
        exact = self.traits_of(inbound.route).case_sensitive_ids
        if people.is_blocked(inbound, case_sensitive=exact):
            located = self.locate(inbound, people)
            return located._replace(access=AccessDecision(), refusal="the sender is blocked")
        return self.admitter.admit(inbound, people.pairings.paired, case_sensitive=exact, now=now)

    def locate(self, inbound: InboundMessage, people: People) -> Admission:
        exact = self.traits_of(inbound.route).case_sensitive_ids
        return self.admitter.locate(inbound, people.pairings.paired, case_sensitive=exact)
