"""The schedules that were asked for, and when each is due by the witness's own arithmetic."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from openclaw_store.clock import SECOND
from tests.simulation.witness import tags_in

MISSED = "no due time is passed over without a record"
TWICE = "no due time fires twice"


@dataclass
class Plan:
    """Due once, `at` a time or `after` it was added; or else at each `period`."""

    at: int | None = None
    after: int | None = None
    period: int | None = None
    by_clock: bool = False
    """A cron line's periods count from the epoch, and an interval's from when it was added."""
    id: int | None = None
    """Known once the gateway has confirmed it."""
    last_message: int | None = None
    """The gateway's newest when it confirmed a cancellation."""

    def first_due(self, added_at):
        return self.due_after(added_at, added_at) or self.at or added_at + self.after

    def due_after(self, instant, added_at):
        if self.period is None:
            return None
        start = 0 if self.by_clock else added_at
        return start + ((instant - start) // self.period + 1) * self.period


class Firing(NamedTuple):
    id: int
    scheduled_for: int
    received_at: int
    status: str
    reason: str | None
    run_id: int | None


class Timetable:
    def __init__(self, world):
        self.plans = {}
        """By the tag that the schedule's text begins with."""
        self._world = world

    def confirmed(self, tag, number):
        first = self.plans[tag].id = self.plans[tag].id or number
        self._world.witness.require(first == number, "one request adds one schedule", tag)

    def cancelled(self, number):
        [text] = self._world.sql("SELECT text FROM schedules WHERE id = ?", number)
        plan = self.plans[tags_in(text)[0]]
        if plan.last_message is None:
            [plan.last_message] = self._world.sql("SELECT ifnull(max(id), 0) FROM messages")

    def check(self):
        world, stored = self._world, defaultdict(list)
        require = world.witness.require
        for text, *row in world.sql("SELECT text, id, created_at, status FROM schedules"):
            stored[tags_in(text)[0]].append(row)
        for tag, plan in self.plans.items():
            require(len(stored[tag]) <= 1, "one request adds one schedule", tag, stored[tag])
            require(stored[tag] or not plan.id, "a confirmed schedule is on disk", tag)
            for number, added_at, status in stored[tag]:
                columns = ", ".join(Firing._fields)
                query = f"SELECT {columns} FROM messages WHERE schedule_id = ? ORDER BY id"
                firings = [Firing(*row) for row in world.sql(query, number)]
                world.counts["firings"] += len(firings)
                require(firings or status == "cancelled", MISSED, tag, status)
                require(plan.period is None or status == "cancelled", MISSED, tag, status)
                self._each_due_time_has_one_firing(tag, added_at, firings)
                self._the_world_saw_those_firings(tag, firings)

    def _each_due_time_has_one_firing(self, tag, added_at, firings):
        """A late firing stands for all the times up to it. Only failures excuse a longer gap."""
        world, plan = self._world, self.plans[tag]
        require = world.witness.require
        earliest = latest = plan.first_due(added_at)
        failures, previous = 0, None
        for firing in firings:
            due = firing.scheduled_for
            require(earliest is not None and due >= earliest, TWICE, tag, firing)
            require(latest is None or due <= latest, MISSED, tag, latest, firing)
            is_due = plan.due_after(due - 1, added_at) in (None, due)
            require(is_due, "a schedule does not drift", tag, firing)
            require(firing.received_at >= due, "nothing fires early", tag, firing)
            is_over = plan.last_message is not None and firing.id > plan.last_message
            require(not is_over, "a cancelled schedule does not fire", tag, firing)
            if "last firing" not in (firing.reason or ""):
                failures = failures + 1 if previous and self._may_have_failed(previous) else 0
                previous = firing
            covered = firing.received_at
            earliest = plan.due_after(covered, added_at)
            latest = plan.due_after(covered + (failures and SECOND << failures), added_at)

    def _may_have_failed(self, firing):
        """The operator's retry may since have mended it."""
        world = self._world
        query = "SELECT id, status FROM outbox WHERE message_id = ? OR run_id = ?"
        replies = world.sql(query, firing.id, firing.run_id)
        return (
            firing.status in ("failed", "rejected")
            or firing.id in world.witness.retried_messages
            or any(s == "failed" or n in world.witness.retried_replies for n, s in replies)
        )

    def _the_world_saw_those_firings(self, tag, firings):
        world, witness = self._world, self._world.witness
        answered = [firing for firing in firings if firing.status in ("answered", "silent")]
        for firing in answered:
            is_seen = firing.run_id is None or tag in witness.seen[firing.run_id]
            witness.require(is_seen, MISSED, tag, firing)
        texts = [firing for firing in answered if firing.run_id is None]
        shown = Counter(
            bubble.key
            for platform in world.platforms.values()
            for bubble in platform.bubbles
            if bubble.text.split()[:1] == [tag]
        )
        witness.require(len(shown) <= len(texts), TWICE, tag, shown)
        for firing in texts:
            replies = world.sql("SELECT id FROM outbox WHERE message_id = ?", firing.id)
            witness.require(replies, MISSED, tag, firing)
        # A run that was cut short may be begun again.
        ended = world.sql("SELECT id FROM runs WHERE status = 'completed'")
        runs = witness.runs_for[tag].intersection(ended)
        witness.require(len(runs) <= len(answered) - len(texts), TWICE, tag, runs)
