"""One call to a provider over HTTP, from the request to events or a classified failure."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace

from pydantic_core import to_json

from openclaw_service.models.answer import Answer
from openclaw_service.models.endpoint import Endpoint
from openclaw_service.models.failures import ABOUT_REPLAY, ABOUT_THINKING, Reported, classify
from openclaw_service.models.history import replay_of
from openclaw_service.models.sse import EventReader, parse
from openclaw_service.models.transport import Pools, Transport
from openclaw_service.models.wire import Wire
from openclaw_store import ModelEvent, ModelRequest, Redactor, RunError

log = logging.getLogger(__name__)

_MAX_DETAIL_CHARS = 1000
_LINGER_SECONDS = 0.1
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


class RemoteModel:
    def __init__(self, endpoint: Endpoint, wire: Wire, pools: Pools, redact: Redactor) -> None:
        self._endpoint = endpoint
        self._wire = wire
        self._redact = redact
        self._transport = Transport(endpoint, wire, pools)

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        while True:
            answer = self._wire.answer()
            body = to_json(self._wire.body(request, self._endpoint), inf_nan_mode="null")
            try:
                async with aclosing(self._read(body, answer)) as events:
                    async for event in events:
                        yield event
                return
            except Reported as report:
                error = self._fit_to_store(classify(report, request))
                rejected = report.status in (400, 422) and error.kind == "other"
                if not rejected or not (plainer := _without_the_cause(request, error)):
                    break
                log.warning("%s; asking again without that", error.detail)
                request = plainer
            except RunError as failure:
                error = self._fit_to_store(failure)
                break
        if answer.usage:  # a failed call is billed too
            yield answer.usage
        raise error

    async def _read(self, body: bytes, answer: Answer) -> AsyncGenerator[ModelEvent]:
        reader = EventReader()
        try:
            async with aclosing(self._transport.post(body)) as chunks:
                while not (reader.done or answer.closed):
                    chunk = await _next_chunk(chunks, answer)
                    # The last event may lack its blank line.
                    for data in reader.feed(chunk or b"\n\n"):
                        answer.read(parse(data))
                    for event in answer.news():
                        yield event
                    if not chunk:
                        break
                await _linger(chunks)
            if answer.ending is None and reader.stray:
                raise Reported(reader.stray)
            closing = answer.finish()
        except _MALFORMED as fault:
            detail = f"sent a malformed answer ({type(fault).__name__}: {fault})"
            raise RunError("other", detail, retryable=True) from None
        for event in closing:
            yield event

    def _fit_to_store(self, error: RunError) -> RunError:
        """`error` with its provider's name, without secrets, and on one short line."""
        provider = self._endpoint.provider
        detail = " ".join(self._redact(error.detail)[:_MAX_DETAIL_CHARS].split())
        if error.kind == "auth" and not self._endpoint.api_key:
            detail += f" (models.providers.{provider}.apiKey is not set)"
        return RunError(
            error.kind,
            f"{provider} {detail}",
            provider=provider,
            retryable=error.retryable,
            retry_after_ms=error.retry_after_ms,
        )


async def _next_chunk(chunks: AsyncGenerator[bytes], answer: Answer) -> bytes:
    """Empty at the end. A connection that breaks after the answer has ended loses nothing."""
    try:
        return await anext(chunks, b"")
    except RunError:
        if answer.ending is None:
            raise
        return b""


async def _linger(chunks: AsyncGenerator[bytes]) -> None:
    """Read to the end of the body, if that comes soon: only then can the connection be reused."""
    with suppress(TimeoutError, RunError):
        async with asyncio.timeout(_LINGER_SECONDS):
            async for _ in chunks:
                pass


def _without_the_cause(request: ModelRequest, error: RunError) -> ModelRequest | None:
    """The request without the stale signatures or the thinking level that the provider rejected.

    Either would fail again at every turn, and an answer can be had without them.
    """
    entries, model = request.entries, request.model
    if ABOUT_REPLAY.search(error.detail) and any(replay_of(e, request) for e in entries):
        return replace(request, entries=[entry._replace(replay=None) for entry in entries])
    if ABOUT_THINKING.search(error.detail) and (request.thinking != "off" or model.reasoning):
        return replace(request, thinking="off", model=replace(model, reasoning=False))
    return None
