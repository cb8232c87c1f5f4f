"""The part of one session that has been read from the gateway."""

import asyncio
from contextlib import suppress
from functools import partial

from openclaw_service.client import Event, Json
from openclaw_service.tui.link import Link
from openclaw_store.errors import NotFound
from openclaw_store.values.inbound import LOCAL
from openclaw_store.values.session import ERASED

USUAL_KEY = "agent:main:main"
WAITING = ("debouncing", "queued")
MOST_WAITING = 500
ROWS_KEPT = 200
"""Of each list, unless the reader has scrolled up."""


class Rows:
    """The rows of one list, from some id up to the latest."""

    def __init__(self, link: Link, path: str, session_key: str) -> None:
        self._read = partial(link.get, path, sessionKey=session_key)
        self._by_id: dict[int, Json] = {}
        self._before: int | None = None
        self._read_to = 0

    @property
    def all(self) -> list[Json]:
        return [row for _, row in sorted(self._by_id.items())]

    @property
    def oldest(self) -> Json | None:
        """None if there is nothing earlier to read."""
        return None if self._before is None else self._by_id[self._before]

    def add(self, *rows: Json) -> None:
        self._by_id |= {row["id"]: row for row in rows}

    def forget_earliest(self) -> None:
        if len(self._by_id) > ROWS_KEPT:
            self._by_id = {row["id"]: row for row in self.all[-ROWS_KEPT:]}
            self._before = min(self._by_id)

    async def read_latest(self) -> None:
        page = await self._read()
        if page["next"] is not None and page["next"] > self._read_to:  # A gap lies below it.
            self._by_id = {id: row for id, row in self._by_id.items() if id > page["next"]}
            self._before = page["next"]
        self._read_to = max((row["id"] for row in page["items"]), default=0)
        self.add(*page["items"])

    async def read_earlier(self) -> None:
        if self._before is not None:
            page = await self._read(before=self._before)
            self._before = page["next"]
            self.add(*page["items"])


class Session:
    def __init__(self, link: Link, key: str) -> None:
        self.key = key
        self.row: Json | None = None
        """None until the session's first message."""
        self.waiting: list[Json] = []
        self.entries = Rows(link, "transcript", key)
        self.messages = Rows(link, "messages", key)
        self.replies = Rows(link, "outbox", key)
        self._lists = self.messages, self.replies, self.entries
        self._link = link
        self._reading = asyncio.Lock()

    @property
    def state(self) -> str:
        return self.row["state"] if self.row else "idle"

    @property
    def complete_from(self) -> str:
        """The time from which no list has unread rows. Empty if all have been read."""
        return max((_time_of(rows.oldest) for rows in self._lists if rows.oldest), default="")

    def note(self, event: Event) -> None:
        """Take in what would flicker if it waited for the next reading."""
        data = event.data
        if self.row is None:
            return
        if event.name == "entry":
            self.entries.add(data)
        elif event.name == "transition":
            self.row["state"] = data["to_state"]
        elif data.get("of") == "message" and data["status"] not in WAITING:
            self.waiting = [row for row in self.waiting if row["id"] != data["id"]]

    async def read_latest(self, *, forget_earliest: bool) -> None:
        async with self._reading:
            with suppress(NotFound):
                row = await self._link.get("session", sessionKey=self.key)
                for rows in self._lists:
                    await rows.read_latest()
                    if forget_earliest:
                        rows.forget_earliest()
                queue = await self._link.get("queue", sessionKey=self.key, limit=MOST_WAITING)
                self.row, self.waiting = row, queue["items"]

    async def read_earlier(self) -> None:
        async with self._reading:
            for rows in self._lists:
                await rows.read_earlier()


def _time_of(row: Json) -> str:
    return str(row.get("received_at") or row["created_at"])


def is_own(row: Json) -> bool:
    """Whether a message is the owner's, from a local client."""
    is_written = row.get("kind", "chat") in ("chat", "compact") and row.get("reason") != ERASED
    return is_written and row["channel"] == LOCAL and row["sender_id"] is None


async def own_session_key(link: Link) -> str:
    """Where the owner's messages have been going. Each receipt confirms or corrects it."""
    for message in (await link.get("messages", conversation="main"))["items"]:
        is_direct_chat = (message["kind"], message["chat_type"]) == ("chat", "direct")
        if is_own(message) and is_direct_chat and message["thread"] is None:
            return str(message["session_key"])
    keys = (session["session_key"] for session in (await link.get("sessions"))["items"])
    return next((key for key in keys if key.split(":")[2:] == ["main"]), USUAL_KEY)
