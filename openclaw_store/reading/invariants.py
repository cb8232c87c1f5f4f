"""The promise as SQL. Each query finds the rows that break one part of it.

They hold after every commit, so they may be checked while a gateway runs, or after it was killed.
"""

import sqlite3
from typing import NamedTuple

EXAMPLES = 5


class Invariant(NamedTuple):
    promise: str
    rows: str
    """What the query's one column names."""
    query: str


class Violation(NamedTuple):
    invariant: Invariant
    examples: list[int | str]

    def __str__(self) -> str:
        promise, rows, _ = self.invariant
        return f'"{promise}" is broken by {rows} {", ".join(map(str, self.examples))}'


INVARIANTS = (
    Invariant(
        "A session has at most one live run",
        "session",
        "SELECT session_key FROM runs WHERE status = 'running' GROUP BY 1 HAVING count(*) > 1",
    ),
    Invariant(
        "A session's state follows from its run and its messages",
        "session",
        """SELECT key FROM sessions WHERE state <> CASE
            WHEN key IN (SELECT session_key FROM runs WHERE status = 'running') THEN 'running'
            WHEN key IN (SELECT session_key FROM messages WHERE status = 'queued') THEN 'draining'
            WHEN key IN (SELECT session_key FROM messages WHERE status = 'debouncing')
                THEN 'debouncing'
            ELSE 'idle' END""",
    ),
    Invariant(
        "Each change of state is logged, and starts where the one before ended",
        "transition",
        """SELECT id FROM (
            SELECT id, to_state, state,
                lead(from_state) OVER (PARTITION BY session_key ORDER BY id) AS next_from
            FROM transitions JOIN sessions ON key = session_key
        ) WHERE to_state <> coalesce(next_from, state)""",
    ),
    Invariant(
        "A waiting message has a deadline, and a session that will wake for it",
        "message",
        """SELECT id FROM messages m LEFT JOIN sessions s ON key = session_key
        WHERE status IN ('debouncing', 'queued') AND (m.due_at IS NULL
            OR s.due_at IS NULL AND (status = 'debouncing'
                OR s.state IS NOT 'running' AND s.taken_over_by IS NULL))""",
    ),
    Invariant(
        "A running message belongs to its session's live run",
        "message",
        """SELECT id FROM messages m WHERE status = 'running' AND NOT EXISTS (
            SELECT 1 FROM runs r
            WHERE r.id = m.run_id AND r.session_key = m.session_key AND r.status = 'running')""",
    ),
    Invariant(
        "A live run has a message to answer",
        "run",
        """SELECT id FROM runs WHERE status = 'running' AND id NOT IN (
            SELECT run_id FROM messages WHERE status = 'running' AND run_id IS NOT NULL)""",
    ),
    Invariant(
        "A message that got no answer has a reason",
        "message",
        """SELECT id FROM messages WHERE coalesce(reason, '') = '' AND status IN
            ('silent', 'summarized', 'dropped', 'superseded', 'cancelled', 'rejected', 'failed')""",
    ),
    Invariant(
        "A rejected message keeps no text",
        "message",
        "SELECT id FROM messages WHERE status = 'rejected' AND text IS NOT NULL",
    ),
    Invariant(
        "Each tool call of an ended run has one result",
        "run",
        """SELECT run_id FROM transcript t JOIN runs r ON r.id = t.run_id
        WHERE r.status <> 'running' AND (tool_calls IS NOT NULL OR role = 'tool')
        GROUP BY run_id HAVING total(json_array_length(tool_calls)) <> total(role = 'tool')""",
    ),
    Invariant(
        "No run is live while staff have taken over",
        "session",
        "SELECT key FROM sessions WHERE taken_over_by IS NOT NULL AND state = 'running'",
    ),
    Invariant(
        "A pending approval has a session that will wake for it",
        "approval",
        """SELECT id FROM approvals JOIN sessions ON key = session_key
        WHERE status = 'pending' AND coalesce(due_at > expires_at, 1)""",
    ),
    Invariant(
        "An active schedule has a next time",
        "schedule",
        "SELECT id FROM schedules WHERE (status = 'active') <> (next_at IS NOT NULL)",
    ),
    Invariant(
        "No due time fires twice",
        "schedule",
        """SELECT schedule_id FROM messages WHERE schedule_id IS NOT NULL
        GROUP BY schedule_id, scheduled_for HAVING count(*) > 1""",
    ),
    Invariant(
        "A reply goes to the chat that its message came from",
        "reply",
        """SELECT o.id FROM outbox o
            LEFT JOIN runs r ON r.id = o.run_id LEFT JOIN messages m ON m.id = o.message_id
        WHERE (o.channel, o.account, o.conversation) <> (r.channel, r.account, r.conversation)
            OR o.kind <> 'staff'
            AND (o.channel, o.account, o.conversation) <> (m.channel, m.account, m.conversation)""",
    ),
    Invariant(
        "A chat's replies go out one at a time",
        "reply",
        """SELECT max(id) FROM outbox WHERE in_flight AND status = 'pending'
        GROUP BY channel, account, conversation HAVING count(*) > 1""",
    ),
    Invariant(
        "A reply that was given up has a reason, and one that was sent has a time",
        "reply",
        """SELECT id FROM outbox WHERE status = 'sent' AND sent_at IS NULL
            OR status IN ('failed', 'cancelled') AND error IS NULL""",
    ),
)


def violations(database: sqlite3.Connection) -> list[Violation]:
    """Pass a `snapshot`, so that all are checked against one moment."""
    found = []
    for invariant in INVARIANTS:
        if rows := database.execute(f"{invariant.query} LIMIT {EXAMPLES}").fetchall():
            found.append(Violation(invariant, [name for (name,) in rows]))
    return found
