"""A whole gateway on the fakes, and the people who write to it."""

import itertools
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, Self

from openclaw_store.channel import Receipt
from openclaw_store.clock import Millis
from openclaw_store.gateway import Gateway
from openclaw_store.store.files import read_only
from openclaw_store.testing.channel import Bubble, MemoryChannel
from openclaw_store.testing.clock import ManualClock
from openclaw_store.testing.model import ScriptedModel
from openclaw_store.values.inbound import InboundMessage, Sender


class Harness:
    """A gateway with a manual clock, a scripted model and in-memory channels.

    Unless the config says otherwise, anyone may write on those channels and use any command.
    Other keyword arguments go to `Gateway`.
    """

    def __init__(
        self,
        database: Path,
        config: Mapping[str, Any] | None = None,
        *,
        channels: Sequence[MemoryChannel] = (),
        **parts: Any,
    ) -> None:
        self.database = database
        self.clock = ManualClock()
        self.model = ScriptedModel(self.clock)
        self.channels = list(channels) or [MemoryChannel()]
        self.channel = self.channels[0]
        self.config = self._opened_up(config or {})
        self.message_ids = itertools.count(1)
        self._parts = {"model": self.model, "random": Random(0), **parts}

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.gateway.close(grace_ms=0)

    async def start(self) -> None:
        for channel in self.channels:
            channel.clock = self.clock
        self.gateway = Gateway(
            self.database,
            config=self.config,
            channels=self.channels,
            clock=self.clock,
            **self._parts,
        )
        await self.gateway.__aenter__()
        await self.clock.advance()

    async def crash_and_restart(self, *, downtime_ms: Millis = 0) -> None:
        await self.gateway.crash()
        await self.clock.advance(downtime_ms)
        await self.start()

    def reconfigure(self, config: Mapping[str, Any]) -> None:
        self.config = self._opened_up(config)
        self.gateway.reconfigure(self.config)

    def person(
        self, name: str, *, group: str | None = None, on: MemoryChannel | None = None
    ) -> "Person":
        """Someone in a direct chat with the bot, or in a group."""
        return Person(self, on or self.channel, Sender(id=name, name=name.title()), group)

    def sql(self, query: str, *parameters: object) -> list[Any]:
        """The rows of a query; for a single column, its values."""
        with closing(read_only(self.database)) as database:
            rows = database.execute(query, parameters).fetchall()
        return [row[0] if len(row) == 1 else row for row in rows]

    def _opened_up(self, config: Mapping[str, Any]) -> dict[str, Any]:
        anyone = {"dmPolicy": "open", "allowFrom": ["*"], "groupPolicy": "open"}
        channels = dict(config.get("channels", {}))
        for channel in self.channels:
            channels[channel.name] = anyone | channels.get(channel.name, {})
        return {"commands": {"allowFrom": {"*": ["*"]}}, **config, "channels": channels}


@dataclass
class Person:
    harness: Harness
    channel: MemoryChannel
    sender: Sender
    group: str | None

    @property
    def conversation(self) -> str:
        return self.group or self.sender.id

    @property
    def bubbles(self) -> list[Bubble]:
        return self.channel.shown(self.conversation)

    @property
    def replies(self) -> list[str]:
        return [bubble.text for bubble in self.bubbles]

    def message(self, text: str, **fields: Any) -> InboundMessage:
        """A message with a new id. In a group, pass `mentioned=True` to address the bot."""
        usual = {
            "channel": self.channel.name,
            "account": self.channel.account,
            "conversation": self.conversation,
            "chat_type": "group" if self.group else "direct",
            "id": str(next(self.harness.message_ids)),
            "sender": self.sender,
            "mentioned": False,
        }
        return InboundMessage(text=text, **(usual | fields))

    async def says(self, text: str, **fields: Any) -> Receipt:
        """Write, and wait until all that follows without time passing has happened."""
        receipt = await self.harness.gateway.receive(self.message(text, **fields))
        await self.harness.clock.advance()
        return receipt
