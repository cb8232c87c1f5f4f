"""The questions that the commands and the HTTP API ask of the views."""

import json
import math
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict, Unpack, cast

from openclaw_store.errors import InvalidRequest, NotFound
from openclaw_store.reading import console, rows
from openclaw_store.reading.rows import Page, Row
from openclaw_store.reading.snapshot import each_row, select, snapshot
from openclaw_store.reading.trace import trace
from openclaw_store.reading.usage import usage

PAGE = 50

_USUAL_STATUSES = {
    "v_messages": ("running", "answered"),
    "v_runs": ("running", "completed"),
    "v_outbox": ("sent",),
}
"""The other statuses have a partial index, which SQLite uses if a query repeats its condition."""

_UNSENT = "v_outbox WHERE status <> 'sent' AND status ="
_FRESH_PAIRINGS = (
    "v_pairings WHERE (status = 'approved' "
    "OR requested_at > strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-1 hour'))"
)
_COUNTS = f"""SELECT
    (SELECT count(*) FROM messages) AS messages,
    (SELECT count(*) FROM v_queue) AS waiting_messages,
    (SELECT count(*) FROM v_messages WHERE status <> 'running' AND status <> 'answered'
        AND status = 'failed') AS failed_messages,
    (SELECT count(*) FROM transcript) AS transcript_entries,
    (SELECT count(*) FROM {_UNSENT} 'pending') AS pending_replies,
    (SELECT min(created_at) FROM {_UNSENT} 'pending') AS oldest_pending_at,
    (SELECT count(*) FROM {_UNSENT} 'failed') AS failed_replies,
    (SELECT count(*) FROM {_FRESH_PAIRINGS} AND status = 'pending') AS pending_pairings,
    (SELECT updated_at FROM v_sessions WHERE session_key =
        (SELECT key FROM sessions ORDER BY updated_at DESC LIMIT 1)) AS last_activity_at
"""
_PREVIEWS = """SELECT session_key, channel, account, conversation, thread, chat_type, sender_id,
    sender_name, json_extract(payload, '$.subject') AS subject, substr(text, 1, 160) AS text
FROM json_each(?) asked CROSS JOIN messages ON messages.id = (SELECT id FROM messages
    WHERE session_key = asked.value AND kind = 'chat' AND status <> 'rejected'
    AND reason IS NOT 'erased' ORDER BY id DESC)
"""


class Paging(TypedDict, total=False):
    before: int | None
    after: int | None
    limit: int


class RowQuery(Paging, total=False):
    session: str | None
    status: str | None
    channel: str | None
    account: str | None
    conversation: str | None


class Reader:
    """Each call opens the file read-only and closes it, so any thread may call at any time.

    A page holds the latest rows `before` an id, newest first; or the rows `after` one, oldest
    first; up to `limit`. Where its view has them, `session`, `status`, `channel`, `account` and
    `conversation` narrow it. Calls raise `StoreError` for a file that cannot be read.
    """

    def __init__(self, path: str | PathLike[str], *, page_chars: float = math.inf) -> None:
        """With `page_chars`, a page ends early, at the row that takes its text past that."""
        self.path = Path(path).absolute()
        self._page_chars = page_chars

    def sessions(
        self, *, state: str | None = None, before: str | None = None, limit: int = PAGE
    ) -> Page[Row, str]:
        """The most recently active first."""
        # Few sessions are busy, and this wording lets SQLite take them from their own index.
        in_state = "s.state = ?" if state == "idle" else "s.state <> 'idle' AND s.state = ?"
        conditions: dict[str, object] = {in_state: state}
        if before is not None:
            millis, _, key = before.partition(":")
            if not (millis.isdecimal() and len(millis) < 19):
                raise InvalidRequest("before must be the `next` of an earlier page.")
            conditions[f"(s.updated_at, s.key) < ({int(millis)}, ?)"] = key
        found = self._select(
            "SELECT v.*, s.updated_at || ':' || s.key AS cursor "
            "FROM sessions s CROSS JOIN v_sessions v ON v.session_key = s.key",
            conditions,
            f"ORDER BY s.updated_at DESC, s.key DESC LIMIT {_one_more(limit)}",
        )
        return _page(found, [row.pop("cursor") for row in found], limit)

    def session(self, key: str) -> Row:
        if found := self._select("SELECT * FROM v_sessions", {"session_key = ?": key}):
            return dict(found[0])
        raise NotFound(f"There is no session {key!r}. `openclaw-store sessions` lists them.")

    def previews(self, keys: list[str]) -> dict[str, Row]:
        """By session, enough of its latest message to recognise it in a list."""
        with snapshot(self.path) as database:
            return {r.pop("session_key"): r for r in select(database, _PREVIEWS, json.dumps(keys))}

    def transcript(self, session: str | None, **paging: Unpack[Paging]) -> Page[Row, int]:
        """Unlike other pages, always in the order that it was said."""
        page = self._by_id("v_transcript", session=session, **paging)
        page["items"].sort(key=lambda entry: entry["id"])
        return page

    def messages(self, **query: Unpack[RowQuery]) -> Page[Row, int]:
        return self._by_id("v_messages", **query)

    def message(self, id: int) -> Row | None:
        return next(iter(self._select("SELECT * FROM v_messages", {"id = ?": id})), None)

    def run_of(self, message_id: int) -> Row | None:
        """The run that took a message, if one has."""
        taken = {"id = (SELECT run_id FROM messages WHERE id = ?)": message_id}
        return next(iter(self._select("SELECT * FROM v_runs", taken)), None)

    def queue(self, **query: Unpack[RowQuery]) -> Page[Row, int]:
        """Oldest first."""
        return self._by_id("v_queue", **query | {"after": query.get("after") or 0})

    def history(self, **query: Unpack[RowQuery]) -> Page[Row, int]:
        """Oldest first."""
        return self._by_id("v_history", **query | {"after": query.get("after") or 0})

    def runs(self, **query: Unpack[RowQuery]) -> Page[Row, int]:
        return self._by_id("v_runs", **query)

    def outbox(self, *, for_staff: bool = True, **query: Unpack[RowQuery]) -> Page[Row, int]:
        """Unless `for_staff`, it leaves out what staff were told about other chats."""
        return self._by_id("v_outbox", other_than=None if for_staff else "staff", **query)

    def transitions(self, **query: Unpack[RowQuery]) -> Page[Row, int]:
        return self._by_id("v_transitions", **query)

    def schedules(self, **query: Unpack[RowQuery]) -> Page[Row, int]:
        return self._by_id("v_schedules", **query)

    def approvals(self, **query: Unpack[RowQuery]) -> Page[Row, int]:
        return self._by_id("v_approvals", **query)

    def audit(self, **paging: Unpack[Paging]) -> Page[Row, int]:
        return self._by_id("v_audit", **paging)

    def accounts_in(self, channel: str, conversation: str) -> list[str]:
        """Our accounts that have a chat with that id."""
        chat = {"channel = ?": channel, "conversation = ?": conversation}
        return [
            row["account"] for row in self._select("SELECT DISTINCT account FROM messages", chat)
        ]

    def pairings(self) -> list[Row]:
        """Requests whose code still works, then approved senders."""
        return self._select(f"SELECT * FROM {_FRESH_PAIRINGS} ORDER BY status DESC, requested_at")

    def blocks(self) -> list[Row]:
        return self._select("SELECT * FROM v_blocks ORDER BY blocked_at DESC")

    def usage(
        self,
        *,
        by: rows.UsageKey = "day",
        since: str | None = None,
        session: str | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[rows.UsageRow]:
        """Totals from the UTC day `since` (YYYY-MM-DD) on: days in order, others largest first.

        Of sessions and senders it lists 100, unless `limit` says otherwise.
        """
        with snapshot(self.path) as database:
            return usage(database, by, since, session, limit, offset)

    def counts(self) -> rows.Counts:
        with snapshot(self.path) as database:
            states = dict(database.execute("SELECT state, count(*) FROM sessions GROUP BY state"))
            return cast(rows.Counts, {"sessions": states, **select(database, _COUNTS)[0]})

    def trace(self, message_id: int) -> rows.Trace:
        """One message's story, from receipt to delivery or to the reason why not."""
        with snapshot(self.path) as database:
            return trace(database, message_id)

    def prompt(self, call_id: int) -> rows.SentRequest:
        """What the model was sent in one of a trace's `model_calls`, as it was then."""
        from openclaw_store.reading.prompts import sent_request  # It imports the agent.

        with snapshot(self.path) as database:
            return sent_request(database, call_id)

    def search(
        self, text: str, *, session: str | None = None, before: int | None = None, limit: int = PAGE
    ) -> Page[rows.Hit, int]:
        """Transcript entries that hold every word of `text`, newest first."""
        from openclaw_store.reading.search import search  # Its patterns take a while to compile.

        with snapshot(self.path) as database:
            hits = search(database, text, session, before, _one_more(limit))
        return _page(hits, [hit["id"] for hit in hits], limit)

    def sql(self, query: str, *, seconds: float = 5, limit: int = 1000) -> rows.Answer:
        """Anyone's query. Raises `InvalidRequest` if it is wrong, writes, or passes a limit."""
        return console.ask(self.path, query, seconds, limit)

    def _by_id(self, view: str, other_than: str | None = None, **query: Any) -> Page[Row, int]:
        """`other_than` is a `kind` to leave out."""
        if unknown := query.keys() - RowQuery.__optional_keys__:
            raise TypeError(f"Rows cannot be chosen by {', '.join(unknown)}.")
        status, after, limit = query.get("status"), query.get("after"), query.get("limit", PAGE)
        usual = _USUAL_STATUSES.get(view, ())
        unusual = "" if status in usual else "".join(f"status <> '{s}' AND " for s in usual)
        # The few running rows are in an index of another order. A plus makes SQLite prefer it.
        id = "+id" if status == "running" else "id"
        conditions = {
            "session_key = ?": query.get("session"),
            f"{unusual}status = ?": status,
            **{f"{name} = ?": query.get(name) for name in ("channel", "account", "conversation")},
            "kind <> ?": other_than,
            f"{id} < ?": query.get("before"),
            f"{id} > ?": after,
        }
        order = f"ORDER BY {id} {'DESC' if after is None else 'ASC'} LIMIT {_one_more(limit)}"
        found, chars = [], 0
        with snapshot(self.path) as database:
            for row in each_row(database, *_where(f"SELECT * FROM {view}", conditions, order)):
                found.append(row)
                if chars > self._page_chars:
                    limit = len(found) - 1
                    break
                chars += sum(len(value) for value in row.values() if isinstance(value, str))
        return _page(found, [row["id"] for row in found], limit)

    def _select(
        self, query: str, conditions: Mapping[str, object] | None = None, rest: str = ""
    ) -> list[Any]:
        with snapshot(self.path) as database:
            return select(database, *_where(query, conditions or {}, rest))


def _where(query: str, conditions: Mapping[str, object], rest: str) -> tuple[Any, ...]:
    """A statement, then its parameters. A condition whose parameter is None is left out."""
    given = {sql: value for sql, value in conditions.items() if value is not None}
    where = f"WHERE {' AND '.join(given)}" if given else ""
    return f"{query} {where} {rest}", *given.values()


def _one_more(limit: int) -> int:
    """The extra row tells whether another page follows."""
    if not 1 <= limit <= 1_000_000:
        raise InvalidRequest("limit must be between 1 and 1,000,000.")
    return limit + 1


def _page(found: list[rows.T], cursors: list[rows.Cursor], limit: int) -> Page[rows.T, rows.Cursor]:
    return {"items": found[:limit], "next": cursors[limit - 1] if len(found) > limit else None}
