"""The built-in agent: ask the model, run the tools that it calls, and ask again.

It keeps nothing that is not in `turn.context`, so a resumed run takes the same path as a new one.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing

from openclaw_store.agent import compaction
from openclaw_store.agent.asking import Answer, Candidates, check_budget
from openclaw_store.agent.calling import ToolRunner
from openclaw_store.agent.functions import FunctionTool
from openclaw_store.agent.history import repaired, with_usable_ids
from openclaw_store.agent.images import recent_images, showing, unanswered
from openclaw_store.agent.message_tool import MESSAGE_TOOL, speaks_by_tool
from openclaw_store.agent.model import Model, ModelRequest
from openclaw_store.agent.own_entries import own_entries, up_to_own_last
from openclaw_store.agent.prompt import system_prompt
from openclaw_store.agent.protocol import (
    AgentEvent,
    Asking,
    Calling,
    CompactNext,
    Notice,
    OffersMessageTool,
    Revised,
    Turn,
)
from openclaw_store.agent.sizes import context_tokens, tokens_in, tokens_of
from openclaw_store.agent.tool import Tool, Toolbox, is_offered
from openclaw_store.errors import ConfigError, RunError
from openclaw_store.outbound.reasoning import without_reasoning
from openclaw_store.redaction import Redactor
from openclaw_store.values.session import COMPACTING

MAX_OVERFLOWS = 4
"""How often one request is made smaller before the run gives up."""

_IMAGE_REFUSED = "The model's provider would not accept an image, so I am going on without it."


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

    async def run(self, turn: Turn) -> AsyncIterator[AgentEvent]:
        if turn.kind in COMPACTING:
            events = compaction.compact(self._model, turn)
        else:
            yield OffersMessageTool()
            tools = ToolRunner(turn, await self._offered(turn), self._redactor)
            events = _Run(self._model, turn, tools).steps()
        async with aclosing(events):
            async for event in events:
                yield event

    async def _offered(self, turn: Turn) -> dict[str, Tool]:
        tools = dict(self._tools)
        for toolbox in self._toolboxes:
            for tool in await toolbox.tools():
                tools.setdefault(tool.spec.name, tool)
        return {name: tool for name, tool in tools.items() if is_offered(name, turn.policy)}


class _Run:
    def __init__(self, model: Model, turn: Turn, tools: ToolRunner) -> None:
        self._model = model
        self._turn = turn
        self._tools = tools
        self._candidates = Candidates(turn.policy.models, turn.clock)
        self._overflows = 0

    async def steps(self) -> AsyncGenerator[AgentEvent]:
        turn = self._turn
        asked = sum(bool(entry.tool_calls) for entry in own_entries(turn))
        resumed = turn.attempt > 1
        while True:
            if asked:
                async for called in self._call_tools(in_doubt=resumed):
                    yield called
                if asked >= turn.policy.max_model_calls:
                    raise RunError("step_limit", f"no answer after {asked} model calls")
                await turn.steered()
            async with aclosing(self._ask()) as events:
                async for event in events:
                    yield event
            if not isinstance(event, Calling):
                return
            asked, resumed = asked + 1, False

    async def _call_tools(self, *, in_doubt: bool) -> AsyncIterator[AgentEvent]:
        """Give a result to each of the run's latest calls that has none."""
        own = own_entries(self._turn)
        plan = next(entry for entry in reversed(own) if entry.tool_calls)
        done = {entry.call_id for entry in own if entry.id > plan.id}
        for call in plan.tool_calls:
            if call.id not in done:
                yield await self._tools.run(call, plan, in_doubt=in_doubt)
                in_doubt = False

    async def _ask(self) -> AsyncGenerator[AgentEvent]:
        """Get one answer, in however many tries. If it calls tools, `Calling` comes last."""
        turn = self._turn
        self._candidates.start_over()
        self._overflows = 0
        if context_tokens(turn.context) > self._candidates.current.context_tokens:
            async for event in self._make_room():
                yield event
        while True:
            await check_budget(turn)
            yield Asking(self._candidates.current)
            answer = Answer(self._model, await self._request(), turn.clock)
            try:
                async with aclosing(answer.deltas()) as deltas:
                    async for delta in deltas:
                        yield delta
                self._require_substance(answer)
                break
            except RunError as error:
                if answer.usage:
                    yield answer.usage
                async for event in self._recover(error, answer.request):
                    yield event
        for event in self._closing(answer):
            yield event

    async def _request(self) -> ModelRequest:
        turn, model = self._turn, self._candidates.current
        images = await recent_images(turn) if model.takes_images else {}
        entries = repaired(up_to_own_last(turn), images)
        return ModelRequest(
            model, system_prompt(turn), entries, self._tools.specs, turn.policy.thinking, images
        )

    def _require_substance(self, answer: Answer) -> None:
        turn = self._turn
        if answer.calls or without_reasoning(answer.text).strip():
            return
        may_be_silent = turn.reply_policy.allows_silence(internal=turn.kind == "internal")
        if may_be_silent or speaks_by_tool(turn.policy, turn.reply_policy):
            return
        own = own_entries(self._turn)
        has_said = bool(own) and own[-1].role == "assistant"
        results = (entry for entry in own if entry.role == "tool")
        if not has_said and not any(e.media or e.tool_name == MESSAGE_TOOL.name for e in results):
            raise RunError("empty", "the answer was empty", provider=answer.request.model.provider)

    def _closing(self, answer: Answer) -> Iterator[AgentEvent]:
        context = self._turn.context
        if answer.usage:
            yield answer.usage
        if answer.replay:
            yield answer.replay
        if answer.calls:
            taken = {call.id for entry in context for call in entry.tool_calls}
            yield Calling(with_usable_ids(answer.calls, taken))
            return
        counted = answer.usage.tokens if answer.usage else 0
        tokens = counted or context_tokens(context) + tokens_in(answer.text)
        if compaction.is_due(self._turn, answer.request.model, tokens):
            yield CompactNext()

    async def _recover(self, error: RunError, request: ModelRequest) -> AsyncIterator[AgentEvent]:
        """Change whatever gives the next try a chance, or raise."""
        context = self._turn.context
        shown = showing(context, request.images)
        untried = showing(unanswered(context), request.images)
        if error.kind == "context_overflow":
            self._overflows += 1
            before = sum(map(tokens_of, context))
            if self._overflows <= MAX_OVERFLOWS:
                async for event in self._make_room():
                    yield event
            if sum(map(tokens_of, self._turn.context)) < before:
                return
            if not shown:
                raise error
        elif not _blames_an_image(error, shown=bool(shown), untried=bool(untried)):
            await self._candidates.failed(error)
            return
        already_told = any(entry.images_refused for entry in own_entries(self._turn))
        for entry in untried or shown:
            yield Revised(entry._replace(images_refused=True))
        if not already_told:
            yield Notice(_IMAGE_REFUSED)

    def _make_room(self) -> AsyncIterator[AgentEvent]:
        """The window may be smaller than configured, so aim well under what did not fit."""
        turn = self._turn
        limit = compaction.threshold(self._candidates.current, turn.policy.compaction)
        room = min(sum(map(tokens_of, turn.context)) // 3, limit)
        return compaction.make_room(self._model, turn, room)


def _blames_an_image(error: RunError, *, shown: bool, untried: bool) -> bool:
    if error.kind == "image_refused":
        return shown
    # A plain refusal of a request with a new image may be about the image, in other words.
    return untried and error.kind in ("other", "rejected") and not error.retryable
