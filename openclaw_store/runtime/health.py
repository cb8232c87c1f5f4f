"""Whether the gateway is doing its job, judged by real delivery."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from openclaw_store.clock import MINUTE, Millis
from openclaw_store.engine.engine import Engine
from openclaw_store.runtime.supervisor import ChannelHealth

STUCK_AFTER = 5 * MINUTE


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
    busy, lanes = engine.memory.sessions.busy.values(), engine.memory.lanes.values()
    now, fault = engine.clock.now(), engine.writer.fault
    oldest = max((now - lane[0].created_at for lane in lanes), default=0)
    slow = sum(1 for session in busy if session.run and session.run.slow_since)

    degraded = (c for c in channels if c.state == "degraded")
    problems = [f"{c.channel} ({c.account}) is degraded: {c.cause}" for c in degraded]
    if fault:
        problems.insert(0, f"The database cannot be written: {fault}")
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
        sessions=dict(Counter(session.state for session in busy)),
        waiting_messages=sum(m.due_at is not None for session in busy for m in session.messages),
        slow_runs=slow,
        pending_replies=sum(map(len, lanes)),
        oldest_pending_ms=oldest,
        blocked_wal_bytes=blocked_wal_bytes,
    )
