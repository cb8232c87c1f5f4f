"""A live run as its agent (`Turn`) and its presenter (`PresentedRun`) see it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from itertools import takewhile
from typing import Any

from openclaw_store.agent.protocol import AgentEvent, TurnKind, own_entries
from openclaw_store.engine.engine import Engine
from openclaw_store.inbound.framing import undated
from openclaw_store.machine import queue
from openclaw_store.machine.events import (
    DraftOpened,
    EntryRevised,
    Event,
    ModelCalled,
    RunEvent,
    RunFailed,
    SteersTaken,
    StepTaken,
)
from openclaw_store.machine.rules import is_live
from openclaw_store.runtime.downloads import Downloader
from openclaw_store.tasks import Tasks
from openclaw_store.values.calls import ModelCall
from openclaw_store.values.inbound import Sender, well_formed
from openclaw_store.values.reply import DraftKind, Reply
from openclaw_store.values.session import Message, Run, Session
from openclaw_store.values.transcript import Entry, Usage


class LiveTurn:
    emit: Callable[[AgentEvent], Awaitable[None]]
    """Set by the attempt, while it lasts."""

    def __init__(
        self,
        engine: Engine,
        session: Session,
        run: Run,
        downloader: Downloader,
        tasks: Tasks,
    ) -> None:
        taken, policies = session.having("running"), engine.policies
        first = taken[0]
        self.run_id = run.id
        self.attempt = run.attempts
        self.kind: TurnKind = "internal" if first.kind == "delivery" else first.kind
        self.internal = self.kind == "internal"
        self.is_heartbeat = first.is_heartbeat
        self.approved_call = first.call
        self.mentioned = any(message.access.mentioned for message in taken)
        self.session_key = session.key
        self.route = run.route
        self.chat_type = first.inbound.chat_type
        overrides = queue.overrides_for(session, taken)
        self.policy = policies.turn(session.agent_id, overrides, first.inbound, first.is_heartbeat)
        self.reply_policy = policies.reply(*run.route[:2], self.chat_type, session.agent_id)
        self.policies = policies
        self.may_send = policies.may_send(run.route.channel, self.chat_type, session.key)
        self.channel = downloader.registry.find(*run.route[:2])
        self.files = downloader.files
        self.clock = engine.clock
        self.random = engine.random
        self.has_said = False
        """Blocks have gone out since the model was last asked."""
        self._engine = engine
        self._downloader = downloader
        self._tasks = tasks
        self._last_seen = session, run

    def report(self, event: Event) -> asyncio.Future[None]:
        return self._engine.tell(self.session_key, event)

    def report_call(self, call: ModelCall) -> asyncio.Future[None]:
        """Record a model call that left no entry, even if the run has just ended."""
        return self.report(ModelCalled(self._committed[1], call))

    async def commit(self, event: RunEvent) -> None:
        """An agent that outlives its run, by ignoring its cancellation, gets no further."""
        await self.report(event)
        session = self._engine.session(self.session_key)
        if session is None or not is_live(session, self.run_id):
            raise asyncio.CancelledError

    async def download(self) -> None:
        """Fetch the attachments that the context still lacks."""
        for entry in [entry for entry in self.context if entry.downloads]:
            complete = await self._downloader.complete(entry, self.context, self.policy)
            await self.commit(EntryRevised(self.run_id, complete))

    @property
    def usage(self) -> Usage:
        return self._committed[1].usage

    @property
    def text(self) -> str:
        prompts = (e for e in self.context if e.run_id == self.run_id and e.role == "user")
        return (
            undated(prompt.model_text) if (prompt := next(prompts, None)) else self._taken[0].words
        )

    @property
    def history(self) -> Sequence[Entry]:
        return [e for e in self.context if e.run_id != self.run_id or e.role == "summary"]

    @property
    def context(self) -> Sequence[Entry]:
        return self._committed[0].context

    @property
    def sender(self) -> Sender | None:
        return self._taken[-1].inbound.sender

    @property
    def is_owner(self) -> bool:
        return all(message.access.owner for message in self._taken)

    @property
    def is_member(self) -> bool:
        return all(m.access.owner or (m.access.member and m.inbound.sender) for m in self._taken)

    async def steered(self) -> Sequence[Entry]:
        began = waited_until = self.clock.now()
        while waiting := queue.steers(self._committed[0]):
            quiet_at = queue.quiet_at(waiting, began, most_windows=1)
            if quiet_at <= waited_until:
                break
            await self.clock.sleep(quiet_at - waited_until)
            waited_until = quiet_at
        if not waiting:
            return ()
        newest = max((entry.id for entry in self.context), default=0)
        await self.commit(SteersTaken(self.run_id))
        await self.download()
        return [entry for entry in self.context if entry.id > newest and entry.role == "user"]

    async def spent_today(self) -> Usage:
        return await self._engine.spent_today(self.policy.agent_id)

    @property
    def answering(self) -> Sequence[str | None]:
        return [message.reply_target for message in self._taken]

    @property
    def has_replied(self) -> bool:
        return self.has_said or self._committed[1].replied

    @property
    def said(self) -> str:
        latest = reversed(own_entries(self))
        unfinished = takewhile(lambda e: e.role == "assistant" and not e.tool_calls, latest)
        return "".join([entry.content for entry in unfinished][::-1])

    def draft(self, kind: DraftKind) -> str | None:
        run = self._committed[1]
        return run.preview_id if kind == "preview" else run.reasoning_draft_id

    def outbox_is_empty(self) -> bool:
        return not self._engine.has_unsent(self.route)

    def spawn(self, request: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        return self._tasks.spawn(request)

    def opened_draft(self, kind: DraftKind, platform_id: str) -> None:
        self.report(DraftOpened(self._committed[1], kind, platform_id))

    def say(self, replies: Sequence[Reply], said: str) -> None:
        self.has_said = True
        step = StepTaken(self.run_id, None, tuple(replies), well_formed(said), progress=True)
        self.report(step).add_done_callback(self._end_if_lost)

    def _end_if_lost(self, committed: asyncio.Future[None]) -> None:
        """Nobody waits for blocks to be stored, and an answer must not go on with a hole in it."""
        if error := committed.exception():
            cause = f"a part of the answer could not be stored: {type(error).__name__}"
            self.report(RunFailed(self.run_id, "other", cause))

    @property
    def _taken(self) -> list[Message]:
        return self._committed[0].having("running")

    @property
    def _committed(self) -> tuple[Session, Run]:
        """The session and the run as they are on disk, or as they last were while it lived."""
        session = self._engine.session(self.session_key)
        if session and session.run and session.run.id == self.run_id:
            self._last_seen = session, session.run
        return self._last_seen
