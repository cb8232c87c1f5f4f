"""One attempt at a run: takes the agent's events, presents them, and commits each step."""

import asyncio
import json
import logging
import traceback
from collections import deque
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from typing import Any, Literal

from pydantic import JsonValue

from openclaw_store.agent import protocol
from openclaw_store.agent.calling import MAX_RESULT_TOKENS
from openclaw_store.agent.history import with_usable_ids
from openclaw_store.agent.message_tool import speaks_by_tool
from openclaw_store.agent.model import CutOff, Reasoning, Replay, Text, Working
from openclaw_store.agent.protocol import Agent, AgentEvent
from openclaw_store.agent.sizes import shortened
from openclaw_store.agent.spending import CallMeter, check_budget, load_listing, with_listed_windows
from openclaw_store.clock import MINUTE
from openclaw_store.config import DEMO_MODEL
from openclaw_store.config.policy import ModelSpec
from openclaw_store.errors import RunError, StoreError
from openclaw_store.machine import events
from openclaw_store.outbound.fitting import cut_ahead
from openclaw_store.outbound.notices import notice
from openclaw_store.outbound.presenter import EndedMessage, Presenter
from openclaw_store.runtime.feed import Delta, Feed
from openclaw_store.runtime.live_turn import LiveTurn
from openclaw_store.values.calls import CallStatus
from openclaw_store.values.inbound import File, Media, well_formed
from openclaw_store.values.reply import Reply
from openclaw_store.values.session import COMPACTING
from openclaw_store.values.transcript import Entry, ToolCall, Usage

log = logging.getLogger(__name__)

SLOW_AFTER = 2 * MINUTE
TRACEBACK_FRAMES = 8

_OUTPUT = (Text, Reasoning, Working)
_UNKNOWN_MODEL = ModelSpec("own", "unknown", is_local=True)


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
        self._watch = _SlowRunWatch(turn)
        model = turn.policy.models[0]
        assumed = _UNKNOWN_MODEL if model.ref == DEMO_MODEL else model
        self._meter = CallMeter(turn.policy, turn.clock, assumed)
        self._recorded: asyncio.Future[None] | None = None
        self._replay: JsonValue = None
        self._unstarted_calls: deque[ToolCall] = deque()
        self._media: list[Media] = []
        self._draft: list[str] = []
        self._compact_next = False

    async def run(self) -> None:
        place = self._turn.session_key, self._run_id
        self._feed.drafts[place] = self._draft
        self._turn.emit = self._take
        try:
            await self._turn.download()
            await self._turn.report(await self._answer())
        except Exception as error:
            await self._fail(error)
        finally:
            del self._turn.emit  # or the two would be garbage that refers to itself
            self._feed.drafts.pop(place, None)
            self._record_call("cancelled")
            self._watch.close()
            self._presenter.close()

    async def _answer(self) -> events.RunCompleted:
        turn, meter = self._turn, self._meter
        if turn.kind == "compact" and not getattr(self._agent, "compacts", False):
            return events.RunCompleted(self._run_id, None, self._notices("cannot_compact"))
        if not getattr(self._agent, "announces_calls", False):
            await check_budget(turn)
        turn.policy = await with_listed_windows(turn.policy, turn.clock)
        stream = self._agent.run(turn)
        try:
            async for event in stream:
                await self._take(event)
        finally:
            if isinstance(stream, AsyncGenerator):
                await stream.aclose()
        if turn.kind in COMPACTING:
            self._record_call()
            return events.RunCompleted(self._run_id, None)
        last, cut_off = meter.usage or Usage(), meter.cut_off
        ended = await self._presenter.finish(turn.usage.plus(last), self._media, last.tokens)
        replies = await self._cut_ahead(ended.replies)
        if cut_off and (turn.has_said or any(reply.kind == "answer" for reply in replies)):
            replies += self._notices("answer_cut_off")
        entry = self._entry(ended)._replace(media=tuple(self._media))
        return events.RunCompleted(self._run_id, entry, replies, self._compact_next, meter.end())

    async def _take(self, event: AgentEvent) -> None:
        turn, run_id, presenter, meter = self._turn, self._run_id, self._presenter, self._meter
        self._watch.moved()
        if meter.first_output_at is None and isinstance(event, _OUTPUT):
            meter.note_output()
        match event:
            case Text(text):
                presenter.text(text)
                self._draft.append(text)
                self._publish("text", text)
                if self._feed.listeners and (shown := presenter.take_visible()):
                    self._publish("visible", shown)
            case Working():
                pass
            case Reasoning(text):
                presenter.reasoning(text)
                self._publish("reasoning", text)
            case Usage():
                meter.add(event)
            case protocol.OffersMessageTool():
                self._keep_text_private()
            case protocol.Asking(model, purpose):
                self._record_call()
                if self._recorded:  # The budget counts only what is committed.
                    await asyncio.shield(self._recorded)
                await check_budget(turn)
                await load_listing(model, turn.clock)
                if purpose == "answer":
                    await self._restart_answer(model)
                meter.begin(event)
            case protocol.CallFailed(error):
                self._record_call("failed", self._explain(f"{error.kind}: {error.detail}"))
                await self._restart_answer(meter.model)
            case Replay(data):
                self._replay = data
            case CutOff():
                meter.cut_off = True
            case protocol.Calling(calls):
                ended = presenter.calling()
                self._unstarted_calls = deque(calls)
                calls = tuple(ToolCall(*map(well_formed, call)) for call in calls)
                entry = self._entry(ended)._replace(tool_calls=calls)
                await self._step(entry, ended.replies, call=meter.end())
                turn.has_said = False
            case protocol.Called():
                await self._store_result(event)
            case protocol.ModelUsed(name, usage):
                self._record_call()
                meter.name(turn.policies.catalog(turn.policy.agent_id).configured(name))
                await load_listing(meter.model, turn.clock)
                meter.add(usage)
            case protocol.ToolUsed():
                await self._store_tool_use(event)
            case protocol.Compacted(summary, keep_from):
                self._record_call()
                await turn.commit(events.ContextCompacted(run_id, _storable(summary), keep_from))
            case protocol.Revised(entry):
                await turn.commit(events.EntryRevised(run_id, _storable(entry)))
            case protocol.Notice(text):
                presenter.note_early_replies()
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

    async def _restart_answer(self, model: ModelSpec) -> None:
        """Forget the text that has not been sent. What has been joins the context."""
        self._replay = None
        self._presenter.asking(model)
        self._draft.clear()
        self._publish("restart")
        if self._turn.has_said:
            self._turn.has_said = False
            await self._turn.commit(events.AnswerRestarted(self._run_id))

    async def _store_result(self, called: protocol.Called) -> None:
        result = called.result
        replies = self._presenter.tool_finished(result, called.say, called.media, called.choices)
        await self._step(result, replies, progress=called.real, requests=called.requests)

    async def _store_tool_use(self, used: protocol.ToolUsed) -> None:
        """As a call and its result, like those of the built-in agent."""
        text = used.arguments
        text = text if isinstance(text, str) else json.dumps(dict(text), default=str)
        taken = {call.id for entry in self._turn.context for call in entry.tool_calls}
        calls = with_usable_ids([ToolCall("", well_formed(used.name), well_formed(text))], taken)
        self._unstarted_calls = deque(calls)
        await self._step(Entry("assistant", "", tool_calls=calls), [])
        outcome = str(used.result) if used.error is None else self._explain(str(used.error))
        result = Entry(
            "tool",
            shortened(outcome, MAX_RESULT_TOKENS),
            call_id=calls[0].id,
            tool_name=used.name,
            is_error=used.error is not None,
            duration_ms=used.duration_ms and round(used.duration_ms),
        )
        await self._store_result(protocol.Called(result))

    async def _step(self, entry: Entry, replies: list[Reply], **more: Any) -> None:
        if self._unstarted_calls:
            replies = [*replies, *self._presenter.tool_started(self._unstarted_calls.popleft())]
        if replies:
            self._presenter.note_early_replies()
        ready = await self._cut_ahead(replies)
        await self._turn.commit(events.StepTaken(self._run_id, _storable(entry), ready, **more))

    async def _cut_ahead(self, replies: list[Reply]) -> tuple[Reply, ...]:
        turn = self._turn
        return await cut_ahead(replies, turn.channel.traits, turn.reply_policy.chunking, turn.clock)

    def _entry(self, ended: EndedMessage) -> Entry:
        """The assistant message that has just ended."""
        replay, self._replay = self._replay, None
        self._draft.clear()
        return Entry(
            "assistant",
            well_formed(ended.content),
            reasoning=ended.reasoning and well_formed(ended.reasoning),
            model=self._meter.model.ref,
            usage=self._meter.usage,
            replay=replay,
        )

    def _record_call(self, status: CallStatus = "ok", error: str | None = None) -> None:
        """End the current model call, which leaves no entry to be stored with."""
        if call := self._meter.end(status, error):
            self._recorded = self._turn.report_call(call)

    def _notices(self, name: str) -> tuple[Reply, ...]:
        text = notice(self._turn.reply_policy, name)
        return (Reply("notice", text, verbatim=True),) if text else ()

    def _publish(
        self, kind: Literal["text", "reasoning", "visible", "restart"], text: str = ""
    ) -> None:
        if self._feed.listeners:
            self._feed.publish([Delta(self._turn.session_key, self._run_id, kind, text)])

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
        if (asking := self._meter.asking) and asking.purpose != "answer":
            self._record_call()  # It ended well, or `CallFailed` would have come.
        self._record_call("failed", detail)
        await self._presenter.settle()
        await self._turn.report(
            events.RunFailed(self._run_id, failure.kind, detail, failure.provider)
        )


class _SlowRunWatch:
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
