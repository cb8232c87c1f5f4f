"""The lanes of one channel account: which are in memory, and which may make a request now."""

import math
from bisect import insort
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import NamedTuple, Self

from openclaw_store.channel import CheckOutcome, RetryLater, SendOutcome, Unknown
from openclaw_store.clock import SECOND, Millis, backoff
from openclaw_store.engine.lanes import is_due
from openclaw_store.store.outbox import LANES_PER_PAGE, ROWS_PER_LANE
from openclaw_store.values.delivery import Delivery

MAX_REQUESTS = 128
MAX_WAITING_LANES = 2 * LANES_PER_PAGE
"""In memory: so many that wait for a send slot, and as many again that wait for a time."""
OUTAGE_AFTER_CHATS = 3
"""So many chats must fail, with no answer to any other, for the trouble to be the account's."""
LONGEST_PROBE_INTERVAL = 5 * SECOND


class Lane(NamedTuple):
    """The first of a conversation's unfinished rows, in order. Only the very first is tried."""

    rows: tuple[Delivery, ...] = ()
    more_on_disk: bool = False


@dataclass(slots=True)
class SendQueue:
    """The disk has every pending row. Lanes that do not fit here are found again by a scan."""

    lanes: dict[str, Lane] = field(default_factory=dict)
    """By conversation. A lane that makes a request goes to the back."""
    scan_from: str | None = None
    """The conversation at which the scan in progress goes on."""
    scan_at: Millis | None = None
    """When the first is due of the lanes that were left on disk since the last scan began."""
    oldest_on_disk: Millis | None = None
    failing: frozenset[str] = frozenset()
    probes: int = 0
    outage_at: Millis = 0
    paused_until: Millis | None = None
    as_of: Millis = 0

    def copy(self, now: Millis) -> Self:
        return replace(self, lanes=dict(self.lanes), as_of=now)

    # The window of rows

    @property
    def has_lanes_on_disk(self) -> bool:
        return self.scan_from is not None or self.scan_at is not None

    def lane(self, conversation: str) -> Lane:
        return self.lanes.get(conversation) or Lane((), self.has_lanes_on_disk)

    def set_rows(self, conversation: str, rows: Iterable[Delivery], more_on_disk: bool) -> None:
        self.lanes[conversation] = lane = Lane(tuple(rows), more_on_disk)
        if not (lane.rows or more_on_disk):
            del self.lanes[conversation]

    def insert(self, row: Delivery) -> None:
        """Put a pending row in its place by age, though never ahead of one in flight."""
        kept, more = self.lane(row.route.conversation)
        rows = [*kept]
        insort(rows, row, lo=int(bool(rows and rows[0].in_flight)), key=attrgetter("id"))
        if len(rows) > ROWS_PER_LANE or (more and rows[-1] is row):
            rows, more = rows[:-1], True
        self.set_rows(row.route.conversation, rows, more)

    def update(self, row: Delivery) -> None:
        """Take in a new version of a row. One in flight holds its place, even when cancelled."""
        if lane := self.lanes.get(row.route.conversation):
            unfinished = row.status == "pending" or row.in_flight
            kept = (old for old in lane.rows if unfinished or old.id != row.id)
            rows = (row if old.id == row.id else old for old in kept)
            self.set_rows(row.route.conversation, rows, lane.more_on_disk)

    def trim(self, now: Millis) -> None:
        """Leave on disk the lanes that are due last, and those that have failed most."""
        if len(self.lanes) <= MAX_WAITING_LANES:
            return
        sleeping = sorted(self.sleeping(now), key=attrgetter("due_at"))[MAX_WAITING_LANES:]
        ready = sorted(self._ready(now), key=attrgetter("failures"))
        unread = self.unread()
        ready_room = max(0, MAX_WAITING_LANES - sum(not row.failures for row in ready))
        for conversation in unread[ready_room:]:
            del self.lanes[conversation]
            self.note_on_disk(now, now)
        for row in sleeping + ready[MAX_WAITING_LANES - len(unread[:ready_room]) :]:
            del self.lanes[row.route.conversation]
            self.note_on_disk(row.due_at, row.created_at)

    def unread(self) -> list[str]:
        """The conversations whose next rows must be read."""
        return [conversation for conversation, lane in self.lanes.items() if not lane.rows]

    def next_page_at(self, now: Millis) -> Millis | None:
        """When to read more of the lanes on disk. None if there are none, or there is no room."""
        if not self.has_lanes_on_disk or len(self._ready(now)) > LANES_PER_PAGE:
            return None
        return self.scan_at if self.scan_from is None else now

    def room_before(self) -> float:
        """A lane that is due no sooner than this would be trimmed, and so is not worth reading."""
        due = [row.due_at for row in self.sleeping(self.as_of)]
        return max(due) if len(due) >= MAX_WAITING_LANES else math.inf

    def note_on_disk(self, due_at: Millis, created_at: Millis) -> None:
        self.scan_at = due_at if self.scan_at is None else min(self.scan_at, due_at)
        self.oldest_on_disk = min(self.oldest_on_disk or created_at, created_at)

    # Requests

    def heads(self) -> list[Delivery]:
        return [lane.rows[0] for lane in self.lanes.values() if lane.rows]

    def sleeping(self, now: Millis) -> list[Delivery]:
        return [row for row in self.heads() if not (row.in_flight or is_due(row, now))]

    def take_turns(self, now: Millis) -> Sequence[Delivery]:
        """The rows that get a send slot. In an outage that is one, as a probe, and then a pause."""
        if self.paused_until is not None or not (ready := self._ready(now)):
            return ()
        if len(self.failing) >= OUTAGE_AFTER_CHATS:
            # The chat that has failed least is the likeliest to show that the platform is back.
            ready = [min(ready, key=attrgetter("failures", "in_doubt"))]
            self.probes += 1
            self.paused_until = now + backoff(self.probes, longest=LONGEST_PROBE_INTERVAL)
        chosen = ready[: MAX_REQUESTS - sum(row.in_flight for row in self.heads())]
        for row in chosen:
            self.lanes[row.route.conversation] = self.lanes.pop(row.route.conversation)
        return chosen

    def learn(self, tried: Delivery, outcome: SendOutcome | CheckOutcome, now: Millis) -> None:
        """Judge by an outcome whether the account has an outage."""
        match outcome:
            case RetryLater(after_ms=int(pause), account_wide=True):
                self.paused_until = max(self.paused_until or 0, now + pause)
            case RetryLater(after_ms=None) | Unknown():
                if len(self.failing) < OUTAGE_AFTER_CHATS:
                    self.failing |= {tried.route.conversation}
                if tried.in_doubt or len(self.failing) >= OUTAGE_AFTER_CHATS:
                    self.outage_at = now
            case _ if self.failing and not tried.in_doubt:  # A look-up can work while sends fail.
                self.paused_until = None if self.probes else self.paused_until
                self.failing, self.probes = frozenset(), 0

    def _ready(self, now: Millis) -> list[Delivery]:
        return [row for row in self.heads() if not row.in_flight and is_due(row, now)]
