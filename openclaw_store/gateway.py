"""The library's front door: wires the pipeline to one SQLite file."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, suppress
from datetime import datetime
from os import PathLike
from pathlib import Path
from random import Random, SystemRandom
from typing import TYPE_CHECKING, Any, Literal, Self

from openclaw_store.agent.loop import ToolLoop
from openclaw_store.agent.model import Model
from openclaw_store.agent.protocol import Agent
from openclaw_store.agent.tool import Tool, Toolbox
from openclaw_store.channel import Channel, Receipt
from openclaw_store.clock import Clock, Millis
from openclaw_store.config import Config, Policies, parse_config
from openclaw_store.engine.engine import Commit, Engine
from openclaw_store.errors import ConfigError, GatewayError, StoreError
from openclaw_store.machine.timing import Timing
from openclaw_store.maintenance.housekeeping import Housekeeper, keep_pruning
from openclaw_store.media.speech import Transcriber
from openclaw_store.redaction import Redactor
from openclaw_store.runtime.controls import Controls
from openclaw_store.runtime.downloads import Downloader
from openclaw_store.runtime.feed import Feed, FeedEvent
from openclaw_store.runtime.health import Health, HealthMonitor
from openclaw_store.runtime.intake import Intake
from openclaw_store.runtime.outcomes import MessageResult, Outcomes
from openclaw_store.runtime.registry import ChannelRegistry
from openclaw_store.runtime.runner import Runner
from openclaw_store.runtime.scheduler import Scheduler
from openclaw_store.runtime.sender import OutboxSender
from openclaw_store.runtime.supervisor import ChannelHealth, ChannelSupervisor
from openclaw_store.store import schema
from openclaw_store.store.connection import Connection
from openclaw_store.store.files import explained
from openclaw_store.store.media import MediaFolder
from openclaw_store.tasks import Tasks
from openclaw_store.values.delivery import Delivery
from openclaw_store.values.inbound import (
    Attachment,
    ChatType,
    File,
    InboundMessage,
    Route,
    well_formed,
)
from openclaw_store.values.schedule import Schedule
from openclaw_store.values.session import Message, Run, Transition
from openclaw_store.values.transcript import Entry

MAX_ERROR_CHARS = 2000


class Gateway:
    """`async with Gateway(...)` runs in the caller's loop. It touches no signals, no logging
    set-up and no folder but the database's.

    Give it a `model`, with any `tools`, for the built-in loop; or an `agent` of your own; or
    both, with `agent` as a mapping from the ids of the agents that it stands in for.

    A `paused` gateway needs neither. It only commits what it is told: it does not listen, recover,
    run, send or meet a deadline. All that is left to the next one that opens the database.
    """

    def __init__(
        self,
        database: str | PathLike[str],
        *,
        config: Config | Mapping[str, Any] | None = None,
        channels: Iterable[Channel] = (),
        model: Model | None = None,
        tools: Sequence[Tool | Toolbox | Callable[..., Any]] = (),
        agent: Agent | Mapping[str, Agent] | None = None,
        transcriber: Transcriber | None = None,
        clock: Clock | None = None,
        random: Random | None = None,
        paused: bool = False,
    ) -> None:
        self.database = Path(database).absolute()
        self.clock = clock or Clock()
        self.files = MediaFolder(self.database, self.clock)
        self.redact = Redactor()
        self._policies = self._resolve(config or {})
        self._random = random or SystemRandom()
        settings = self.config.channels.account
        self._registry = ChannelRegistry(
            (c for c in channels if settings(c.name, c.account).enabled), self.files, paused=paused
        )
        self._feed = Feed()
        self._agents = agent if isinstance(agent, Mapping) else {}
        self._default_agent = None if isinstance(agent, Mapping) else agent
        if self._default_agent is None and model is not None:
            self._default_agent = ToolLoop(model, tools, redactor=self.redact)
        self._transcriber = transcriber
        self._paused = paused
        for agent_id in () if paused else self._policies.agent_ids:
            self._agent_for(agent_id)
        self._opened = AsyncExitStack()
        self._grace: Millis | None = None
        self._crashed = False

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            stack.enter_context(schema.claimed(self.database))
            with explained(self.database):
                await asyncio.to_thread(schema.prepare, self.database)
                opening = Connection.open(self.database, visiting=self._paused)
                await self._assemble(await stack.enter_async_context(opening))
            stack.push_async_callback(self._wind_down)
            if not self._paused:
                await self._engine.recover(self._is_resumable)
                for supervisor in self._supervisors:
                    self._listening.spawn(supervisor.keep_running(self._explain))
                self._listening.spawn(self._scheduler.run())
                self._listening.spawn(keep_pruning(self._engine, self.database))
            self._opened = stack.pop_all()
        return self

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Opening makes these parts, so to miss one is to use a gateway that is not open."""
            if name in ("controls", "_engine", "_intake", "_outcomes", "_supervisors"):
                raise StoreError("The gateway is not open. Use it inside `async with gateway:`.")
            raise AttributeError(f"'Gateway' object has no attribute {name!r}")

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def close(self, *, grace_ms: Millis | None = None) -> None:
        """Take no more work, give runs and sends a grace period, and leave the rest on disk."""
        self._grace = self.config.gateway.shutdown_grace_ms if grace_ms is None else grace_ms
        await self._opened.aclose()

    async def crash(self) -> None:
        """Stop as `kill -9` would, writing nothing more. For tests of recovery."""
        self._crashed = True
        await self.close(grace_ms=0)

    @property
    def config(self) -> Config:
        return self._policies.config

    @property
    def agent_ids(self) -> Sequence[str]:
        return self._policies.agent_ids

    def reconfigure(self, config: Config | Mapping[str, Any]) -> None:
        """Apply a config to later messages and runs. The channels stay as they are."""
        self._policies = self._resolve(config)
        self._engine.reconfigure(self._policies)
        self._scheduler.follow_config()

    async def receive(self, message: InboundMessage, *, earlier: Sequence[Entry] = ()) -> Receipt:
        """Commit a message. Once this returns, a crash cannot lose it.

        `earlier` entries go into the transcript before it, for a client that keeps its own history.
        """
        return (await self._intake.receive([message], earlier=earlier))[0]

    async def attach(self, file: File) -> Attachment:
        """Store a file, for a message on the local channel."""
        media = await self.files.save(file)
        return Attachment(ref=media.file, mime=file.mime, name=file.name, size=len(file.content))

    async def deliver(
        self,
        text: str,
        to: Route,
        *,
        chat_type: ChatType | None = None,
        id: str | None = None,
        choices: Sequence[str] = (),
        actor: str | None = None,
    ) -> Receipt:
        """Send exact text to a chat, and record it in that chat's transcript. Once per `id`.

        `choices` are the labels of buttons. An `actor` is recorded as its author, and audited.
        """
        return await self._intake.originate(
            "delivery", text, to, chat_type=chat_type, id=id, actor=actor, choices=choices
        )

    async def prompt(
        self,
        text: str,
        to: Route | None = None,
        *,
        chat_type: ChatType | None = None,
        session_key: str | None = None,
        parent_key: str | None = None,
        id: str | None = None,
        actor: str | None = None,
        owner: bool = True,
    ) -> Receipt:
        """Queue an internal turn, once per `id`.

        It runs in the named session, else the chat's, else the main one. Its answer goes `to` a
        chat, or to a parent session as another internal turn. Silence goes nowhere. In an owner's
        chat it has an owner's rights, unless `owner` is False.
        """
        return await self._intake.originate(
            "internal",
            text,
            to,
            chat_type=chat_type,
            id=id,
            actor=actor,
            owner=owner,
            session_key=session_key,
            parent_key=parent_key,
        )

    async def schedule(
        self,
        text: str,
        to: Route,
        *,
        kind: Literal["prompt", "text"] = "prompt",
        at: datetime | str | None = None,
        after_ms: Millis | None = None,
        every_ms: Millis | None = None,
        cron: str | None = None,
        tz: str | None = None,
        chat_type: ChatType | None = None,
        id: str | None = None,
        actor: str | None = None,
        owner: bool = True,
    ) -> Schedule:
        """`prompt` or `deliver` later: `at` a time, `after_ms`, `every_ms` or by a `cron` line.

        With the `id` of an earlier schedule it gives that one, and adds nothing.
        """
        timing = Timing(at, after_ms, every_ms, cron, tz)
        return await self._intake.schedule(
            kind, text, to, timing, chat_type=chat_type, id=id, actor=actor, owner=owner
        )

    async def outcome(self, message_id: int) -> MessageResult:
        """Wait for what becomes of a message."""
        return await self._outcomes.wait(message_id)

    def events(self) -> AbstractContextManager[AsyncIterator[FeedEvent]]:
        """`with gateway.events() as events:` follows each commit and each streamed piece."""
        return self._feed.follow()

    def health(self) -> Health:
        channels = [supervisor.health for supervisor in self._supervisors]
        return self._monitor.examine(
            channels, self._housekeeper.blocked_wal_bytes, self._scheduler.outlook.failing
        )

    async def _assemble(self, connection: Connection) -> None:
        registry, clock, explain = self._registry, self.clock, self._explain
        self._engine = engine = await Engine.open(
            connection, self._policies, registry.traits_of, clock, self._random, paused=self._paused
        )
        self.controls = Controls(engine, self.database)
        self._intake = Intake(engine, registry)
        self._outcomes = Outcomes(engine)
        self._sender = OutboxSender(engine, registry, self.files, explain)
        downloader = Downloader(registry, self.files, clock, explain, self._transcriber, engine)
        self._runner = Runner(engine, self._agent_for, downloader, self._feed, explain)
        self._housekeeper = Housekeeper(engine)
        self._scheduler = Scheduler(engine)
        self._monitor = HealthMonitor(engine)
        self._listening = Tasks()
        self._supervisors = [
            ChannelSupervisor(
                channel,
                clock,
                engine.cursors(*key),
                self._intake.receive,
                self._sender.report,
                self._sender.sent_file,
                ChannelHealth(*key, "starting", clock.now()),
            )
            for key, channel in registry.channels.items()
        ]
        engine.subscribe(
            self._sender.start,
            self._runner.start,
            self._outcomes.notice,
            self._scheduler.notice,
            self._monitor.notice,
            self._announce,
        )

    def _announce(self, commit: Commit) -> None:
        self._housekeeper.schedule_round()
        if self._feed.listeners:
            for kind in (Message, Run, Entry, Transition, Delivery):
                self._feed.publish(commit.records[kind].values())

    async def _wind_down(self) -> None:
        runs, sends = self._runner.tasks, self._sender.tasks
        self._engine.stopping = True
        self._sender.wind_down(self._grace or 0)
        self._listening.cancel()
        if self._grace:
            with suppress(TimeoutError):
                async with self.clock.timeout(self._grace):
                    while working := runs.running | sends.running:
                        await asyncio.wait(working)
        sends.cancel()
        runs.cancel()
        if not self._crashed:
            self._runner.suspend()
            self._sender.suspend()
        await self._engine.close(finish=not self._crashed)
        self._outcomes.close()
        self._feed.close()
        await self._housekeeper.close()
        for tasks in (self._listening, runs, sends):
            await tasks.close()
        for channel in self._registry.channels.values():
            await channel.close()

    def _resolve(self, config: Config | Mapping[str, Any]) -> Policies:
        parsed = config if isinstance(config, Config) else parse_config(config)
        self.redact.add(*parsed.secrets())
        return Policies(parsed)

    def _agent_for(self, agent_id: str) -> Agent:
        if agent := self._agents.get(agent_id, self._default_agent):
            return agent
        raise ConfigError(f"Nothing answers for agent {agent_id!r}. Pass a model or an agent.")

    def _is_resumable(self, agent_id: str) -> bool:
        return getattr(self._agents.get(agent_id, self._default_agent), "resumable", False)

    def _explain(self, error: Exception | str) -> str:
        """An error as it may be stored and logged: short, and with no secret in it."""
        if isinstance(error, Exception) and not isinstance(error, GatewayError):
            error = f"{type(error).__name__}: {error}".removesuffix(": ")
        return self.redact(well_formed(str(error)))[:MAX_ERROR_CHARS]
