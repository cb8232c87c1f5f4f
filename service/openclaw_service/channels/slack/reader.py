"""Commits Slack's events, each chat's in order, after what that chat said while we were away.

Slack gives up on an event after five minutes, so each chat has a cursor: the last message
committed there. A chat that may be behind is read from its history before a live message may
move that cursor.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from decimal import Decimal

from pydantic import BaseModel

from openclaw_service.channels.base import config_path
from openclaw_service.channels.events import translate_each
from openclaw_service.channels.http import Json, RequestFailed
from openclaw_service.channels.slack.api import SlackApi
from openclaw_service.channels.slack.directory import Directory
from openclaw_service.channels.slack.inbound import (
    BotIdentity,
    SlackMessage,
    place_of,
    quote_of,
    read_interaction,
    translate,
)
from openclaw_store import ChatType, InboundMessage, Inbox, Refused, RetryLater
from openclaw_store.clock import SECOND

log = logging.getLogger(__name__)

_FLOOR = "floor"
"""The cursor of every chat without one."""
_THREADS_KEPT = 10
_ANSWERED_THREADS_KEPT = 50
_BATCH = 100
_CHAT_KINDS = ("im", "mpim", "public_channel", "private_channel")


class SlackEvent(BaseModel):
    channel: str
    channel_type: str | None = None
    subtype: str | None = None
    message: SlackMessage | None = None
    previous_message: SlackMessage | None = None


class ChatCursor(BaseModel):
    """A chat's cursor."""

    ts: Decimal
    kind: ChatType | None = None
    """Neither history nor an `app_mention` says it."""
    threads: list[str] = []
    """The latest active ones. Their roots may be too far back for a page of history."""
    answered: list[str] = []
    """The latest threads that we have written in."""

    def after(self, post: SlackMessage, kind: ChatType, is_ours: bool) -> "ChatCursor":
        def first_in(threads: list[str]) -> list[str]:
            return list(dict.fromkeys([post.thread, *threads])) if post.thread else threads

        return ChatCursor(
            ts=max(self.ts, Decimal(post.ts)),
            kind=kind,
            threads=first_in(self.threads)[:_THREADS_KEPT],
            answered=first_in(self.answered)[:_ANSWERED_THREADS_KEPT] if is_ours else self.answered,
        )


class SlackReader:
    def __init__(
        self, api: SlackApi, inbox: Inbox, bot: BotIdentity, account: str, hears_group_dms: bool
    ) -> None:
        self._api = api
        self._inbox = inbox
        self._bot = bot
        self._account = account
        self.owner = config_path("slack", account)
        self._hears_group_dms = hears_group_dms
        self._directory = Directory(api)
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._behind: set[str] = set()
        self._kinds: dict[str, ChatType] = {}
        """What Slack has said on this run. It outranks a cursor's: a chat can be converted."""
        self._next_floor = ""

    async def note_gap(self) -> None:
        """Call it before listening, and `catch_up` once events can arrive."""
        now = Decimal(self._inbox.clock.now()) / SECOND
        self._next_floor = ChatCursor(ts=now).model_dump_json()
        if _FLOOR not in self._inbox.cursors:  # a first start answers nothing old
            await self._inbox.receive(cursors={_FLOOR: self._next_floor})
            return
        self._behind = self._inbox.cursors.keys() - {_FLOOR}
        for kind in _CHAT_KINDS:  # one by one, because each needs a scope of its own
            chats = await self._list("users.conversations", "channels", {"types": kind})
            for chat in chats:
                self._behind.add(chat["id"])
                self._note_kind(chat["id"], kind)

    def _note_kind(self, chat: str, slacks_kind: str) -> None:
        self._kinds[chat] = "group" if slacks_kind == "mpim" else "channel"

    async def _kind_of(self, chat: str, place: ChatCursor) -> ChatType:
        if chat.startswith("D"):
            return "direct"
        return self._kinds.get(chat) or place.kind or await self._directory.kind(chat)

    async def catch_up(self) -> None:
        for chat in sorted(self._behind, key=lambda chat: not chat.startswith("D")):
            async with self._turns[chat]:
                await self._read_missed(chat)
        await self._inbox.receive(cursors={_FLOOR: self._next_floor})

    async def take(self, payload: Json) -> None:
        """Return once the event is committed, or found to be of no use."""
        if interaction := read_interaction(payload):
            return await self._commit_interaction(*interaction)
        raw = payload.get("event")
        if not isinstance(raw, dict) or raw.get("type") not in ("message", "app_mention"):
            return None
        event = SlackEvent.model_validate(raw)
        is_edit = event.subtype == "message_changed"
        post = event.message if is_edit else SlackMessage.model_validate(raw)
        if post is None or (is_edit and not self._is_new_text(post, event.previous_message)):
            return None
        if event.channel_type:
            self._note_kind(event.channel, event.channel_type)
        async with self._turns[event.channel]:
            try:
                await self._read_missed(event.channel)
                await self._commit(event.channel, [post], edited=is_edit)
            except BaseException:
                self._behind.add(event.channel)  # or the next message would skip over this one
                raise

    def _is_new_text(self, post: SlackMessage, before: SlackMessage | None) -> bool:
        """A link's preview and a first reply change a message too."""
        return not self._bot.wrote(post) and (before is None or before.text != post.text)

    async def _read_missed(self, chat: str) -> None:
        if chat in self._behind:
            missed = await self._missed(chat, self._place_in(chat))
            for start in range(0, len(missed), _BATCH):
                await self._commit(chat, missed[start : start + _BATCH])
            self._behind.discard(chat)

    async def _missed(self, chat: str, place: ChatCursor) -> list[SlackMessage]:
        """Oldest first. History holds no replies, but says when each thread last had one."""

        def is_new(ts: str | None) -> bool:
            return ts is not None and Decimal(ts) > place.ts

        history = await self._list(
            "conversations.history", "messages", {"channel": chat}, lambda last: is_new(last["ts"])
        )
        posts = translate_each(history, SlackMessage.model_validate, self.owner)
        threads = {post.ts for post in posts if is_new(post.latest_reply)}
        threads |= set(place.threads) - {post.ts for post in posts if post.latest_reply}
        for thread in threads:
            query = {"channel": chat, "ts": thread, "oldest": f"{place.ts:.6f}"}
            replies = await self._list("conversations.replies", "messages", query)
            posts += translate_each(replies, SlackMessage.model_validate, self.owner)
        new = {Decimal(post.ts): post for post in posts if is_new(post.ts)}
        joins = [at for at, post in new.items() if self._is_our_joining(post)]
        return [new[at] for at in sorted(new) if at >= min(joins, default=0)]

    def _is_our_joining(self, post: SlackMessage) -> bool:
        return post.subtype in ("channel_join", "group_join") and self._bot.wrote(post)

    async def _list(
        self,
        method: str,
        field: str,
        query: Json,
        goes_on_after: Callable[[Json], bool] = lambda last: True,
    ) -> list[Json]:
        """Page through a list, sitting out rate limits. What Slack refuses is left out."""
        items: list[Json] = []
        cursor = None
        while True:
            try:
                page = await self._api.call(method, cursor=cursor, limit=200, **query)
            except RequestFailed as failure:
                match failure.outcome:
                    case RetryLater(after_ms=int(wait)):
                        await self._inbox.clock.sleep(wait)
                        continue
                    case Refused(reason):
                        if reason.endswith("missing_scope"):
                            log.warning("%s cannot catch up in full: %s", self.owner, reason)
                        return items
                raise
            items += page[field]
            cursor = page.get("response_metadata", {}).get("next_cursor")
            if not cursor or (items and not goes_on_after(items[-1])):
                return items

    async def _commit(self, chat: str, posts: list[SlackMessage], edited: bool = False) -> None:
        place = self._place_in(chat)
        kind = await self._kind_of(chat, place)
        read = []
        for post in posts:
            is_ours = self._bot.wrote(post)
            # Our own only move the cursor, or each reply would leave a rejected row.
            if post.is_spoken and not is_ours and self._hears(kind):
                read.append(await self._translate(chat, kind, post, place, edited))
            place = place.after(post, kind, is_ours)
        await self._inbox.receive(*filter(None, read), cursors={chat: place.model_dump_json()})

    async def _translate(
        self, chat: str, kind: ChatType, post: SlackMessage, place: ChatCursor, edited: bool
    ) -> InboundMessage | None:
        root = await self._directory.thread_root(chat, post.thread) if post.thread else None
        repliers = root.reply_users if root else []
        return translate(
            post,
            account=self._account,
            bot=self._bot,
            chat=await self._directory.chat(chat, kind),
            sender=await self._directory.author(post),
            starter=quote_of(root, await self._directory.author(root)) if root else None,
            in_our_thread=post.thread in place.answered or self._bot.user_id in repliers,
            edited=edited,
        )

    async def _commit_interaction(self, chat: str, user: str, content: Json) -> None:
        if self._hears(kind := await self._kind_of(chat, self._place_in(chat))):
            place = place_of(await self._directory.chat(chat, kind), self._bot, self._account)
            sender = await self._directory.user(user)
            await self._inbox.receive(
                InboundMessage(**place, **content, sender=sender, mentioned=True)
            )

    def _hears(self, kind: ChatType) -> bool:
        return kind != "group" or self._hears_group_dms

    def _place_in(self, chat: str) -> ChatCursor:
        cursors = self._inbox.cursors
        return ChatCursor.model_validate_json(cursors.get(chat) or cursors[_FLOOR])
