"""What a model was sent in a call, built again from the call's record."""

import json
import sqlite3

from openclaw_store.agent.requests import rebuilt
from openclaw_store.errors import NotFound
from openclaw_store.reading.rows import SentMessage, SentRequest
from openclaw_store.reading.snapshot import select
from openclaw_store.store import rows
from openclaw_store.values.transcript import Entry

_CALL = """SELECT c.model, purpose, c.status, entries, quoted, session_key,
    (SELECT text FROM prompts WHERE hash = system_hash) AS system,
    (SELECT text FROM prompts WHERE hash = tools_hash) AS tools
FROM model_calls c JOIN runs r ON r.id = run_id WHERE c.id = ?"""

_SUMMARY = f"{rows.ENTRIES.select} WHERE id = ?"
_SPAN = f"""{rows.ENTRIES.select}
WHERE session_key = ? AND id BETWEEN ? AND ? AND role <> 'summary' ORDER BY id"""


def sent_request(database: sqlite3.Connection, call_id: int) -> SentRequest:
    if not (calls := select(database, _CALL, call_id)):
        raise NotFound(f"There is no model call {call_id}. A message's trace lists its calls.")
    if (call := calls[0])["entries"] is None:
        raise NotFound(f"Call {call_id} was made by an agent of your own, which keeps its prompts.")
    notes = json.loads(call["entries"])
    found = [
        *database.execute(_SUMMARY, (notes.get("summary"),)),
        *database.execute(_SPAN, (call["session_key"], notes.get("from"), notes.get("to"))),
    ]
    stored = [rows.ENTRIES.decode(row) for row in found]
    entries, images, is_whole = rebuilt(notes, call["quoted"], stored)
    return SentRequest(
        call_id=call_id,
        model=call["model"],
        purpose=call["purpose"],
        status=call["status"],
        system=call["system"] or "",
        tools=json.loads(call["tools"] or "[]"),
        messages=[_message(entry, images) for entry in entries],
        complete=is_whole and call["system"] is not None,
    )


def _message(entry: Entry, images: set[str]) -> SentMessage:
    return SentMessage(
        role=entry.role,
        text=entry.model_text,
        tool_calls=[call._asdict() for call in entry.tool_calls],
        images=[m.file for m in entry.media if entry.role == "user" and m.file in images],
    )
