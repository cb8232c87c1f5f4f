"""One call to a provider over HTTP, from the request to events or a classified failure."""

import logging
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from pydantic_core import to_json

from openclaw_service.models import completions, messages, responses
from openclaw_service.models.answer import AnswerReader, Json, is_json
from openclaw_service.models.endpoint import Endpoint
from openclaw_service.models.failures import ABOUT_REPLAY, Reported, classify, fit_to_store
from openclaw_service.models.negotiation import Negotiation, Quirks
from openclaw_service.models.request import replay_of
from openclaw_service.models.sse import EventReader, parse
from openclaw_service.models.transport import Pools, ResponseBody, Transport
from openclaw_store import ModelEvent, ModelRequest, Redactor, RunError
from openclaw_store.clock import Clock

log = logging.getLogger(__name__)

_HEADERS = {"content-type": "application/json", "accept": "text/event-stream, application/json"}
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


class WireProtocol(NamedTuple):
    """How requests are written and answers read. All of it is pure."""

    url: Callable[[Endpoint], str]
    body: Callable[[ModelRequest, Endpoint], Json]
    reader: Callable[[], AnswerReader]
    headers: Callable[[Endpoint], Mapping[str, str]] = lambda endpoint: endpoint.headers


_COMPLETIONS = WireProtocol(completions.url, completions.body, completions.CompletionsReader)
_OTHER_PROTOCOLS = {
    "openai-responses": WireProtocol(responses.url, responses.body, responses.ResponsesReader),
    "anthropic-messages": WireProtocol(
        messages.url, messages.body, messages.MessagesReader, messages.headers
    ),
}


class RemoteModel:
    def __init__(self, endpoint: Endpoint, pools: Pools, redact: Redactor, clock: Clock) -> None:
        self._endpoint = endpoint
        self._redact = redact
        self._clock = clock
        self._protocol = protocol = _OTHER_PROTOCOLS.get(endpoint.api, _COMPLETIONS)
        headers = {**_HEADERS, **protocol.headers(endpoint)}
        self._transport = Transport(endpoint, protocol.url(endpoint), headers, pools)
        self._quirks: dict[str, Quirks] = defaultdict(lambda: Quirks(endpoint.api))

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        negotiation = self._negotiation(request)
        while True:
            answer, events = self._protocol.reader(), EventReader()
            try:
                content = to_json(negotiation.body, inf_nan_mode="null")
                with closing(await self._transport.post(content)) as body:
                    while not (events.ended or answer.closed):
                        for data in events.feed(await _next_piece(body, answer)):
                            answer.read(parse(data))
                        for event in answer.new_events():
                            negotiation.accepted()
                            yield event
                    await body.drain()
                last_events = _finish(answer, events)
                negotiation.accepted()
                for event in last_events:
                    yield event
                return
            except _MALFORMED as fault:
                detail = f"sent a malformed answer ({type(fault).__name__}: {fault})"
                error = self._described(RunError("other", detail, retryable=True))
                break
            except Reported as report:
                error = self._described(classify(report, sum(map(len, request.images.values()))))
            except RunError as failure:
                error = self._described(failure)
                break
            if answer.has_begun:
                break
            if _is_about_replay(error, request):
                log.warning("%s; asking again without the earlier reasoning", error.detail)
                entries = [entry._replace(replay=None) for entry in request.entries]
                negotiation = self._negotiation(request := replace(request, entries=entries))
            elif not negotiation.refused(error):
                break
        if answer.usage:  # a failed call is billed too
            yield answer.usage
        raise error

    def _negotiation(self, request: ModelRequest) -> Negotiation:
        body = self._protocol.body(request, self._endpoint)
        return Negotiation(request, body, self._quirks[request.model.id], self._clock)

    def _described(self, error: RunError) -> RunError:
        provider = self._endpoint.provider
        error = fit_to_store(error, provider, self._redact)
        if error.kind == "auth" and not self._endpoint.api_key:
            error.detail += f" (models.providers.{provider}.apiKey is not set)"
        return error


def _finish(answer: AnswerReader, events: EventReader) -> list[ModelEvent]:
    """What was no event is an answer that is not streamed, or else an error."""
    if answer.ending is None and (stray := bytes(events.stray).strip()):
        if stray.startswith(b"{") and is_json(stray):
            answer.read(parse(stray))
        if not answer.closed:
            raise Reported(stray)
    answer.closed |= events.done
    return [*answer.new_events(), *answer.finish()]


async def _next_piece(body: ResponseBody, answer: AnswerReader) -> bytes | None:
    """None at the end. A connection that breaks after the answer has ended loses nothing."""
    try:
        return await body.piece() or None
    except RunError:
        if answer.ending is None:
            raise
        return None


def _is_about_replay(error: RunError, request: ModelRequest) -> bool:
    """Whether stale signatures were refused. An answer can be had without them."""
    is_named = error.kind == "rejected" and ABOUT_REPLAY.search(error.detail) is not None
    return is_named and any(replay_of(entry, request) for entry in request.entries)
