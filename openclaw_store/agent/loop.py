"""The built-in agent: ask the model, run the tools that it calls, and ask again.

A run needs nothing that is not in `turn.context`, so a resumed one takes the path of a new one.
"""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing

from openclaw_store.agent.asking import Asker, LearnedWindows, StreamedAnswer, empty_answer
from openclaw_store.agent.calling import ToolRunner
from openclaw_store.agent.compaction import compact
from openclaw_store.agent.functions import FunctionTool
from openclaw_store.agent.history import with_usable_ids
from openclaw_store.agent.message_tool import MESSAGE_TOOL, speaks_by_tool
from openclaw_store.agent.model import Model, Text
from openclaw_store.agent.prompt import explain_internal_turn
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
from openclaw_store.agent.sizes import compaction_threshold, context_tokens, tokens_in
from openclaw_store.agent.tool import Tool, Toolbox, is_offered
from openclaw_store.errors import ConfigError, RunError
from openclaw_store.limits import MAX_CONTEXT_ENTRIES
from openclaw_store.outbound.silence import visible_text
from openclaw_store.redaction import Redactor
from openclaw_store.values.session import COMPACTING
from openclaw_store.values.transcript import Entry, ToolCall

_MANY_ENTRIES = MAX_CONTEXT_ENTRIES * 9 // 10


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

    async def run(self, turn: Turn) -> AsyncGenerator[AgentEvent]:
        if turn.kind in COMPACTING:
            await compact(self._model, turn, self._windows.of(turn, turn.policy.models[0]))
            return
        yield OffersMessageTool()
        if turn.kind == "internal":
            await explain_internal_turn(turn)
        tools = ToolRunner(turn, await self._offered(turn), self._redactor)
        asker = Asker(self._model, turn, tools.specs, self._builder, self._windows)
        steps = sum(bool(entry.tool_calls) for entry in own_entries(turn))
        in_doubt = turn.attempt > 1
        while True:
            if steps:
                for call, plan in _calls_without_result(turn):
                    yield await tools.run(call, plan, in_doubt=in_doubt)
                    in_doubt = False
                if steps >= turn.policy.max_model_calls:
                    raise RunError("step_limit", f"no answer after {steps} model calls")
                await turn.steered()
            async with aclosing(_ask(turn, asker)) as events:
                async for event in events:
                    yield event
            if not isinstance(event, Calling):
                return
            steps, in_doubt = steps + 1, False

    async def _offered(self, turn: Turn) -> dict[str, Tool]:
        tools = dict(self._tools)
        for toolbox in self._toolboxes:
            for tool in await toolbox.tools():
                tools.setdefault(tool.spec.name, tool)
        return {name: tool for name, tool in tools.items() if is_offered(name, turn.policy)}


def _calls_without_result(turn: Turn) -> list[tuple[ToolCall, Entry]]:
    """Those of the run's latest calls, each with the entry that made it."""
    own = own_entries(turn)
    plan = next(entry for entry in reversed(own) if entry.tool_calls)
    done = {entry.call_id for entry in own if entry.id > plan.id}
    return [(call, plan) for call in plan.tool_calls if call.id not in done]


async def _ask(turn: Turn, asker: Asker) -> AsyncGenerator[AgentEvent]:
    """Get one answer, in however many tries. If it calls tools, `Calling` comes last."""
    asker.chain.start_over()
    recovery = Recovery(asker)
    remind = False
    while True:
        if asker.size(entries := asker.selection()) > asker.window:
            await recovery.fit()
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
        elif error.kind == "empty" and _deserves_reminder(turn, answer, entries[-1]):
            remind = True
            continue
        await recovery.after(error, answer, entries)
    if answer.replay:
        yield answer.replay
    if answer.calls:
        taken = {call.id for entry in turn.context for call in entry.tool_calls}
        calls = [_with_offered_name(call, answer) for call in answer.calls]
        yield Calling(with_usable_ids(calls, taken))
    elif _compaction_is_due(turn, asker, answer):
        yield CompactNext()


def _deserves_reminder(turn: Turn, answer: StreamedAnswer, last: Entry) -> bool:
    """After a tool; or if it only reasoned or wrote a call as text, and there is no other model."""
    may_do_better = len(turn.policy.models) == 1 and not answer.cut_off
    return last.role == "tool" or (may_do_better and answer.wrote_something)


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


def _with_offered_name(call: ToolCall, answer: StreamedAnswer) -> ToolCall:
    """Servers leave parts of their template on a name, as in `functions.find<|channel|>`."""
    bare = call.name.partition("<")[0].strip().removeprefix("functions.").partition(":")[0]
    is_known = any(tool.name == bare for tool in answer.request.tools)
    return call._replace(name=bare) if is_known else call


def _compaction_is_due(turn: Turn, asker: Asker, answer: StreamedAnswer) -> bool:
    counted = answer.usage.tokens if answer.usage else 0
    tokens = counted or context_tokens(turn.context) + tokens_in(answer.text)
    window = asker.windows.of(turn, turn.policy.models[0])
    is_large = tokens > compaction_threshold(window, turn.policy.compaction)
    return is_large or len(turn.context) >= _MANY_ENTRIES
