"""Whether the gateway is doing its job, judged by real delivery."""

from collections.abc import Sequence
from dataclasses import dataclass

from openclaw_store.clock import MINUTE, Millis
from openclaw_store.engine.engine import Engine
from openclaw_store.runtime.supervisor import ChannelHealth

STUCK_AFTER = 5 * MINUTE
BUSY = ("debouncing", "running", "draining")


@dataclass(frozen=True, slots=True)
class Health:
    problems: tuple[str, ...]
    """One line each; none when all is well. Only what follows a colon can be private."""
    can_store: bool
    channels: tuple[ChannelHealth, ...]
    sessions: dict[str, int]
    """How many are in each state but `idle`."""
    waiting_messages: int
    slow_runs: int
    pending_replies: int
    oldest_pending_ms: Millis
    blocked_wal_bytes: int


def examine(engine: Engine, channels: Sequence[ChannelHealth], blocked_wal_bytes: int) -> Health:
    status, now = engine.status(), engine.clock.now()
    fault, counts = status.fault, status.counts
    oldest = now - (status.outbox.oldest_at or now)
    slow = sum(1 for session in status.working if session.run and session.run.slow_since)

    degraded = (c for c in channels if c.state == "degraded")
    problems = [f"{c.channel} ({c.account}) is degraded: {c.cause}" for c in degraded]
    if fault:
        problems.insert(0, f"The database cannot be written: {fault}")
    if status.damage:
        problems.append(f"Part of the database cannot be read: {status.damage}")
    if oldest > STUCK_AFTER:
        problems.append(f"A reply has waited {oldest // MINUTE} minutes to be sent.")
    if slow:
        problems.append(f"Slow runs, with no progress for two minutes: {slow}.")
    if blocked_wal_bytes:
        problems.append("A long read is blocking checkpoints, so the write-ahead log grows.")
    return Health(
        problems=tuple(problems),
        can_store=fault is None,
        channels=tuple(channels),
        sessions={state: counts[state] for state in BUSY if state in counts},
        waiting_messages=counts.get("messages", 0) + counts.get("running", 0) - len(status.working),
        slow_runs=slow,
        pending_replies=status.outbox.pending,
        oldest_pending_ms=oldest,
        blocked_wal_bytes=blocked_wal_bytes,
    )
