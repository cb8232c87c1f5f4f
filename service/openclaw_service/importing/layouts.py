"""An agent's sessions and transcripts, from its database and from the older JSON files."""

import re
import sqlite3
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from openclaw_service.importing.files import (
    copy_of,
    dig,
    parsed,
    read_json,
    rows_of,
    table_in,
    text_in,
    zstd,
)
from openclaw_service.importing.report import Report
from openclaw_store.config import normalize_agent_id
from openclaw_store.errors import InvalidRequest

_TRANSCRIPT_FILE = re.compile(
    r"(?P<name>(?:\d{4}-[\dTZ-]+_)?(?P<id>[^.]+?)(?:-topic-[\d.]*\d)?(?P<copy>\..+)?\.jsonl)"
    r"(?:\.(?P<archive>reset|deleted)\.[\dTZ.a-f-]+)?(?:\.zst)?"
)
_DELETED = "transcripts that were deleted in OpenClaw"

Line = tuple[int, bytes | str]
"""An event's number in its file or table, and its JSON."""


@dataclass(slots=True)
class OldSession:
    agent_id: str
    key: str | None
    """None for a transcript that no session claims."""
    entry: dict[str, Any] = field(default_factory=dict)
    """OpenClaw's record of it: settings, times and the latest route."""
    chats: list[dict[str, Any]] = field(default_factory=list)
    """Rows of its `conversations` table. These keep the letter case of ids."""
    has_current: bool = False


class Transcript(NamedTuple):
    session: OldSession
    id: str
    name: str
    lines: Iterable[Line]
    current: bool
    """The session would go on from it."""


class AgentFolder:
    def __init__(self, folder: Path, report: Report) -> None:
        self.stores_credentials = False
        self._folder = folder
        self._agent_id = normalize_agent_id(folder.name)
        self._report = report
        self._sessions: dict[str, OldSession] = {}
        self._owners: dict[str, OldSession] = {}
        """By the id of a transcript."""

    @property
    def sessions(self) -> list[OldSession]:
        """Known once the transcripts have been read."""
        return list(self._sessions.values())

    def transcripts(self, target: Path) -> Generator[Transcript, None, None]:
        """Read each before taking the next. Of several copies, the one to trust comes first."""
        database = self._folder / "agent" / "openclaw-agent.sqlite"
        if database.is_file():
            with copy_of(database, target) as copy:
                yield from self._in_database(copy)
        yield from self._in_files(self._folder / "sessions")
        for session in self._sessions.values():
            if not session.has_current:  # It may still have settings.
                yield Transcript(session, text_in(session.entry, "sessionId"), "", (), True)

    def _in_database(self, database: sqlite3.Connection) -> Iterator[Transcript]:
        self.stores_credentials = any(
            dig(parsed(row["store_json"]), "profiles")
            for row in rows_of(database, "auth_profile_store")
        )
        for row in rows_of(database, "session_nodes"):
            entry = table_in(parsed(row["entry_json"]))
            self._add_session(row["session_key"], entry | {"sessionId": row["current_session_id"]})
        windows = {
            row["session_id"]: self._add_session(row["session_key"], {})
            for row in rows_of(database, "session_windows", "ORDER BY created_at")
        }
        if not windows and list(rows_of(database, "transcript_events", "LIMIT 1")):
            raise InvalidRequest(
                f"The database in {self._folder} has a layout that this release does not read. "
                "Nothing was imported. Bring it to OpenClaw 2026.9 with `openclaw doctor --fix`."
            )
        self._owners |= windows
        self._add_chats(database)
        for id in windows:
            yield self._transcript(id, f"transcript {id}", self._events(database, id))
        for row in rows_of(database, "session_transcript_archives"):
            id, name, blob = row["session_id"], row["archive_name"], BytesIO(row["archive_blob"])
            if row["reason"] == "deleted":
                self._report.skip(_DELETED, name)
                continue
            self._owners.setdefault(id, self._add_session(row["session_key"], {}))
            lines = self._lines(blob, name, compressed=row["encoding"] == "zstd")
            yield self._transcript(id, name, lines, archived=True)

    def _add_chats(self, database: sqlite3.Connection) -> None:
        chats = {row["conversation_id"]: row for row in rows_of(database, "conversations")}
        for link in rows_of(database, "session_conversations"):
            session, chat = self._owners.get(link["session_id"]), chats.get(link["conversation_id"])
            if session and chat and link["role"] != "related":
                context = parsed(link.get("route_context_json"))
                session.chats.append(chat | {"parent": text_in(context, "context", "parentPeerId")})

    def _events(self, database: sqlite3.Connection, id: str) -> Iterator[Line]:
        for row in rows_of(
            database, "session_transcript_cold_archives", "WHERE session_id = ?", id
        ):
            name = Path(row["archive_name"]).name
            blob, path = row["archive_blob"], self._folder / "sessions" / "cold" / name
            for number, line in self._lines(BytesIO(blob) if blob else path, name, compressed=True):
                if dig(record := parsed(line), "kind") in ("event", None):
                    yield number, text_in(record, "row", "event_json") or line
        for row in rows_of(database, "transcript_events", "WHERE session_id = ? ORDER BY seq", id):
            try:
                yield row["seq"], row["event_json"] or zstd.decompress(row.get("event_zstd") or b"")
            except zstd.ZstdError:
                self._report.skip("entries that are damaged", f"transcript {id}:{row['seq']}")

    def _in_files(self, folder: Path) -> Iterator[Transcript]:
        ids_by_file = {}
        for key, entry in table_in(read_json(folder / "sessions.json")).items():
            id = text_in(entry, "sessionId")
            self._owners.setdefault(id, self._add_session(key, table_in(entry)))
            # The path is that of the host which wrote it.
            ids_by_file[PureWindowsPath(text_in(entry, "sessionFile")).name] = id
        paths = sorted(folder.glob("*.jsonl*"), key=lambda p: (p.name not in ids_by_file, p.name))
        for path in paths:
            name = _TRANSCRIPT_FILE.fullmatch(path.name)
            if not name or (name["copy"] and name["name"] not in ids_by_file):
                self._report.skip("backup copies and debugging records", path.name)
            elif name["archive"] == "deleted":
                self._report.skip(_DELETED, path.name)
            else:
                id = ids_by_file.get(name["name"]) or name["id"]
                lines = self._lines(path, path.name, compressed=path.suffix == ".zst")
                yield self._transcript(id, path.name, lines, archived=bool(name["archive"]))

    def _lines(self, source: Path | BytesIO, name: str, *, compressed: bool) -> Iterator[Line]:
        try:
            with source.open("rb") if isinstance(source, Path) else source as stream:
                yield from enumerate(zstd.open(stream) if compressed else stream, 1)
        except (FileNotFoundError, EOFError, zstd.ZstdError):
            self._report.skip("archives that are missing, or damaged from some point on", name)

    def _add_session(self, key: str, entry: dict[str, Any]) -> OldSession:
        """The first record of a key stands."""
        session = self._sessions.setdefault(key, OldSession(self._agent_id, key, entry))
        earlier = entry.get("usageFamilySessionIds")
        for id in earlier if isinstance(earlier, list) else ():
            self._owners.setdefault(str(id), session)
        return session

    def _transcript(
        self, id: str, name: str, lines: Iterable[Line], *, archived: bool = False
    ) -> Transcript:
        session = self._owners.get(id) or OldSession(self._agent_id, None)
        current = not (archived or session.has_current) and session.entry.get("sessionId") == id
        session.has_current |= current
        return Transcript(session, id, name, lines, current)
