"""discord.py's gateway connection, with its events put in one ordered queue."""

import asyncio
from contextvars import ContextVar
from typing import Generic, NamedTuple, TypeVar

import discord
from discord.gateway import DiscordWebSocket
from discord.http import Route
from yarl import URL

from openclaw_service.channels.http import Proxy
from openclaw_store import GatewayError

_MAX_WAITING_EVENTS = 10_000

Value = TypeVar("Value")


class _PerAccount(Generic[Value]):
    """discord.py has one address for the process. This gives each account's tasks their own."""

    def __init__(self, holder: type, name: str) -> None:
        self.value: ContextVar[Value] = ContextVar(name)
        self._usual: Value = getattr(holder, name)
        setattr(holder, name, self)

    def __get__(self, instance: object, holder: type) -> Value:
        return self.value.get(self._usual)


_API_ROOT = _PerAccount[str](Route, "BASE")
_GATEWAY = _PerAccount[URL](DiscordWebSocket, "DEFAULT_GATEWAY")
discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False


class MessageEvent(NamedTuple):
    message: discord.Message
    edited: bool = False


GatewayEvent = MessageEvent | discord.Interaction


class DiscordConnection(discord.Client):
    """Make it in the task that uses it. discord.py resumes by itself; any other fault rises."""

    def __init__(self, api_root: str, gateway_url: str, proxy: Proxy) -> None:
        _API_ROOT.value.set(api_root)
        _GATEWAY.value.set(URL(gateway_url))
        intents = discord.Intents(guilds=True, messages=True, message_content=True)
        super().__init__(
            intents=intents, connector=proxy.connector(), proxy=proxy.http_url, max_messages=None
        )
        self._events: asyncio.Queue[GatewayEvent | None] = asyncio.Queue()
        self._fault: Exception | None = None
        self._starting = True
        self._flooded = False
        self._guilds_known = asyncio.Event()

    async def listen(self, token: str) -> None:
        """Fill the queue until the connection fails. `next_event` then raises the cause."""
        try:
            await self.start(token, reconnect=False)
            raise GatewayError("Discord closed the connection")
        except Exception as error:
            self._fault = error
            self._events.put_nowait(None)
            self._guilds_known.set()

    async def next_event(self) -> GatewayEvent | None:
        """None marks a gap: what was said before this point may not have been heard."""
        if (event := await self._events.get()) is None:
            await self._guilds_known.wait()
            if self._fault:
                raise self._fault
            self._flooded = False
        return event

    async def on_connect(self) -> None:
        """A new session. One that is resumed replays what it missed, and so leaves no gap."""
        self._starting = True
        self._guilds_known.clear()
        self._events.put_nowait(None)
        self._note_guilds()

    async def on_guild_available(self, guild: discord.Guild) -> None:
        if self._starting:
            self._note_guilds()
        else:
            self._events.put_nowait(None)

    async def on_ready(self) -> None:
        """discord.py has stopped waiting for guilds, some of which may be down."""
        self._starting = False
        self._guilds_known.set()

    async def on_message(self, message: discord.Message) -> None:
        self._hear(MessageEvent(message))

    async def on_raw_message_edit(self, update: discord.RawMessageUpdateEvent) -> None:
        # A link's preview is an update too, but no edit. Our own previews are many edits.
        if update.message.edited_at and update.message.author != self.user:
            self._hear(MessageEvent(update.message, edited=True))

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        self._hear(interaction)

    @property
    def has_every_guild(self) -> bool:
        return not any(guild.unavailable for guild in self.guilds)

    def _note_guilds(self) -> None:
        if self.has_every_guild:
            self._guilds_known.set()

    def _hear(self, event: GatewayEvent) -> None:
        # In a flood a gap stands for the rest, which is then read from the history.
        if not self._flooded:
            self._flooded = self._events.qsize() >= _MAX_WAITING_EVENTS
            self._events.put_nowait(None if self._flooded else event)
