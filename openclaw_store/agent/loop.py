"""The built-in agent: ask the model, run the tools that it calls, and ask again.

A run needs nothing that is not in `turn.context`, so a resumed one takes the path of a new one.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing

from openclaw_store.agent import compaction
from openclaw_store.agent.asking import Asker, LearnedWindows
from openclaw_store.agent.calling import ToolRunner
from openclaw_store.agent.functions import FunctionTool
from openclaw_store.agent.history import with_usable_ids
from openclaw_store.agent.message_tool import MESSAGE_TOOL, speaks_by_tool
from openclaw_store.agent.model import Model, Text
from openclaw_store.agent.model_calls import StreamedAnswer, empty_answer
from openclaw_store.agent.protocol import (
    AgentEvent,
    Calling,
    CompactNext,
    OffersMessageTool,
    Turn,
    own_entries,
)
from openclaw_store.agent.recovery import Recovery
from openclaw_store.agent.requests import RequestBuilder
from openclaw_store.agent.sizes import context_tokens, tokens_in
from openclaw_store.agent.tool import Tool, Toolbox, is_offered
from openclaw_store.errors import ConfigError, RunError
from openclaw_store.outbound.silence import visible_text
from openclaw_store.redaction import Redactor
from openclaw_store.values.session import COMPACTING


class ToolLoop:
    resumable = True
    compacts = True
    announces_calls = True

    def __init__(
        self,
        model: Model,
        tools: Sequence[Tool | Toolbox | Callable[..., object]] = (),
        *,
        redactor: Redactor | None = None,
    ) -> None:
        """`redactor` masks secrets in the errors and details of tools."""
        self._redactor = redactor or Redactor()
        self._model = model
        self._tools: dict[str, Tool] = {}
        self._toolboxes: list[Toolbox] = []
        for given in tools:
            if isinstance(given, Toolbox):
                self._toolboxes.append(given)
                continue
            tool = given if isinstance(given, Tool) else FunctionTool(given)
            if self._tools.setdefault(tool.spec.name, tool) is not tool:
                raise ConfigError(f"two tools are named {tool.spec.name}; rename one")
        self._builder = RequestBuilder()
        self._windows = LearnedWindows()

    def run(self, turn: Turn) -> AsyncIterator[AgentEvent]:
        if turn.kind in COMPACTING:
            window = self._windows.of(turn, turn.policy.models[0])
            return compaction.compact(self._model, turn, window)
        return self._answer(turn)

    async def _answer(self, turn: Turn) -> AsyncGenerator[AgentEvent]:
        yield OffersMessageTool()
        tools = ToolRunner(turn, await self._offered(turn), self._redactor)
        asker = Asker(self._model, turn, tools.specs, self._builder, self._windows)
        asked = sum(bool(entry.tool_calls) for entry in own_entries(turn))
        resumed = turn.attempt > 1
        while True:
            if asked:
                async for called in _call_tools(turn, tools, in_doubt=resumed):
                    yield called
                if asked >= turn.policy.max_model_calls:
                    raise RunError("step_limit", f"no answer after {asked} model calls")
                await turn.steered()
            async with aclosing(_ask(turn, asker)) as events:
                async for event in events:
                    yield event
            if not isinstance(event, Calling):
                return
            asked, resumed = asked + 1, False

    async def _offered(self, turn: Turn) -> dict[str, Tool]:
        tools = dict(self._tools)
        for toolbox in self._toolboxes:
            for tool in await toolbox.tools():
                tools.setdefault(tool.spec.name, tool)
        return {name: tool for name, tool in tools.items() if is_offered(name, turn.policy)}


async def _call_tools(
    turn: Turn, tools: ToolRunner, *, in_doubt: bool
) -> AsyncIterator[AgentEvent]:
    """Give a result to each of the run's latest calls that has none."""
    own = own_entries(turn)
    plan = next(entry for entry in reversed(own) if entry.tool_calls)
    done = {entry.call_id for entry in own if entry.id > plan.id}
    for call in plan.tool_calls:
        if call.id not in done:
            yield await tools.run(call, plan, in_doubt=in_doubt)
            in_doubt = False


async def _ask(turn: Turn, asker: Asker) -> AsyncGenerator[AgentEvent]:
    """Get one answer, in however many tries. If it calls tools, `Calling` comes last."""
    asker.chain.start_over()
    recovery = Recovery(asker)
    remind = False
    while True:
        if asker.size(entries := asker.selection()) > asker.window:
            async for event in recovery.fit():
                yield event
            entries = asker.selection()
        answer = await asker.ask(entries, remind=remind)
        async with aclosing(answer.events(turn.clock)) as events:
            async for event in events:
                yield event
        if not answer.error and answer.is_empty and (answer.cut_off or not _may_be_empty(turn)):
            yield answer.failing(empty_answer())
        if not (error := answer.error):
            break
        if remind and error.kind in ("empty", "rejected"):
            if unsent := _text_before_calls(turn):
                yield Text(unsent)
                return
            remind, error = False, empty_answer(error.provider)
        elif error.kind == "empty" and entries[-1].role == "tool":
            remind = True
            continue
        async with aclosing(recovery.after(error, answer.request, entries)) as events:
            async for event in events:
                yield event
    for event in _closing(turn, asker, answer):
        yield event


def _may_be_empty(turn: Turn) -> bool:
    """Whether the chat has had its reply already, or needs none."""
    own = own_entries(turn)
    results = (entry for entry in own if entry.role == "tool")
    has_said = bool(own) and own[-1].role == "assistant"
    if has_said or any(entry.media or entry.tool_name == MESSAGE_TOOL.name for entry in results):
        return True
    if speaks_by_tool(turn.policy, turn.reply_policy):
        return True
    if _text_before_calls(turn):
        return turn.reply_policy.blocks is not None  # Only blocks have shown that text.
    return turn.reply_policy.allows_silence(internal=turn.kind == "internal")


def _text_before_calls(turn: Turn) -> str:
    """The latest text that came with a tool call. Some models put their whole answer there."""
    texts = (entry.content for entry in reversed(own_entries(turn)) if entry.tool_calls)
    return next((text for text in texts if visible_text(text)), "")


def _closing(turn: Turn, asker: Asker, answer: StreamedAnswer) -> Iterator[AgentEvent]:
    if answer.replay:
        yield answer.replay
    if answer.calls:
        taken = {call.id for entry in turn.context for call in entry.tool_calls}
        yield Calling(with_usable_ids(answer.calls, taken))
        return
    counted = answer.usage.tokens if answer.usage else 0
    tokens = counted or context_tokens(turn.context) + tokens_in(answer.text)
    if compaction.is_due(turn, asker.windows.of(turn, turn.policy.models[0]), tokens):
        yield CompactNext()
