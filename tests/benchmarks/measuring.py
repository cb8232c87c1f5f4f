"""What a scenario is given, and what it yields."""

import asyncio
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.fill import fill


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def misses(self):
        too_high = self.at_most is not None and self.value > self.at_most
        return too_high or (self.at_least is not None and self.value < self.at_least)


class Bench(NamedTuple):
    folder: Path
    """The scenario's own. Its parent lasts for the whole run."""
    quick: bool

    def size(self, full):
        return max(full // 20, 2) if self.quick else full

    async def large_database(self):
        """1,000,000 transcript entries in 100,000 sessions. Filled once for all scenarios."""
        path, filling = self.folder.parent / "large.db", self.folder / "filling.db"
        if not path.exists():
            sizes = {"sessions": self.size(100_000), "entries": self.size(1_000_000)}
            await asyncio.to_thread(fill, filling, **sizes)
            filling.rename(path)
        return path


class Stopwatch:
    """After its `with`, holds the `seconds` that passed and the `cpu_ms` that were spent."""

    def __init__(self, cpu_seconds=time.process_time):
        self._cpu_seconds = cpu_seconds

    def __enter__(self):
        self._began = time.perf_counter(), self._cpu_seconds()
        return self

    def __exit__(self, *error):
        self.seconds = time.perf_counter() - self._began[0]
        self.cpu_ms = (self._cpu_seconds() - self._began[1]) * 1000


def percentile_ms(seconds, share):
    return sorted(seconds)[int(len(seconds) * share)] * 1000


def query(database, sql):
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as reader:
        return reader.execute(sql).fetchall()


def outcomes(database):
    return dict(query(database, "SELECT status, count(*) FROM v_messages GROUP BY 1"))


def expect(found, wanted):
    """A figure counts only if the work behind it was done."""
    assert found == wanted, f"expected {wanted}, found {found}"
