"""What a model was sent in each of a run's calls, built again from the call's record."""

import json
import sqlite3
from typing import Any

from typing_extensions import TypedDict

from openclaw_store.agent.requests import rebuilt
from openclaw_store.reading.snapshot import select
from openclaw_store.store import rows, tables
from openclaw_store.values.transcript import Entry

_CALLS = """SELECT c.id, c.model, c.purpose, c.status, c.entries, c.quoted, r.session_key,
    (SELECT text FROM prompts WHERE hash = c.system_hash) AS system,
    (SELECT text FROM prompts WHERE hash = c.tools_hash) AS tools
FROM model_calls c JOIN runs r ON r.id = c.run_id WHERE c.run_id = ? AND c.entries IS NOT NULL
ORDER BY c.id"""

_COLUMNS = rows.column_list(tables.transcript)
_SUMMARY = f"SELECT {_COLUMNS} FROM transcript WHERE id = ?"
_SPAN = f"""SELECT {_COLUMNS} FROM transcript
WHERE session_key = ? AND id BETWEEN ? AND ? AND role <> 'summary' ORDER BY id"""


class SentMessage(TypedDict):
    role: str
    text: str
    tool_calls: list[dict[str, str]]
    images: list[str]
    """Names of files in the media folder."""


class SentRequest(TypedDict):
    call_id: int
    """Its row of `v_model_calls`."""
    model: str
    purpose: str
    status: str
    system: str
    tools: list[dict[str, Any]]
    messages: list[SentMessage]
    complete: bool
    """False once some of its entries have been pruned or erased."""


def requests_of_run(database: sqlite3.Connection, run_id: int) -> list[SentRequest]:
    """One for each call of the built-in agent, in order. Another agent's requests are its own."""
    return [_request(database, call) for call in select(database, _CALLS, run_id)]


def _request(database: sqlite3.Connection, call: dict[str, Any]) -> SentRequest:
    notes = json.loads(call["entries"])
    found = [
        *database.execute(_SUMMARY, (notes.get("summary"),)),
        *database.execute(_SPAN, (call["session_key"], notes.get("from"), notes.get("to"))),
    ]
    stored = [rows.ENTRIES.decode(row) for row in found]
    entries, images = rebuilt(notes, call["quoted"], stored)
    return SentRequest(
        call_id=call["id"],
        model=call["model"],
        purpose=call["purpose"],
        status=call["status"],
        system=call["system"] or "",
        tools=json.loads(call["tools"] or "[]"),
        messages=[_message(entry, images) for entry in entries],
        complete=len(stored) >= notes.get("n", 0),
    )


def _message(entry: Entry, images: set[str]) -> SentMessage:
    return SentMessage(
        role=entry.role,
        text=entry.model_text,
        tool_calls=[call._asdict() for call in entry.tool_calls],
        images=[m.file for m in entry.media if entry.role == "user" and m.file in images],
    )
