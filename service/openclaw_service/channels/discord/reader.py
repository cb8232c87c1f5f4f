"""Hands over what the connection hears, and fills each gap from the chats' histories.

Discord takes no acknowledgement, so each chat has a cursor: the last message committed there.
Live messages wait in the queue while a gap is filled, and so cannot move a cursor past it.
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import cast

import discord
from discord.abc import Messageable, Snowflake

from openclaw_service.channels.discord.connection import DiscordConnection, MessageEvent
from openclaw_service.channels.discord.inbound import translate, translate_interaction
from openclaw_service.channels.lookups import Lookups
from openclaw_store import InboundMessage, Inbox
from openclaw_store.clock import SECOND

log = logging.getLogger(__name__)

_FLOOR = "floor"
"""The cursor of every chat without one. Ids rise with time, across all chats."""
_FIRST_START = "first-start"
_DIRECT = "direct:"
_PAGE = 100
_OUT_OF_REACH = (discord.Forbidden, discord.NotFound)

GuildChat = discord.TextChannel | discord.VoiceChannel | discord.StageChannel | discord.Thread


class DiscordReader:
    def __init__(
        self,
        connection: DiscordConnection,
        inbox: Inbox,
        account: str,
        acknowledge: Callable[[discord.Interaction, str], Awaitable[None]],
    ) -> None:
        self._connection = connection
        self._inbox = inbox
        self._account = account
        self._acknowledge = acknowledge
        self._starters = Lookups(_fetch_starter)

    async def run(self) -> None:
        while True:
            event = await self._connection.next_event()
            if isinstance(event, discord.Interaction):
                await self._commit_interaction(event)
            elif event:
                await self._read_if_unknown(event.message)
                await self._commit([event])
            else:
                await self._catch_up()

    async def _commit_interaction(self, interaction: discord.Interaction) -> None:
        """No history holds one. The person sees it fail unless it is acknowledged in 3 s."""
        message = translate_interaction(interaction, account=self._account, bot_id=self._bot_id)
        if message:
            await self._inbox.receive(message)
            await self._acknowledge(interaction, message.text)

    @property
    def _bot_id(self) -> int:
        return cast(discord.ClientUser, self._connection.user).id

    async def _read_if_unknown(self, message: discord.Message) -> None:
        """A direct chat that began during a gap comes to light only with its next message."""
        cursors = self._inbox.cursors
        if message.guild is None and _key_of(message) not in cursors:
            await self._read(message.channel, int(cursors[_FIRST_START]), before=message)

    async def _catch_up(self) -> None:
        connection, cursors = self._connection, self._inbox.cursors
        rooms = [
            room
            for guild in connection.guilds
            for room in (*guild.channels, *guild.threads)
            if isinstance(room, GuildChat)
        ]
        latest = max([int(cursors.get(_FLOOR, 0)), *(room.last_message_id or 0 for room in rooms)])
        is_whole = connection.has_every_guild
        if _FLOOR not in cursors:  # a first start answers nothing old
            now = datetime.fromtimestamp(self._inbox.clock.now() / SECOND, UTC)
            start = discord.utils.time_snowflake(now)
            latest = max(latest, start)  # an archived thread may hold something later
            await self._inbox.receive(cursors={_FLOOR: str(latest), _FIRST_START: str(start)})
        else:
            rooms += await self._archived_since(int(cursors[_FLOOR]))
        # A bot cannot list its direct chats, so only those with a cursor are read.
        for key in [key for key in cursors if key.startswith(_DIRECT)]:
            chat = connection.get_partial_messageable(int(key.removeprefix(_DIRECT)))
            await self._read(chat, int(cursors[key]))
        for room in rooms:
            if (room.last_message_id or 0) > (after := self._place_in(room)):
                await self._read(room, after)
        if is_whole:
            await self._inbox.receive(cursors={_FLOOR: str(latest)})
        # Only now: a catch-up that keeps failing must back off, as each try costs a login.
        self._inbox.connected()

    async def _archived_since(self, floor: int) -> list[discord.Thread]:
        """The gateway lists only active threads."""
        threads = []
        for channel in list(self._connection.get_all_channels()):
            if isinstance(channel, discord.TextChannel | discord.ForumChannel):
                with suppress(*_OUT_OF_REACH):
                    async for thread in _archived(channel, discord.utils.snowflake_time(floor)):
                        threads.append(thread)
        return threads

    def _place_in(self, room: GuildChat) -> int:
        """Never before the bot joined the server."""
        cursors, me = self._inbox.cursors, room.guild.me
        joined = discord.utils.time_snowflake(me.joined_at) if me and me.joined_at else 0
        return max(joined, int(cursors.get(str(room.id), cursors[_FLOOR])))

    async def _read(self, chat: Messageable, after: int, before: Snowflake | None = None) -> None:
        members = Lookups(_fetch_member)
        page: list[MessageEvent] = []
        try:
            async for message in chat.history(
                limit=None, after=discord.Object(after), before=before
            ):
                if message.guild and not message.author.bot:  # history leaves out the roles
                    member = await members.get((message.guild, message.author.id))
                    message.author = member or message.author
                page.append(MessageEvent(message))
                if len(page) == _PAGE:
                    await self._commit(page)
                    page = []
        except _OUT_OF_REACH as error:
            log.debug("Discord keeps a chat's history from the bot: %s", error)
        if page:
            await self._commit(page)

    async def _commit(self, events: list[MessageEvent]) -> None:
        """The events are one chat's."""
        messages = [message for event in events if (message := await self._translate(event))]
        last, edited = events[-1]
        key = _key_of(last)
        moved = not edited and last.id > int(self._inbox.cursors.get(key, 0))
        await self._inbox.receive(*messages, cursors={key: str(last.id)} if moved else None)

    async def _translate(self, event: MessageEvent) -> InboundMessage | None:
        message = event.message
        if message.author == self._connection.user:  # or each reply would leave a rejected row
            return None
        if message.guild and isinstance(message.channel, discord.PartialMessageable):
            # A thread that is not in the cache. Its parent decides who may be heard.
            try:
                message.channel = cast(
                    GuildChat, await message.guild.fetch_channel(message.channel.id)
                )
            except _OUT_OF_REACH:
                return None
        starter = None
        if isinstance(message.channel, discord.Thread) and message.channel.id != message.id:
            starter = await self._starters.get(message.channel)
        return translate(
            message,
            account=self._account,
            bot_id=self._bot_id,
            edited=event.edited,
            starter=starter,
        )


def _key_of(message: discord.Message) -> str:
    return f"{'' if message.guild else _DIRECT}{message.channel.id}"


async def _archived(
    channel: discord.TextChannel | discord.ForumChannel, since: datetime
) -> AsyncIterator[discord.Thread]:
    may = channel.permissions_for(channel.guild.me)
    if not may.read_message_history:  # Discord blocks an address that is refused too often
        return
    newest_first = [channel.archived_threads(limit=None)]
    if isinstance(channel, discord.TextChannel) and channel.type is discord.ChannelType.text:
        if may.manage_threads:
            newest_first.append(channel.archived_threads(private=True, limit=None))
        else:  # this list goes by when a thread began, so any part of it may be of use
            async for thread in channel.archived_threads(private=True, joined=True, limit=None):
                yield thread
    for threads in newest_first:
        async for thread in threads:
            if thread.archive_timestamp < since:
                break
            yield thread


async def _fetch_starter(thread: discord.Thread) -> discord.Message | None:
    """It shares the thread's id, and is in the parent channel, or in a forum, the thread."""
    holder = thread.parent if isinstance(thread.parent, discord.TextChannel) else thread
    try:
        return await holder.fetch_message(thread.id)
    except _OUT_OF_REACH:
        return None


async def _fetch_member(key: tuple[discord.Guild, int]) -> discord.Member | None:
    guild, user_id = key
    try:
        return await guild.fetch_member(user_id)
    except _OUT_OF_REACH:
        return None
