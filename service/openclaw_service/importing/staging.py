"""What is about to be imported, gathered on disk so that it can be put in order."""

import hashlib
import pickle
import sqlite3
from collections import Counter, defaultdict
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
CREATE TABLE entries (position INTEGER PRIMARY KEY, entry BLOB);
CREATE TABLE places (
    position INTEGER PRIMARY KEY, key TEXT, source TEXT, tier INTEGER, turn_at INTEGER, spent
);
CREATE INDEX places_in_order ON places (key, tier, turn_at);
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
        self.known: Counter[str] = Counter()
        """How many things of each kind an earlier import had brought."""
        self._scratch = scratch
        self._target = target

    def claim(self, kind: str, *ids: object) -> bool:
        """True the first time that any import meets the thing with these ids."""
        fingerprint = _fingerprint(kind, *ids)
        if not self._scratch.execute(
            "INSERT OR IGNORE INTO claims VALUES (?)", [fingerprint]
        ).rowcount:
            return False
        known = self._is_in_target(fingerprint)
        self.known[kind] += known
        return not known

    def was_imported(self, kind: str, *ids: object) -> bool:
        return self._is_in_target(_fingerprint(kind, *ids))

    def _is_in_target(self, fingerprint: int) -> bool:
        query = "SELECT 1 FROM imported WHERE fingerprint = ?"
        return bool(self._target and self._target.execute(query, [fingerprint]).fetchone())

    def add(
        self, position: int, entry: Entry, source: str, tier: Tier, turn_at: Millis, spent: bool
    ) -> None:
        """`spent` says that its usage is in no day's total yet."""
        self._scratch.execute("INSERT INTO entries VALUES (?, ?)", (position, pickle.dumps(entry)))
        self._scratch.execute(
            "INSERT INTO places VALUES (?, ?, ?, ?, ?, ?)",
            (position, entry.session_key, source, tier, turn_at, spent),
        )

    def demote(self, start: int, end: int, tier: Tier) -> None:
        self._scratch.execute(
            "UPDATE places SET tier = ?3 WHERE position >= ?1 AND position < ?2 AND +tier > ?3",
            (start, end, tier),
        )

    def sessions(self) -> list[SessionReport]:
        counts: defaultdict[str, dict[str, int]] = defaultdict(dict)
        query = "SELECT key, source, count(*) FROM places GROUP BY key, source"
        for key, source, count in self._scratch.execute(query):
            counts[key][source] = count
        keys = sorted({*counts, *self.overrides})
        return [SessionReport(key, sum(counts[key].values()), [*counts[key]]) for key in keys]

    def entries(self, key: str) -> Iterator[tuple[Entry, Tier, bool]]:
        """In the order to write them: the turns of several transcripts are merged by time."""
        query = """
            SELECT entry, tier, spent FROM places CROSS JOIN entries USING (position)
            WHERE key = ? ORDER BY tier, turn_at, position
        """
        for entry, tier, spent in self._scratch.execute(query, [key]):
            yield pickle.loads(entry), Tier(tier), spent

    def fingerprints(self) -> Iterator[tuple[int]]:
        return self._scratch.execute("SELECT fingerprint FROM claims")


def _fingerprint(*ids: object) -> int:
    digest = hashlib.blake2b(ascii(ids).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
