"""Asking a model: what a run sends, one call with its limits, and which model is tried next."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import aclosing

from pydantic_core import to_json

from openclaw_store.agent import sizes
from openclaw_store.agent.model import (
    CutOff,
    Model,
    ModelEvent,
    ModelRequest,
    Reasoning,
    Replay,
    Text,
    ToolSpec,
    Working,
)
from openclaw_store.agent.prompt import system_prompt
from openclaw_store.agent.protocol import AgentEvent, Asking, CallFailed, Turn, start_of_run
from openclaw_store.agent.requests import RequestBuilder, images_to_send, showing
from openclaw_store.agent.sizes import bytes_in, tokens_in, total_tokens
from openclaw_store.clock import DAY, MINUTE, SECOND, Clock, Millis, backoff
from openclaw_store.config.policy import ModelSpec
from openclaw_store.errors import RunError
from openclaw_store.limits import MAX_TEXT_BYTES
from openclaw_store.outbound.message import has_content
from openclaw_store.values.calls import CallPurpose, RequestRecord
from openclaw_store.values.inbound import well_formed
from openclaw_store.values.transcript import Entry, ToolCall, Usage

log = logging.getLogger(__name__)

MAX_TRIES = 3
MAX_RETRY_WAIT = MINUTE
MAX_CALLS_AT_ONCE = 128
MAX_REPLAY_BYTES = 4 * MAX_TEXT_BYTES

_PROGRESS = (Text, Reasoning, Working, ToolCall)
_WORKING = Working()
_WINDOWS_KEPT = 1024


class Asker:
    """Makes the requests of one run, for whichever model is `chain.current`."""

    def __init__(
        self,
        model: Model,
        turn: Turn,
        tools: Sequence[ToolSpec],
        builder: RequestBuilder,
        windows: "LearnedWindows",
    ) -> None:
        self.model = model
        self.turn = turn
        self.chain = ModelChain(turn.policy.models, turn.clock)
        self.windows = windows
        self._tools = tools
        self._builder = builder
        self._system = ""

    @property
    def window(self) -> int:
        return self.windows.of(self.turn, self.chain.current)

    @property
    def is_on_fallback(self) -> bool:
        return self.chain.current is not self.turn.policy.models[0]

    def selection(self) -> Sequence[Entry]:
        """The entries to send. A fallback that cannot take all gets the latest turns.

        So an outage never costs a session the history that its own model has room for.
        """
        turn = self.turn
        self._system = system_prompt(turn)
        entries = list(turn.context)
        # Text delivered since the run's last entry would pass for the start of its answer.
        while entries and entries[-1].run_id is None:
            entries.pop()
        if not self.is_on_fallback or self.size(entries) <= self.window * 9 // 10:
            return entries
        room = sizes.compaction_threshold(self.window, turn.policy.compaction) - self._overhead
        start = sizes.start_of_latest(entries, room, start_of_run(turn))
        if start and entries[0].role == "summary" and sizes.tokens_of(entries[0]) < room // 2:
            start = sizes.start_of_latest(entries, room // 2, start_of_run(turn))
            return [entries[0], *entries[start:]]
        return entries[start:]

    def size(self, entries: Sequence[Entry]) -> int:
        """A request's tokens. The last count serves, unless it may be of other entries."""
        if self.is_on_fallback:
            return self._overhead + total_tokens(entries)
        return sizes.context_tokens(entries, self._overhead)

    async def ask(self, entries: Sequence[Entry], *, remind: bool = False) -> "StreamedAnswer":
        turn, model = self.turn, self.chain.current
        images = await images_to_send(entries, turn.files) if model.takes_images else {}
        request = self._builder.build(
            model, self._system, entries, self._tools, turn.policy.thinking, images, remind=remind
        )
        return StreamedAnswer(self.model, *request)

    def probe(self, entries: Sequence[Entry], images: Mapping[str, bytes]) -> "StreamedAnswer":
        """A call whose answer is thrown away. It has those of `images` that `entries` show."""
        shown = (media.file for entry in showing(entries, images) for media in entry.media)
        images = {file: images[file] for file in shown if file in images}
        thinking = self.turn.policy.thinking
        request = self._builder.build(
            self.chain.current, self._system, entries, self._tools, thinking, images
        )
        return StreamedAnswer(self.model, *request, "probe")

    @property
    def _overhead(self) -> int:
        tools = self._builder.tool_list(self._tools)
        return tokens_in(self._system) + (tokens_in(tools.text) if tools else 0)


class StreamedAnswer:
    """One model call, and what it has produced so far."""

    def __init__(
        self,
        model: Model,
        request: ModelRequest,
        record: RequestRecord,
        purpose: CallPurpose = "answer",
    ) -> None:
        self.request = request
        self.calls: list[ToolCall] = []
        self.usage: Usage | None = None
        self.replay: Replay | None = None
        self.cut_off = False
        self.error: RunError | None = None
        self._model = model
        self._purpose = purpose
        self._record = record
        self._pieces: list[str] = []
        self.size = 0
        """The bytes that the model wrote, reasoning and calls included."""

    @property
    def text(self) -> str:
        """As it was written, with whatever has leaked into it."""
        return "".join(self._pieces)

    @property
    def is_empty(self) -> bool:
        return not (self.calls or has_content(self.text))

    @property
    def wrote_something(self) -> bool:
        """Even if it was only reasoning, or a tool call as text."""
        return self.size > bytes_in(self.text) or bool(self.text.strip())

    async def events(
        self, clock: Clock, deadline: Millis | None = None
    ) -> AsyncGenerator[AgentEvent]:
        """Make the call. A failure sets `error`. Only an `answer` shows its text."""
        spec, shown = self.request.model, self._purpose == "answer"
        yield Asking(spec, self._purpose, self._record, self._usage_so_far)
        idle = _IdleLimit(clock, spec.idle_timeout_ms, deadline)
        stream = None
        try:
            stream = self._model.stream(self.request)
            while (event := await idle.next_of(stream)) is not None:
                self._note(event)
                if isinstance(event, _PROGRESS):
                    yield event if shown and not isinstance(event, ToolCall) else _WORKING
            if self.cut_off and self.calls:
                raise RunError("other", "the answer was cut off in a tool call; raise maxTokens")
        except RunError as error:
            self.error = error
        except Exception as error:
            self.error = RunError("other", f"{type(error).__name__}: {error}")
        finally:
            idle.cancel()
            if isinstance(stream, AsyncGenerator):
                await stream.aclose()
        self.usage = self._usage_so_far() if self.error else self.usage or self._estimated_usage()
        if self.usage:
            yield self.usage
        if self.error:
            yield self.failing(self.error)
        elif self.cut_off:
            yield CutOff()

    async def complete(
        self, turn: Turn, deadline: Millis | None = None, *, may_be_empty: bool = False
    ) -> RunError | None:
        """Make a call of which the chat sees nothing. Gives its failure."""
        async with aclosing(self.events(turn.clock, deadline)) as events:
            async for event in events:
                await turn.emit(event)
        if not (self.error or may_be_empty) and self.is_empty:
            await turn.emit(self.failing(empty_answer()))
        return self.error

    def failing(self, error: RunError) -> CallFailed:
        """Count the call as failed."""
        error.provider = error.provider or self.request.model.provider
        self.error = error
        return CallFailed(error)

    def _usage_so_far(self) -> Usage | None:
        return self.usage or (self._estimated_usage() if self.size else None)

    def _estimated_usage(self) -> Usage | None:
        """Some servers report none, and nor does a call that is cut short. Both are billed."""
        request = self.request
        if not (request.model.base_url or request.model.rates):
            return None
        tools = (f"{tool.description}{tool.parameters}" for tool in request.tools)
        overhead = sum(map(tokens_in, (request.system, *tools)))
        asked = overhead + total_tokens(request.entries)
        return Usage(asked, self.size // sizes.BYTES_PER_TOKEN + 1)

    def _note(self, event: ModelEvent) -> None:
        match event:
            case Text():
                self._pieces.append(event.text)
                self.size += bytes_in(event.text)
            case Reasoning():
                self.size += bytes_in(event.text)
            case ToolCall():
                self.calls.append(ToolCall._make(map(well_formed, event)))
                self.size += sum(map(bytes_in, event))
            case Usage():
                self.usage = event
            case Replay():
                size = len(to_json(event.data, serialize_unknown=True))
                self.replay = event if size <= MAX_REPLAY_BYTES else None
            case CutOff():
                self.cut_off = True
            case Working():
                pass
            case _:
                raise TypeError(f"a model cannot yield {type(event).__name__}; yield Text(...)")
        if self.size > MAX_TEXT_BYTES:
            raise RunError("other", f"the answer ran past {MAX_TEXT_BYTES:,} bytes")
        if len(self.calls) > MAX_CALLS_AT_ONCE:
            raise RunError("other", f"the answer held more than {MAX_CALLS_AT_ONCE} tool calls")


def empty_answer(provider: str | None = None) -> RunError:
    return RunError("empty", "the answer was empty", provider=provider)


class StreamStalled(RunError):
    """The stream made no progress for the idle limit, or ran past its deadline."""


class _IdleLimit:
    """Ends a wait for the next event. One timer serves a whole stream, however many deltas.

    `Clock.timeout` will not do: around a `yield` it would cancel the consumer in mid-commit.
    """

    def __init__(self, clock: Clock, limit: Millis, deadline: Millis | None) -> None:
        self._clock = clock
        self._limit = limit
        self._deadline = deadline
        self._since = clock.elapsed()
        self._waiter: asyncio.Task[object] | None = None
        self._expired = False
        self._timer = clock.call_later(self._time_left(), self._check)

    async def next_of(self, stream: AsyncIterator[ModelEvent]) -> ModelEvent | None:
        """The next event that is real progress, or None at the end."""
        self._since = self._clock.elapsed()
        waiter = self._waiter = asyncio.current_task()
        try:
            async for event in stream:
                if not isinstance(event, (Text, Reasoning)) or event.text:
                    return event
        except asyncio.CancelledError:
            if self._expired and waiter and not waiter.uncancel():
                silence = (self._clock.elapsed() - self._since) / SECOND
                detail = f"the model sent nothing for {silence:.0f} s"
                raise StreamStalled("timeout", detail, retryable=True) from None
            raise
        finally:
            self._waiter = None
        return None

    def cancel(self) -> None:
        self._timer.cancel()

    def _time_left(self) -> Millis:
        now = self._clock.elapsed()
        end = (self._since if self._waiter else now) + self._limit
        return (end if self._deadline is None else min(end, self._deadline)) - now

    def _check(self) -> None:
        left = self._time_left()
        if self._waiter and left <= 0:
            self._expired = True
            self._waiter.cancel()
        else:
            self._timer = self._clock.call_later(left if left > 0 else SECOND, self._check)


class ModelChain:
    """Which model to ask: the same one again for a passing fault, otherwise the next."""

    def __init__(self, models: Sequence[ModelSpec], clock: Clock) -> None:
        self._models = list(models)
        self._clock = clock
        self._tries = 0
        self._failures: list[tuple[ModelSpec, RunError]] = []

    @property
    def current(self) -> ModelSpec:
        return self._models[0]

    def start_over(self) -> None:
        """Give a new request its own tries. A fallback that has taken over stays first."""
        self._tries = 0
        self._failures.clear()

    def prefer_window_above(self, tokens: int) -> bool:
        """Put first the next model that has such a window and has not failed, if there is one."""
        for place in range(1, len(self._models) - len(self._failures)):
            if self._models[place].context_tokens > tokens:
                self._models.insert(0, self._models.pop(place))
                return True
        return False

    async def failed(self, error: RunError) -> None:
        """Return when `current` is worth asking. If no model is, raise the first one's failure."""
        log.info("a call to %s failed: %s", self.current.ref, error.kind)
        self._tries += 1
        wait = error.retry_after_ms if error.retry_after_ms is not None else backoff(self._tries)
        # A silent stream has already cost minutes, so it gets one try less.
        tries = MAX_TRIES - 1 if isinstance(error, StreamStalled) else MAX_TRIES
        if error.retryable and self._tries < tries and wait <= MAX_RETRY_WAIT:
            await self._clock.sleep(wait)
            return
        self._failures.append((self.current, error))
        self._models.append(self._models.pop(0))
        self._tries = 0
        if len(self._failures) < len(self._models):
            return
        first = self._failures[0][1]
        detail = "; ".join(f"{model.ref}: {failure.detail}" for model, failure in self._failures)
        raise RunError(first.kind, detail, provider=first.provider, retryable=first.retryable)


class LearnedWindows:
    """The windows that refusals have shown, for a day.

    Each holds for one session, since sizes are estimates that one chat's text can throw off.
    """

    def __init__(self) -> None:
        self._windows: dict[tuple[str, str], tuple[int, Millis]] = {}

    def of(self, turn: Turn, model: ModelSpec) -> int:
        """The learned window, or else the configured one."""
        learned = self._windows.get((turn.session_key, model.ref))
        if learned and turn.clock.elapsed() < learned[1]:
            return min(learned[0], model.context_tokens)
        return model.context_tokens

    def lower(self, turn: Turn, model: ModelSpec, tokens: int) -> None:
        window = min(tokens, self.of(turn, model))
        self._windows[turn.session_key, model.ref] = window, turn.clock.elapsed() + DAY
        if len(self._windows) > _WINDOWS_KEPT:
            del self._windows[next(iter(self._windows))]
