"""SQL conditions that the tables' indexes and the queries share.

A query has to repeat a partial index's condition for SQLite to use that index.
"""

from typing import get_args

from openclaw_store.values.session import ERASED, OpenStatus


def any_of(column: str, *literals: object) -> str:
    # SQLite builds a temporary table for an IN list each time that it checks a row.
    values = (value for literal in literals for value in get_args(literal))
    return " OR ".join(f"{column} = '{value}'" for value in values)


IS_OPEN = f"({any_of('status', OpenStatus)})"

IS_ERASED = f"(text IS NULL AND reason IS '{ERASED}')"
"""Such a message stays for good, so that a redelivery is always known for one."""

IS_REPLY = "kind IN ('answer', 'notice', 'command')"
"""The outbox rows that answer a message, rather than show work in progress."""

WITH_STAFF = "(taken_over_by IS NOT NULL OR staff_wanted_since IS NOT NULL)"

LISTED = "IN (SELECT value FROM json_each(?))"
"""Of a JSON array: one parameter, so one prepared statement for any length."""
