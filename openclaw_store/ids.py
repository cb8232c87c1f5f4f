"""Ids are assigned in the process, so that a commit never has to read one back."""

from collections.abc import Mapping
from random import Random
from typing import Literal
from uuid import UUID

Numbered = Literal[
    "messages",
    "runs",
    "transcript",
    "outbox",
    "transitions",
    "model_calls",
    "schedules",
    "approvals",
    "audit",
]


class Ids:
    """Rising integers for each table. A failed commit leaves a gap; no id is used twice."""

    def __init__(self, last: Mapping[str, int], random: Random) -> None:
        self._last = dict(last)
        self.random = random

    def next(self, table: Numbered) -> int:
        self._last[table] = number = self.upcoming(table)
        return number

    @property
    def last(self) -> dict[str, int]:
        """The highest id of each table so far."""
        return dict(self._last)

    def rewind(self, last: Mapping[str, int]) -> None:
        """Take back the ids that nothing outside a discarded transaction has seen."""
        self._last = dict(last)

    def upcoming(self, table: Numbered) -> int:
        return self._last.get(table, 0) + 1

    def session_id(self) -> str:
        return str(UUID(int=self.random.getrandbits(128), version=4))
