"""What every model call goes through: the budget, the idle limit, retries and fallbacks."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from functools import lru_cache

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
from openclaw_store.agent.protocol import Turn
from openclaw_store.clock import MINUTE, SECOND, Clock, Millis, backoff
from openclaw_store.config.policy import ModelSpec, Rates
from openclaw_store.errors import RunError
from openclaw_store.limits import MAX_TEXT_BYTES
from openclaw_store.values.inbound import well_formed
from openclaw_store.values.transcript import ToolCall, Usage

log = logging.getLogger(__name__)

MAX_TRIES = 3
MAX_RETRY_WAIT = MINUTE
MAX_CALLS_AT_ONCE = 128

_DELTAS = (Text, Reasoning, Working)


async def check_budget(turn: Turn, unrecorded: Usage | None = None) -> None:
    budget = turn.policy.budget
    if budget is None:
        return
    if budget.usd is not None:
        _warn_of_unpriced(*(model.ref for model in turn.policy.models if model.rates is None))
    spent = (await turn.spent_today()).plus(unrecorded or Usage())
    if budget.usd is not None and (spent.cost or 0) >= budget.usd:
        used = f"${spent.cost or 0:.2f} of its daily ${budget.usd:.2f}"
    elif budget.tokens is not None and spent.tokens >= budget.tokens:
        used = f"{spent.tokens:,} of its daily {budget.tokens:,} tokens"
    else:
        return
    raise RunError(
        "budget",
        f"agent {turn.policy.agent_id} has used {used}; raise the budget or wait for midnight UTC",
    )


@lru_cache
def _warn_of_unpriced(*models: str) -> None:
    """Cached, so that it is said once."""
    for model in models:
        log.warning(
            "budget.dailyUsd cannot count %s; give it `cost` rates, or set dailyTokens", model
        )


class Silent(RunError):
    """The stream made no progress for the idle limit."""


class Answer:
    """One model call, and what it has produced so far."""

    def __init__(self, model: Model, request: ModelRequest, clock: Clock) -> None:
        self.request = request
        self.calls: list[ToolCall] = []
        self.usage: Usage | None = None
        self.replay: Replay | None = None
        self._model = model
        self._clock = clock
        self._pieces: list[str] = []
        self._length = 0

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    async def deltas(self) -> AsyncGenerator[Text | Reasoning | Working]:
        """Make the call. It fails only with `RunError`."""
        spec = self.request.model
        idle = _IdleLimit(self._clock, spec.idle_timeout_ms)
        stream = None
        try:
            stream = self._model.stream(self.request)
            while (event := await idle.next_of(stream)) is not None:
                self._note(event)
                if isinstance(event, _DELTAS):
                    yield event
        except RunError as error:
            error.provider = error.provider or spec.provider
            raise
        except Exception as error:
            detail = f"{type(error).__name__}: {error}"
            raise RunError("other", detail, provider=spec.provider) from error
        finally:
            idle.cancel()
            if isinstance(stream, AsyncGenerator):
                await stream.aclose()

    def _note(self, event: ModelEvent) -> None:
        match event:
            case Text():
                self._pieces.append(event.text)
                self._length += len(event.text)
            case Reasoning():
                self._length += len(event.text)
            case ToolCall():
                self.calls.append(ToolCall._make(map(well_formed, event)))
                self._length += len(event.arguments)
            case Usage():
                self.usage = _priced(event, self.request.model.rates)
            case Replay():
                self.replay = event
            case Working() | CutOff():
                pass
            case _:
                raise TypeError(f"a model cannot yield {type(event).__name__}; yield Text(...)")
        if self._length > MAX_TEXT_BYTES:
            raise RunError("other", f"the answer ran past {MAX_TEXT_BYTES:,} characters")
        if len(self.calls) > MAX_CALLS_AT_ONCE:
            raise RunError("other", f"the answer held more than {MAX_CALLS_AT_ONCE} tool calls")


def _priced(usage: Usage, rates: Rates | None) -> Usage:
    if rates is None or usage.cost is not None:
        return usage
    cost = (
        usage.input * rates.input
        + usage.output * rates.output
        + usage.cache_read * rates.cache_read
        + usage.cache_write * rates.cache_write
    )
    return usage._replace(cost=cost / 1_000_000)


class _IdleLimit:
    """Ends a wait for the next event. One timer serves a whole stream, however many deltas.

    `Clock.timeout` will not do: around a `yield` it would cancel the consumer in mid-commit.
    """

    def __init__(self, clock: Clock, limit: Millis) -> None:
        self._clock = clock
        self._limit = limit
        self._since = clock.elapsed()
        self._waiter: asyncio.Task[object] | None = None
        self._expired = False
        self._timer = clock.call_later(limit, self._check)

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
                detail = f"the model sent nothing for {self._limit / SECOND:g} s"
                raise Silent("timeout", detail, retryable=True) from None
            raise
        finally:
            self._waiter = None
        return None

    def cancel(self) -> None:
        self._timer.cancel()

    def _check(self) -> None:
        idle = self._clock.elapsed() - self._since if self._waiter else 0
        if self._waiter and idle >= self._limit:
            self._expired = True
            self._waiter.cancel()
        else:
            self._timer = self._clock.call_later(self._limit - idle, self._check)


class Candidates:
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

    async def failed(self, error: RunError) -> None:
        """Return when `current` is worth asking. If no model is, raise the first one's failure."""
        log.info("a call to %s failed: %s", self.current.ref, error.kind)
        self._tries += 1
        wait = error.retry_after_ms if error.retry_after_ms is not None else backoff(self._tries)
        # A silent stream has already cost minutes, so it gets one try less.
        tries = MAX_TRIES - 1 if isinstance(error, Silent) else MAX_TRIES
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
