"""One attempt at a run: takes the agent's events, presents them, and commits each step."""

import logging
import traceback
from collections import deque
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace

from pydantic import JsonValue

from openclaw_store.agent import protocol
from openclaw_store.agent.asking import check_budget
from openclaw_store.agent.message_tool import speaks_by_tool
from openclaw_store.agent.model import CutOff, Reasoning, Replay, Text, Working
from openclaw_store.agent.protocol import Agent, AgentEvent
from openclaw_store.clock import MINUTE
from openclaw_store.errors import RunError, StoreError
from openclaw_store.machine import events
from openclaw_store.outbound.long_replies import cut_if_long
from openclaw_store.outbound.presenter import Presenter, Spoken
from openclaw_store.runtime.feed import Delta, Feed
from openclaw_store.runtime.live_turn import LiveTurn
from openclaw_store.values.inbound import File, Media, well_formed
from openclaw_store.values.reply import Reply
from openclaw_store.values.session import COMPACTING
from openclaw_store.values.transcript import Entry, ToolCall, Usage

log = logging.getLogger(__name__)

SLOW_AFTER = 2 * MINUTE
TRACEBACK_FRAMES = 8


class Attempt:
    def __init__(
        self, agent: Agent, turn: LiveTurn, feed: Feed, explain: Callable[[Exception | str], str]
    ) -> None:
        self._agent = agent
        self._turn = turn
        self._run_id = turn.run_id
        self._feed = feed
        self._explain = explain
        self._configured_replies = turn.reply_policy
        if turn.reply_policy.message_tool_only:  # until the agent says that it has the tool
            turn.reply_policy = replace(turn.reply_policy, message_tool_only=False)
        self._presenter = Presenter(turn)
        self._pace = _Pace(turn)
        self._model = turn.policy.models[0].ref
        self._usage: Usage | None = None
        self._replay: JsonValue = None
        self._unstarted_calls: deque[ToolCall] = deque()
        self._media: list[Media] = []
        self._compact_next = False

    async def run(self) -> None:
        try:
            await self._turn.download()
            await self._turn.report(await self._answer())
        except Exception as error:
            await self._fail(error)
        finally:
            self._pace.close()
            self._presenter.close()

    async def _answer(self) -> events.RunCompleted:
        turn = self._turn
        if turn.kind in COMPACTING and not getattr(self._agent, "compacts", False):
            notice = Reply("notice", "This agent does not compact its context.")
            return events.RunCompleted(self._run_id, None, (notice,))
        if not getattr(self._agent, "announces_calls", False):
            await check_budget(turn)
        stream = self._agent.run(turn)
        try:
            async for event in stream:
                self._pace.moved()
                if type(event) is Text:
                    self._presenter.text(event.text)
                    if self._feed.listeners:
                        delta = Delta(turn.session_key, self._run_id, "text", event.text)
                        self._feed.publish([delta])
                else:
                    await self._handle(event)
        finally:
            if isinstance(stream, AsyncGenerator):
                await stream.aclose()
        if turn.kind in COMPACTING:
            return events.RunCompleted(self._run_id, None)
        last = self._usage or Usage()
        spoken = await self._presenter.finish(turn.usage.plus(last), self._media, last.tokens)
        entry = self._entry(spoken)._replace(media=tuple(self._media))
        replies = await cut_if_long(spoken.replies, turn)
        return events.RunCompleted(self._run_id, entry, replies, self._compact_next)

    async def _handle(self, event: AgentEvent) -> None:
        turn, run_id, presenter = self._turn, self._run_id, self._presenter
        match event:
            case Reasoning(text):
                presenter.reasoning(text)
                self._feed.publish([Delta(turn.session_key, run_id, "reasoning", text)])
            case Usage():
                self._usage = self._usage.plus(event) if self._usage else event
            case protocol.Asking(model):
                self._write_off_call()
                self._model = model.ref
                presenter.asking(model)
                self._feed.publish([Delta(turn.session_key, run_id, "restart")])
                if turn.has_said:
                    turn.has_said = False
                    await turn.commit(events.AnswerRestarted(run_id))
            case Working() | CutOff():
                pass
            case protocol.OffersMessageTool():
                self._keep_text_private()
            case Replay(data):
                self._replay = data
            case protocol.Calling(calls):
                spoken = presenter.calling()
                self._unstarted_calls = deque(calls)
                calls = tuple(ToolCall(*map(well_formed, call)) for call in calls)
                await self._step(self._entry(spoken)._replace(tool_calls=calls), spoken.replies)
                turn.has_said = False
            case protocol.Called(result, say, media, real):
                await self._step(result, presenter.tool_finished(result, say, media), progress=real)
            case protocol.Compacted(summary, keep_from):
                await turn.commit(events.ContextCompacted(run_id, _storable(summary), keep_from))
            case protocol.Revised(entry):
                await turn.commit(events.EntryRevised(run_id, _storable(entry)))
            case protocol.Notice(text):
                presenter.interjected()
                await turn.commit(events.StepTaken(run_id, None, (Reply("notice", text),)))
            case protocol.CompactNext():
                self._compact_next = True
            case File():
                self._media.append(await turn.files.save(event))
            case _:
                raise TypeError(f"an agent cannot yield {type(event).__name__}; yield Text(...)")

    def _keep_text_private(self) -> None:
        turn, configured = self._turn, self._configured_replies
        if turn.reply_policy is not configured and speaks_by_tool(turn.policy, configured):
            turn.reply_policy = configured
            self._presenter.close()
            self._presenter = Presenter(turn)

    async def _step(self, entry: Entry, replies: list[Reply], *, progress: bool = False) -> None:
        if self._unstarted_calls:
            replies = [*replies, *self._presenter.tool_started(self._unstarted_calls.popleft())]
        if replies:
            self._presenter.interjected()
        ready = await cut_if_long(replies, self._turn)
        step = events.StepTaken(self._run_id, _storable(entry), ready, progress=progress)
        await self._turn.commit(step)

    def _entry(self, spoken: Spoken) -> Entry:
        """The assistant message that has just ended."""
        entry = Entry(
            "assistant",
            well_formed(spoken.content),
            reasoning=spoken.reasoning and well_formed(spoken.reasoning),
            model=self._model,
            usage=self._usage,
            replay=self._replay,
        )
        self._usage = self._replay = None
        return entry

    def _write_off_call(self) -> None:
        if self._usage:
            self._turn.report(events.UsageWasted(self._run_id, self._model, self._usage))
        self._usage = self._replay = None

    async def _fail(self, error: Exception) -> None:
        failure = error if isinstance(error, RunError) else RunError("other", self._explain(error))
        detail = self._explain(failure.detail)
        if isinstance(error, RunError | StoreError):
            log.warning("Run %d failed (%s): %s", self._run_id, failure.kind, detail)
        else:
            log.error("Run %d failed: %s", self._run_id, detail)
            # Not `exc_info`, which would log the error's text with its secrets.
            frames = traceback.format_tb(error.__traceback__, limit=-TRACEBACK_FRAMES)
            log.debug("Its traceback:\n%s", self._explain("".join(frames)))
        self._write_off_call()
        await self._presenter.settle()
        await self._turn.report(
            events.RunFailed(self._run_id, failure.kind, detail, failure.provider)
        )


class _Pace:
    """Notices a run that has stopped moving, and that it moves again."""

    def __init__(self, turn: LiveTurn) -> None:
        self._turn = turn
        self._now = turn.clock.elapsed
        self._moved_at = self._now()
        self._slow = False
        self._timer = turn.clock.call_later(SLOW_AFTER, self._look)

    def moved(self) -> None:
        self._moved_at = self._now()
        if self._slow:
            self._slow = False
            self._turn.report(events.PaceChanged(self._turn.run_id, slow=False))
            self._look()

    def close(self) -> None:
        self._timer.cancel()

    def _look(self) -> None:
        turn = self._turn
        if (left := self._moved_at + SLOW_AFTER - self._now()) > 0:
            self._timer = turn.clock.call_later(left, self._look)
            return
        self._slow = True
        log.warning(
            "Run %d in %s is slow: no progress for 2 minutes", turn.run_id, turn.session_key
        )
        turn.report(events.PaceChanged(turn.run_id, slow=True))


def _storable(entry: Entry) -> Entry:
    return entry._replace(
        content=well_formed(entry.content),
        details=entry.details and well_formed(entry.details),
        call_id=entry.call_id and well_formed(entry.call_id),
        tool_name=entry.tool_name and well_formed(entry.tool_name),
    )
