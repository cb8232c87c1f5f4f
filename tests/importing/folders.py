"""Small OpenClaw state folders, made up in both of its layouts."""

import itertools
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

from openclaw_service.importing.files import zstd

BEGINNING = 1_700_000_000
MAIN = "agent:main:main"

SCHEMA = """
CREATE TABLE IF NOT EXISTS session_nodes (session_key, current_session_id, entry_json);
CREATE TABLE IF NOT EXISTS session_windows (session_id, session_key, created_at);
CREATE TABLE IF NOT EXISTS transcript_events (
    session_id, seq, event_json, event_zstd, PRIMARY KEY (session_id, seq)
);
CREATE TABLE IF NOT EXISTS session_transcript_archives (
    session_id, session_key, reason, encoding, archive_blob, archive_name
);
CREATE TABLE IF NOT EXISTS session_transcript_cold_archives (
    session_id, archive_name, archive_blob
);
"""


def origin(channel, address, **more):
    return {"origin": {"provider": channel, "from": f"{channel}:{address}", **more}}


class Log:
    """A transcript. Each event follows the last, a second later, unless it is told otherwise."""

    def __init__(self, id="s1", start=BEGINNING):
        self.id = id
        self.events = [{"type": "session", "id": id}]
        self.last = None
        self.seconds = itertools.count(start)

    def add(self, type, **fields):
        at = datetime.fromtimestamp(next(self.seconds), UTC).isoformat()
        id = f"{self.id}-{len(self.events)}"
        self.events.append(
            {"type": type, "id": id, "parentId": self.last, "timestamp": at} | fields
        )
        self.last = id
        return id

    def user(self, text, sender=None, channel="telegram", **known):
        message = {"role": "user", "content": text}
        if sender:
            known |= {"senderId": sender, "transport": {"channel": channel}}
        return self.add("message", message=message | {"__openclaw": known})

    def assistant(self, text, *parts, run=None, **fields):
        message = {
            "role": "assistant",
            "content": [{"type": "text", "text": text}, *parts],
            "provider": "acme",
            "model": "large",
            "usage": {"input": 100, "output": 20, "cacheRead": 5, "cost": {"total": 0.25}},
            "__openclaw": {"runId": run},
        }
        return self.add("message", message=message | fields)

    def call(self, tool, result, run=None, **fields):
        call = {"type": "toolCall", "id": "c1", "name": tool, "arguments": {"city": "Zürich"}}
        self.assistant("", {"type": "thinking", "thinking": "hmm"}, call, run=run)
        message = {"role": "toolResult", "toolCallId": "c1", "toolName": tool}
        message |= {"content": [{"type": "text", "text": result}], "__openclaw": {"runId": run}}
        self.add("message", message=message | fields)

    def turn(self, text, sender=None, **known):
        id = self.user(text, sender, **known)
        self.assistant(f"on {text}")
        return id

    def jsonl(self):
        return "".join(json.dumps(event) + "\n" for event in self.events).encode()


class Folder:
    def __init__(self, path):
        self.path = path
        self.database = path / "agents/main/agent/openclaw-agent.sqlite"
        self.database.parent.mkdir(parents=True)
        self._sessions = {}

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())

    def in_files(self, key, log, **entry):
        self._sessions[key] = {"sessionId": log.id, **entry}
        self.write("agents/main/sessions/sessions.json", self._sessions)
        self.write(f"agents/main/sessions/{log.id}.jsonl", log.jsonl())

    def in_sqlite(self, key, log, **entry):
        self.sql("DELETE FROM session_nodes WHERE session_key = ?", [key])
        self.sql("INSERT INTO session_nodes VALUES (?, ?, ?)", [key, log.id, json.dumps(entry)])
        self.sql("INSERT INTO session_windows VALUES (?, ?, 0)", [log.id, key])
        lines = enumerate(map(json.dumps, log.events))
        rows = [
            (
                log.id,
                seq,
                *((line, None) if len(line) < 999 else (None, zstd.compress(line.encode()))),
            )
            for seq, line in lines
        ]
        self.sql("REPLACE INTO transcript_events VALUES (?, ?, ?, ?)", *rows)

    def sql(self, statement, *rows):
        with closing(sqlite3.connect(self.database)) as database, database:
            database.execute("PRAGMA synchronous = 0")
            database.executescript(SCHEMA)
            database.executemany(statement, rows)

    def snapshot(self):
        paths = [self.path, *self.path.rglob("*")]
        return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in paths}
