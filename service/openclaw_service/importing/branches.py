"""A transcript is a tree. This finds the branch that the conversation went on with."""

import json
import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

from openclaw_service.importing.files import text_in
from openclaw_service.importing.layouts import Transcript
from openclaw_service.importing.report import Report
from openclaw_store.values.inbound import well_formed

_SPOKEN = {"message", "compaction", "reset", "branch_summary", "custom_message"}
_BOOKKEEPING = {"thinking_level_change", "model_change", "custom", "label", "session_info"}
_KNOWN = {*_SPOKEN, *_BOOKKEEPING, "leaf", "session"}

_SCHEMA = """
CREATE TABLE nodes (position INTEGER PRIMARY KEY, id TEXT, parent INTEGER, number INTEGER, line);
CREATE INDEX nodes_by_id ON nodes (id);
"""
_SPOKEN_NODES = """
WITH RECURSIVE branch (position) AS (
    SELECT ? UNION ALL SELECT parent FROM nodes JOIN branch USING (position)
)
SELECT position, number, position IN branch, line FROM nodes WHERE line NOTNULL ORDER BY position
"""


class Node(NamedTuple):
    position: int
    """Rises through all transcripts."""
    number: int
    active: bool
    line: bytes | str


class TranscriptTree:
    """One transcript at a time, kept on disk because it may be of any length."""

    def __init__(self, scratch: sqlite3.Connection, report: Report) -> None:
        scratch.executescript(_SCHEMA)
        self._scratch = scratch
        self._report = report
        self._position = self._leaf = self._last_reset = 0
        self._latest_id = ""
        self.is_sequel = False
        """The transcript goes on from another, so its summaries cover more than it holds."""

    def nodes(self, transcript: Transcript) -> Iterator[Node]:
        self._scratch.execute("DELETE FROM nodes")
        self._leaf = self._last_reset = 0
        self._latest_id, self.is_sequel = "", False
        for number, line in transcript.lines:
            if event := self._read(line, f"{transcript.name}:{number}"):
                self._add(event, number, line)
        return map(Node._make, self._scratch.execute(_SPOKEN_NODES, [self._leaf]))

    def position_of(self, id: str) -> int | None:
        query = "SELECT max(position) FROM nodes WHERE id = ?"
        position: int | None = self._scratch.execute(query, [well_formed(id)]).fetchone()[0]
        return position if id else None

    def _read(self, line: bytes | str, where: str) -> dict[str, Any] | None:
        if not line.strip():
            return None
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            event = None
        if not isinstance(event, dict):
            self._report.skip("lines that are cut off or not JSON", where)
            return None
        event["type"] = kind = text_in(event, "type")
        if kind not in _KNOWN:
            self._report.skip("entries of an unknown type", f"{where} ({kind})")
        if kind == "session":
            self.is_sequel = bool(event.get("parentSession"))
            return None
        return event

    def _add(self, event: dict[str, Any], number: int, line: bytes | str) -> None:
        self._position += 1
        kind, id = event["type"], text_in(event, "id")
        # A `leaf` entry moves the conversation to another place in the tree.
        parent = self._parent(event, "targetId" if kind == "leaf" else "parentId")
        self._scratch.execute(
            "INSERT INTO nodes VALUES (?, ?, ?, ?, ?)",
            (self._position, well_formed(id), parent, number, line if kind in _SPOKEN else None),
        )
        on_the_side = event.get("appendMode") == "side" or kind not in _KNOWN
        self._latest_id = text_in(event, "appendParentId") or id
        if kind == "leaf" or not on_the_side:
            self._leaf = self._position
            if kind == "reset":
                self._last_reset = self._position

    def _parent(self, event: dict[str, Any], link: str) -> int:
        """An entry follows the leaf unless it names another that is here, since the last reset."""
        id = text_in(event, link)
        if link not in event or (link == "parentId" and id and id == self._latest_id):
            return self._leaf
        named = self.position_of(id) if id else 0
        return self._leaf if named is None or named < self._last_reset else named
