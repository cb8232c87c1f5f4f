import sqlite3
from contextlib import closing

from openclaw_store import Route, ToolCall, tool
from openclaw_store.reading.invariants import INVARIANTS, violations

BREAKAGES = [
    "DROP INDEX one_live_run; UPDATE runs SET status = 'running'",
    "UPDATE sessions SET state = 'idle'",
    "DELETE FROM transitions WHERE id = 2",
    "UPDATE messages SET due_at = NULL",
    "UPDATE messages SET run_id = 1 WHERE status = 'running'",
    "UPDATE messages SET status = 'answered' WHERE status = 'running'",
    "UPDATE messages SET status = 'dropped' WHERE id = 1",
    "UPDATE messages SET status = 'rejected' WHERE id = 1",
    "DELETE FROM transcript WHERE role = 'tool'",
    "UPDATE sessions SET taken_over_by = 'kim'",
    "UPDATE approvals SET expires_at = 0",
    "UPDATE schedules SET next_at = NULL",
    "UPDATE messages SET schedule_id = 1, scheduled_for = 1",
    "UPDATE outbox SET conversation = 'eve'",
    "UPDATE outbox SET status = 'pending', in_flight = 1",
    "UPDATE outbox SET status = 'failed'",
]


async def test_each_invariant_holds_in_mid_run_and_notices_its_own_breakage(start, database):
    harness = await start(
        {"tools": {"approval": {"require": ["pay"]}}}, tools=[tool(lambda: 0, name="pay")]
    )
    await harness.gateway.schedule("Tea!", Route("memory", "default", "ada"), cron="@daily")
    ada = harness.person("ada")
    harness.model.will(ToolCall("c1", "pay"))
    await ada.says("one")
    await ada.says("/status")
    harness.model.hold()
    await ada.says("running")
    await ada.says("queued")
    await harness.gateway.crash()

    with closing(sqlite3.connect(database)) as connection:
        assert violations(connection) == []
        for invariant, breakage in zip(INVARIANTS, BREAKAGES, strict=True):
            connection.executescript(f"BEGIN; {breakage}")
            assert invariant in [found.invariant for found in violations(connection)], breakage
            connection.rollback()
