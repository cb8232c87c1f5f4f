"""Whether the gateway is doing its job, judged by whether people are being answered."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from openclaw_store.clock import MINUTE, Millis, day_of
from openclaw_store.config.policy import NO_OVERRIDES
from openclaw_store.engine.engine import Commit, Engine, EngineStatus
from openclaw_store.machine.effects import EndRun
from openclaw_store.runtime.supervisor import ChannelHealth
from openclaw_store.values.session import Run, agent_in

STUCK_AFTER = 5 * MINUTE
FAILURES_IN_A_ROW = 3
"""Fewer may be one chat's own trouble, unless their kind is one that strikes every chat."""

_STRIKES_EVERYONE = ("auth", "billing", "overloaded", "model_not_found", "budget")
_BUSY = ("debouncing", "running", "draining")


@dataclass(frozen=True, slots=True)
class Health:
    problems: tuple[str, ...]
    """One line each; none when all is well. Only what follows a colon can be private."""
    can_store: bool
    channels: tuple[ChannelHealth, ...]
    sessions: dict[str, int]
    """How many are in each state but `idle`."""
    waiting_messages: int
    """Debouncing, queued, or waiting for a slot."""
    slow_runs: int
    pending_replies: int
    oldest_pending_ms: Millis
    blocked_wal_bytes: int
    failed_runs: int = 0
    """Since each agent's last answer."""
    failing_schedules: int = 0
    pending_approvals: int = 0
    waiting_for_staff: int = 0


class _Failing(NamedTuple):
    runs: int
    kind: str
    last: Run


class HealthMonitor:
    """Follows how each agent's runs end, and adds that to what the engine says of itself."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._failing: dict[str, _Failing] = {}

    def notice(self, commit: Commit) -> None:
        for effect in commit.effects:
            if isinstance(effect, EndRun) and (effect.failure or self._failing):
                run, agent_id = effect.run, agent_in(effect.run.session_key)
                if effect.failure:
                    before = self._failing[agent_id].runs if agent_id in self._failing else 0
                    self._failing[agent_id] = _Failing(before + 1, effect.failure, run)
                elif run.status == "completed" and (run.replied or run.usage.tokens):
                    self._failing.pop(agent_id, None)

    def examine(
        self, channels: Sequence[ChannelHealth], blocked_wal_bytes: int, failing_schedules: int
    ) -> Health:
        status, now = self._engine.status(), self._engine.clock.now()
        counts, oldest = status.counts, now - (status.outbox.oldest_at or now)
        slow = sum(1 for session in status.working if session.run and session.run.slow_since)
        degraded = (c for c in channels if c.state == "degraded")
        found = {
            f"The database cannot be written: {status.fault}": status.fault,
            f"Part of the database cannot be read: {status.damage}": status.damage,
            **{f"{c.channel} ({c.account}) is degraded: {c.cause}": True for c in degraded},
            **dict.fromkeys(self._unanswered(status, now), True),
            f"A reply has waited {oldest // MINUTE} minutes to be sent.": oldest > STUCK_AFTER,
            f"Slow runs, with no progress for two minutes: {slow}.": slow,
            f"Schedules that keep failing: {failing_schedules}.": failing_schedules,
            "A long read is blocking checkpoints, so the write-ahead log grows.": blocked_wal_bytes,
        }
        without_slot = counts.get("running", 0) - len(status.working)
        return Health(
            problems=tuple(problem for problem, holds in found.items() if holds),
            can_store=status.fault is None,
            channels=tuple(channels),
            sessions={state: counts[state] for state in _BUSY if state in counts},
            waiting_messages=counts.get("messages", 0) + without_slot,
            slow_runs=slow,
            pending_replies=status.outbox.pending,
            oldest_pending_ms=oldest,
            blocked_wal_bytes=blocked_wal_bytes,
            failed_runs=sum(failing.runs for failing in self._failing.values()),
            failing_schedules=failing_schedules,
            pending_approvals=counts.get("approvals", 0),
            waiting_for_staff=len(status.staff_wanted),
        )

    def _unanswered(self, status: EngineStatus, now: Millis) -> Iterator[str]:
        for agent_id, (runs, kind, last) in self._failing.items():
            renewed = kind == "budget" and day_of(last.ended_at or now) != day_of(now)
            if not renewed and (runs >= FAILURES_IN_A_ROW or kind in _STRIKES_EVERYONE):
                yield f"People are not being answered: {agent_id} fails ({kind}); {last.error}"
        runs_at_work = (session.run for session in status.working if session.run)
        waited = min(((r.started_at or 0) - r.created_at for r in runs_at_work), default=0)
        if waited > STUCK_AFTER:
            yield f"Runs wait {waited // MINUTE} minutes for a slot. Raise maxConcurrent."
        overdue = [
            key
            for key, since in status.staff_wanted.items()
            if now - since > self._engine.policies.run(agent_in(key), NO_OVERRIDES).staff_overdue_ms
        ]
        if overdue:
            yield f"People have waited long for staff: {len(overdue)}, such as in {overdue[0]}."
