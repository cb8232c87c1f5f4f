"""One model call with its limits, and the order in which models are tried."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Sequence

from pydantic_core import to_json

from openclaw_store.agent.model import (
    CutOff,
    Model,
    ModelEvent,
    ModelRequest,
    Reasoning,
    Replay,
    Text,
    Working,
)
from openclaw_store.agent.protocol import AgentEvent, Asking, CallFailed
from openclaw_store.agent.sizes import BYTES_PER_TOKEN, bytes_in, tokens_in, total_tokens
from openclaw_store.clock import MINUTE, SECOND, Clock, Millis, backoff
from openclaw_store.config.policy import ModelSpec
from openclaw_store.errors import RunError
from openclaw_store.limits import MAX_TEXT_BYTES
from openclaw_store.outbound.reasoning import without_reasoning
from openclaw_store.values.calls import CallPurpose, RequestRecord
from openclaw_store.values.inbound import well_formed
from openclaw_store.values.transcript import ToolCall, Usage

log = logging.getLogger(__name__)

MAX_TRIES = 3
MAX_RETRY_WAIT = MINUTE
MAX_CALLS_AT_ONCE = 128
MAX_REPLAY_BYTES = 4 * MAX_TEXT_BYTES

_PROGRESS = (Text, Reasoning, Working, ToolCall)
_WORKING = Working()


def empty_answer(provider: str | None = None) -> RunError:
    return RunError("empty", "the answer was empty", provider=provider)


class StreamStalled(RunError):
    """The stream made no progress for the idle limit, or ran past its deadline."""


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
        self._asking = Asking(request.model, purpose, record)
        self._pieces: list[str] = []
        self._bytes = 0

    @property
    def text(self) -> str:
        """What was written, without reasoning."""
        return without_reasoning("".join(self._pieces)).strip()

    @property
    def is_empty(self) -> bool:
        return not (self.calls or self.text)

    async def events(
        self, clock: Clock, deadline: Millis | None = None
    ) -> AsyncGenerator[AgentEvent]:
        """Make the call. A failure sets `error`. Only an `answer` shows its text."""
        yield self._asking
        spec, shown = self.request.model, self._asking.purpose == "answer"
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
        if self.usage is None and not self.error and (spec.base_url or spec.rates):
            self.usage = self._estimated_usage()
        if self.usage:
            yield self.usage
        if self.error:
            yield self.failing(self.error)
        elif self.cut_off:
            yield CutOff()

    def failing(self, error: RunError) -> CallFailed:
        """Count the call as failed."""
        error.provider = error.provider or self.request.model.provider
        self.error = error
        return CallFailed(error)

    def _estimated_usage(self) -> Usage:
        """Some servers report none, and their calls must not escape the budget."""
        request = self.request
        tools = (f"{tool.description}{tool.parameters}" for tool in request.tools)
        overhead = sum(map(tokens_in, (request.system, *tools)))
        asked = overhead + total_tokens(request.entries)
        return Usage(asked, self._bytes // BYTES_PER_TOKEN + 1)

    def _note(self, event: ModelEvent) -> None:
        match event:
            case Text():
                self._pieces.append(event.text)
                self._bytes += bytes_in(event.text)
            case Reasoning():
                self._bytes += bytes_in(event.text)
            case ToolCall():
                self.calls.append(ToolCall._make(map(well_formed, event)))
                self._bytes += sum(map(bytes_in, event))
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
        if self._bytes > MAX_TEXT_BYTES:
            raise RunError("other", f"the answer ran past {MAX_TEXT_BYTES:,} bytes")
        if len(self.calls) > MAX_CALLS_AT_ONCE:
            raise RunError("other", f"the answer held more than {MAX_CALLS_AT_ONCE} tool calls")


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
