"""What is about to be imported, gathered on disk so that it can be put in order."""

import hashlib
import pickle
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum

from openclaw_service.importing.report import SessionReport
from openclaw_store.clock import Millis
from openclaw_store.config.policy import Overrides
from openclaw_store.values.pairing import PairedSender
from openclaw_store.values.schedule import Schedule
from openclaw_store.values.transcript import Entry

_SCHEMA = """
PRAGMA journal_mode = off;
PRAGMA cache_size = -16000;
CREATE TABLE claims (fingerprint INTEGER PRIMARY KEY);
CREATE TABLE entries (position INTEGER PRIMARY KEY, key, source, tier, turn_at, spent, entry);
CREATE INDEX entries_in_order ON entries (key, tier, turn_at);
"""


class Tier(IntEnum):
    """How near an entry is to the model. A session's rows are written in this order."""

    ARCHIVED = 0
    SUMMARIZED = 1
    IN_CONTEXT = 2


class Staging:
    def __init__(self, scratch: sqlite3.Connection, target: sqlite3.Connection | None) -> None:
        """`target` is our database, if it exists, which remembers earlier imports."""
        scratch.executescript(_SCHEMA)
        self.overrides: dict[str, Overrides] = {}
        self.approvals: list[PairedSender] = []
        self.schedules: list[Schedule] = []
        self.known_entries = 0
        """How many an earlier import had brought."""
        self._scratch = scratch
        self._target = target

    def claim(self, kind: str, *ids: object) -> bool:
        """True the first time that any import meets the thing with these ids."""
        claim = "INSERT OR IGNORE INTO claims VALUES (?)"
        if not self._scratch.execute(claim, [_fingerprint(kind, *ids)]).rowcount:
            return False
        known = self.was_imported(kind, *ids)
        self.known_entries += known and kind == "entry"
        return not known

    def was_imported(self, *ids: object) -> bool:
        query = "SELECT 1 FROM imported WHERE fingerprint = ?"
        return bool(self._target and self._target.execute(query, [_fingerprint(*ids)]).fetchone())

    def add(
        self, position: int, entry: Entry, source: str, tier: Tier, turn_at: Millis, spent: bool
    ) -> None:
        """`spent` says that its usage is in no day's total yet."""
        row = (position, entry.session_key, source, tier, turn_at, spent, pickle.dumps(entry))
        self._scratch.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def demote(self, start: int, end: int, tier: Tier) -> None:
        self._scratch.execute(
            "UPDATE entries SET tier = ?3 WHERE position >= ?1 AND position < ?2 AND +tier > ?3",
            (start, end, tier),
        )

    def sessions(self) -> list[SessionReport]:
        counts: defaultdict[str, dict[str, int]] = defaultdict(dict)
        query = "SELECT key, source, count(*) FROM entries GROUP BY key, source"
        for key, source, count in self._scratch.execute(query):
            counts[key][source] = count
        keys = sorted({*counts, *self.overrides})
        return [SessionReport(key, sum(counts[key].values()), [*counts[key]]) for key in keys]

    def entries(self, key: str) -> Iterator[tuple[Entry, Tier, bool]]:
        """In the order to write them: the turns of several transcripts are merged by time."""
        query = "SELECT entry, tier, spent FROM entries WHERE key = ? ORDER BY tier, turn_at, rowid"
        for entry, tier, spent in self._scratch.execute(query, [key]):
            yield pickle.loads(entry), Tier(tier), spent

    def fingerprints(self) -> Iterator[tuple[int]]:
        return self._scratch.execute("SELECT fingerprint FROM claims")


def _fingerprint(*ids: object) -> int:
    digest = hashlib.blake2b(ascii(ids).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
