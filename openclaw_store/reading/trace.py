"""One message's story, pieced together from its row, its run and its replies."""

import sqlite3
from collections.abc import Iterator
from typing import Any

from openclaw_store.errors import NotFound
from openclaw_store.reading.calls import (
    EXCERPT_CHARACTERS,
    approval_steps,
    call_steps,
    duration,
    noted,
)
from openclaw_store.reading.rows import Row, Trace, TraceStep
from openclaw_store.reading.snapshot import select
from openclaw_store.text import cut

_WAITING = """SELECT mode, batch_id, max(received_at - scheduled_for, 0) AS late_ms,
    strftime('%Y-%m-%dT%H:%M:%fZ', queued_at / 1000.0, 'unixepoch') AS queued_at,
    (SELECT due_at FROM v_queue WHERE id = m.id) AS due_at
FROM messages m WHERE id = ?"""

# A summary waits in the place of the first message that it stands for, and is made after it.
_SUMMARY_RUN = """SELECT s.run_id FROM messages m JOIN messages s
    USING (session_key, channel, account, conversation)
WHERE m.id = ? AND s.kind = 'overflow' AND s.thread IS m.thread AND s.batch_id <= m.batch_id
ORDER BY s.id DESC LIMIT 1"""

# An approval's outcome is a turn of its own, whose author names it.
_APPROVALS = """SELECT * FROM v_approvals
WHERE run_id = ? OR id = CAST(substr(?, length('approval ') + 1) AS INTEGER) ORDER BY id"""

_MEANING = {
    "debouncing": "Waiting for the sender to finish typing",
    "queued": "Waiting for its turn",
    "running": "Being answered",
    "history": "Kept as context for the chat's next run",
    "answered": "Answered",
    "silent": "The agent chose not to reply",
    "command": "Carried out as a command",
    "context": "Given to a later run as context",
    "summarized": "Reduced to a line of a summary",
}


def trace(database: sqlite3.Connection, message_id: int) -> Trace:
    if not (found := select(database, "SELECT * FROM v_messages WHERE id = ?", message_id)):
        raise NotFound(f"There is no message {message_id}. `openclaw-store messages` lists them.")
    message: Row = found[0]
    run = _run_of(database, message)
    run_id = run["id"] if run else None
    replies: list[Row] = select(
        database,
        "SELECT * FROM v_outbox WHERE message_id = ? OR run_id = ? ORDER BY id",
        *(message_id, run_id),
    )
    calls = select(database, "SELECT * FROM v_model_calls WHERE run_id = ? ORDER BY id", run_id)
    author = message["author"] or ""
    approvals = select(
        database, _APPROVALS, run_id, author if author.startswith("approval ") else ""
    )
    steps = [*_arrival(message, select(database, _WAITING, message_id)[0])]
    if run:
        work = [*call_steps(database, run["id"], calls)]
        work += (step for approval in approvals for step in approval_steps(approval))
        steps += _run_steps(run, work, message)
    for reply in replies:
        steps += _reply_steps(reply)
    # A run that took a message in passing has a past that is no part of this story.
    steps = [step for step in steps if not step["at"] or step["at"] >= message["received_at"]]
    steps.sort(key=lambda step: (step["at"] is None, step["at"]))
    return Trace(
        message=message,
        sender=sender_of(message),
        erased=_is_erased(message),
        run=run,
        model_calls=calls,
        tool_calls=select(database, "SELECT * FROM v_tool_calls WHERE run_id = ?", run_id),
        approvals=approvals,
        replies=replies,
        steps=steps,
        verdict=_verdict(message, replies),
    )


def sender_of(message: Row) -> str:
    if _is_erased(message):
        return "an erased person"
    return message["sender_name"] or message["sender_id"] or message["author"] or "the owner"


def _is_erased(message: Row) -> bool:
    return message["text"] is None and message["reason"] == "erased"


def _run_of(database: sqlite3.Connection, message: Row) -> Row | None:
    run_id = message["run_id"]
    if message["status"] == "summarized":
        run_id = next(
            (row["run_id"] for row in select(database, _SUMMARY_RUN, message["id"])), None
        )
    return next(iter(select(database, "SELECT * FROM v_runs WHERE id = ?", run_id)), None)


def _arrival(message: Row, waiting: dict[str, Any]) -> Iterator[TraceStep]:
    at = message["received_at"]
    chat = f"{message['channel']} chat {message['conversation']}".rstrip()
    if due := message["scheduled_for"]:
        late = duration(waiting["late_ms"])
        detail = f"schedule {message['schedule_id']}, due at {due}, {late} late, for {chat}"
        yield TraceStep(at=at, step="fired", detail=detail)
    else:
        yield TraceStep(at=at, step="received", detail=f"from {sender_of(message)} in {chat}")
    if waiting["batch_id"] != message["id"]:
        yield TraceStep(at=at, step="debounced", detail=f"joined message {waiting['batch_id']}")
    if waiting["queued_at"]:
        detail = f"the session was busy; queue mode {waiting['mode']}"
        yield TraceStep(at=waiting["queued_at"], step="queued", detail=detail)
    if waiting["due_at"]:
        yield TraceStep(at=None, step="waiting", detail=f"not before {waiting['due_at']}")


def _run_steps(run: Row, work: list[TraceStep], message: Row) -> Iterator[TraceStep]:
    name = f"run {run['id']}"
    roles = {"context": "took it as context", "summarized": "took its summary"}
    if run["created_at"] < message["received_at"]:
        detail = f"into {name}, already going"
        yield TraceStep(at=message["received_at"], step="steered", detail=detail)
    else:
        role = roles.get(message["status"], "took it")
        yield TraceStep(at=run["created_at"], step="run created", detail=f"{name} {role}")
    if run["started_at"]:
        again = f", in {run['attempts']} attempts" if run["attempts"] > 1 else ""
        detail = f"{run['model'] or 'the agent'} worked on it{again}"
        yield TraceStep(at=run["started_at"], step="run started", detail=detail)
    elif run["status"] == "running":
        detail = "for a slot; see agents.defaults.maxConcurrent"
        yield TraceStep(at=None, step="waiting", detail=detail)
    yield from work
    if run["ended_at"]:
        step = f"run {run['status'].replace('_', ' ')}"
        yield TraceStep(at=run["ended_at"], step=step, detail=run["error"] or name)


def _reply_steps(reply: Row) -> Iterator[TraceStep]:
    name = f"reply {reply['id']}"
    detail = f"{name} ({reply['kind']}): {cut(reply['text'], EXCERPT_CHARACTERS) or 'a file'}"
    yield TraceStep(at=reply["created_at"], step="reply stored", detail=detail)
    notes = {
        f"attempts: {reply['attempts']}": reply["attempts"] > 1,
        "it may have arrived twice": reply["maybe_duplicate"],
        f"{reply['error']}": reply["error"],
        f"next try at {reply['due_at']}": reply["due_at"] and reply["error"],
    }
    yield TraceStep(at=reply["sent_at"], step=f"reply {reply['status']}", detail=noted(name, notes))


def _verdict(message: Row, replies: list[Row]) -> str:
    status, reason = message["status"], message["reason"]
    verdict = _MEANING.get(status, status.capitalize())
    if _is_erased(message):
        return f"{verdict}, and erased since"
    verdict += f": {reason}" if reason else ""
    if status not in ("answered", "command") or not replies:
        return verdict
    troubles = {"failed": "could not be sent", "pending": "is not sent yet"}
    for trouble, words in troubles.items():
        for reply in replies:
            if reply["status"] == trouble:
                error = f": {reply['error']}" if reply["error"] else ""
                return f"{verdict}, but reply {reply['id']} {words}{error}"
    sent = any(reply["status"] == "sent" for reply in replies)
    return f"{verdict}, {'and the reply was sent' if sent else 'but the reply was cancelled'}"
