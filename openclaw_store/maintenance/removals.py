"""What an erasure does to single rows, and doing that to a batch of them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from typing import NamedTuple, Protocol, TypeVar

from openclaw_store.store.changes import Changes
from openclaw_store.store.conditions import LISTED
from openclaw_store.store.connection import Connection
from openclaw_store.store.search_index import BATCH_CHARACTERS, BATCH_ENTRIES, unindex
from openclaw_store.values.session import ERASED, Message
from openclaw_store.values.transcript import Entry

_NO_DETAILS = "'the details were erased'"

# Rejected and dropped rows without text are capped, and these must stay for their dedupe keys.
_BLANK = f"""
text = NULL, payload = NULL, sender_id = NULL, sender_name = NULL, platform_id = NULL,
reason = '{ERASED}', conversation = iif(chat_type = 'direct', '', conversation),
status = iif(status IN ('rejected', 'dropped'), 'cancelled', status)
"""
# A session's key names its person, so what must stay moves to one that does not.
_NO_SESSION = f"""
session_key = substr(session_key, 1, 6 + instr(substr(session_key, 7), ':')) || '{ERASED}',
conversation = '', thread = NULL, run_id = NULL
"""


class Action(Enum):
    """A table, and statements for a list of its ids.

    What shows whose a row is goes last, so that an erasure that is cut short can be run again.
    """

    BLANK_RUN = (
        "runs",
        f"UPDATE runs SET said = '', error = iif(status = 'failed', {_NO_DETAILS}, error) "
        f"WHERE id {LISTED}",
        f"UPDATE model_calls SET error = iif(error IS NULL, NULL, {_NO_DETAILS}), quoted = NULL, "
        f"system_hash = NULL WHERE run_id {LISTED}",
    )
    DELETE_APPROVAL = "approvals", f"DELETE FROM approvals WHERE id {LISTED}"
    DELETE_REPLY = "outbox", f"DELETE FROM outbox WHERE id {LISTED}"
    DELETE_ENTRY = "transcript", f"DELETE FROM transcript WHERE id {LISTED}"
    TRIM_ENTRY = ("transcript",)
    TRIM_MESSAGE = ("messages",)
    DELETE_SCHEDULE = "schedules", f"DELETE FROM schedules WHERE id {LISTED}"
    DELETE_TRANSITION = "transitions", f"DELETE FROM transitions WHERE id {LISTED}"
    DELETE_RUN = (
        "runs",
        f"DELETE FROM model_calls WHERE run_id {LISTED}",
        f"DELETE FROM runs WHERE id {LISTED}",
    )
    UNROUTE_RUN = "runs", f"UPDATE runs SET conversation = '', thread = NULL WHERE id {LISTED}"
    UNNAME_RUN = "runs", f"UPDATE runs SET sender_id = NULL WHERE id {LISTED}"
    UNNAME_ACTOR = "audit", f"UPDATE audit SET actor = '{ERASED}' WHERE id {LISTED}"
    UNNAME_TARGET = "audit", f"UPDATE audit SET target = '{ERASED}' WHERE id {LISTED}"
    BLANK_MESSAGE = "messages", f"UPDATE messages SET {_BLANK} WHERE id {LISTED}"
    DETACH_MESSAGE = "messages", f"UPDATE messages SET {_NO_SESSION} WHERE id {LISTED}"

    def __init__(self, table: str, *statements: str) -> None:
        self.table = table
        self.statements = statements


class _SizedRow(Protocol):
    @property
    def size(self) -> int: ...


R = TypeVar("R", bound=_SizedRow)


class Removal(NamedTuple):
    action: Action
    id: int
    size: int = 0
    """About how many characters the row holds."""
    rest: Message | Entry | None = None
    """What stays of a row that is trimmed."""


def in_batches(rows: Iterable[R]) -> Iterator[list[R]]:
    """Few enough at a time, by number and by `size`, that other chats do not notice."""
    batch, size = list[R](), 0
    for row in rows:
        batch.append(row)
        if (size := size + row.size) >= BATCH_CHARACTERS or len(batch) == BATCH_ENTRIES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def in_order(removals: Iterable[Removal]) -> list[Removal]:
    order = {action: number for number, action in enumerate(Action)}
    return sorted(removals, key=lambda each: order[each.action])


async def apply(connection: Connection, removals: Sequence[Removal]) -> None:
    """As part of a transaction."""
    for action in Action:
        if not (chosen := [each for each in removals if each.action is action]):
            continue
        ids, trimmed = [each.id for each in chosen], Changes.to_stored_rows()
        if action.table == "transcript":
            await unindex(connection, ids, reindex=action is Action.TRIM_ENTRY)
        for statement in action.statements:
            await connection.rows(statement, json.dumps(ids))
        for rest in filter(None, (each.rest for each in chosen)):
            trimmed.add(rest)
        await trimmed.write(connection)
