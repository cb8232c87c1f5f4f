"""`pydantic-ai`: any provider for which that library has a model, such as Bedrock or Vertex."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from typing import Any, cast

from pydantic_ai import exceptions, messages
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from openclaw_service.models.answer import AnswerReader, Ending, Json, tool_call
from openclaw_service.models.endpoint import Endpoint
from openclaw_service.models.failures import Reported, classify, fit_to_store
from openclaw_service.models.request import COMPLETIONS, Params, arguments_text, replay_of
from openclaw_service.models.schemas import object_schema
from openclaw_store import Entry, ModelEvent, ModelRequest, Redactor, RunError, ToolCall, Usage

_THEIR_NAMES = {"amazon-bedrock": "bedrock", "google-vertex": "google-cloud"}
_ENDINGS: dict[str | None, Ending | None] = {
    "length": "length",
    "content_filter": "filtered",
    "error": None,
    None: None,
}
_STATUSES = (
    (exceptions.ModelAuthenticationError, 401),
    (exceptions.ModelQuotaExceededError, 402),
    (exceptions.ModelNotFoundError, 404),
    (exceptions.ModelContextWindowExceededError, 413),
    (exceptions.ModelRateLimitError, 429),
    (exceptions.ModelUnavailableError, 503),
    (exceptions.ModelTimeoutError, 504),
    (exceptions.ModelRequestRejectedError | exceptions.ContentFilterError, 400),
)


class PydanticAiModel:
    def __init__(self, endpoint: Endpoint, redact: Redactor) -> None:
        self._endpoint = endpoint
        self._redact = redact
        self._models: dict[str, Model] = {}

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        answer = _EventsReader()
        tools = [
            ToolDefinition(
                name=name, description=words, parameters_json_schema=dict(object_schema(schema))
            )
            for name, words, schema in request.tools
        ]
        try:
            if request.model.id not in self._models:  # this imports the provider's SDK
                self._models[request.model.id] = await asyncio.to_thread(self._model, request)
            async with model_request_stream(
                self._models[request.model.id],
                list(_messages(request)),
                model_settings=self._settings(request),
                model_request_parameters=ModelRequestParameters(function_tools=tools),
            ) as response:
                async for their_event in response:
                    answer.read(their_event)
                    for event in answer.new_events():
                        yield event
            answer.read(response.get())
            for event in answer.finish():
                yield event
            return
        except RunError as failure:
            error = failure
        except Exception as failure:  # each SDK has errors of its own
            error = classify(_report(failure), sum(map(len, request.images.values())))
        if answer.usage:
            yield answer.usage
        raise fit_to_store(error, self._endpoint.provider, self._redact)

    def _model(self, request: ModelRequest) -> Model:
        endpoint = self._endpoint
        given = {"api_key": endpoint.api_key, "base_url": endpoint.base_url}
        options = {name: value for name, value in given.items() if value}
        name = f"{_THEIR_NAMES.get(endpoint.provider, endpoint.provider)}:{request.model.id}"
        try:
            return infer_model(name, lambda kind: infer_provider_class(kind)(**options))
        except (exceptions.UserError, ImportError, TypeError, ValueError) as error:
            raise RunError("model_not_found", f"cannot be set up by pydantic-ai: {error}") from None

    def _settings(self, request: ModelRequest) -> ModelSettings:
        params = Params(request)
        settings = params.only(COMPLETIONS & ModelSettings.__optional_keys__)
        optional = {
            "max_tokens": params.max_tokens,
            "stop_sequences": params.stop,
            "extra_body": params.extra_body,
            "extra_headers": dict(self._endpoint.headers),
            "cache": {"short": True, "long": "1h"}.get(params.cache_retention),
        }
        settings |= {name: value for name, value in optional.items() if value}
        if request.thinking != "off" or request.model.reasoning:
            levels = {"off": False, "adaptive": True}
            settings["thinking"] = levels.get(request.thinking, request.thinking)
        return cast(ModelSettings, settings | {"max_retries": 0})


def _report(error: Exception) -> Reported:
    status = next((status for kind, status in _STATUSES if isinstance(error, kind)), None)
    if isinstance(error, exceptions.ModelHTTPError):
        return Reported(error.body or str(error), status or error.status_code, error.headers)
    return Reported(f"{type(error).__name__}: {error}", status)


def _messages(request: ModelRequest) -> Iterator[messages.ModelMessage]:
    parts: list[messages.ModelRequestPart] = []
    if request.system:
        parts.append(messages.SystemPromptPart(request.system))
    for entry in request.entries:
        if entry.role == "tool":
            name, call_id = entry.tool_name or "", entry.call_id or ""
            parts.append(messages.ToolReturnPart(name, entry.model_text, call_id))
        elif entry.role == "user":
            images = [
                messages.BinaryContent(request.images[media.file], media_type=media.mime)
                for media in entry.media
                if media.file in request.images
            ]
            text = entry.model_text
            parts.append(messages.UserPromptPart([text, *images] if images else text))
        else:
            if parts:
                yield messages.ModelRequest(parts)
            yield _response(entry, request)
            parts = []
    yield messages.ModelRequest(parts)


def _response(entry: Entry, request: ModelRequest) -> messages.ModelResponse:
    """The stored response, for its signatures, with the calls as the history repaired them."""
    stored = replay_of(entry, request).get("responses", ())
    for response in messages.ModelMessagesTypeAdapter.validate_python(stored):
        if response.kind == "response" and len(response.tool_calls) == len(entry.tool_calls):
            for part, call in zip(response.tool_calls, entry.tool_calls, strict=True):
                part.tool_call_id, part.tool_name = call.id, call.name
                part.args = arguments_text(call)
            return response
    text = [messages.TextPart(entry.model_text)] if entry.model_text.strip() else []
    calls = [messages.ToolCallPart(c.name, arguments_text(c), c.id) for c in entry.tool_calls]
    return messages.ModelResponse([*text, *calls])


class _EventsReader(AnswerReader):
    def __init__(self) -> None:
        super().__init__()
        self._response = messages.ModelResponse([])

    def read(self, event: Any) -> None:
        match event:
            case messages.PartStartEvent(part=messages.TextPart(content=text)):
                self.say(text)
            case messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=text)):
                self.say(text)
            case messages.PartStartEvent(part=messages.ThinkingPart(content=text)):
                self.think(text)
            case messages.PartDeltaEvent(delta=messages.ThinkingPartDelta(content_delta=piece)):
                self.think(piece)
            case messages.PartDeltaEvent(delta=messages.ToolCallPartDelta(args_delta=arguments)):
                self.work(arguments)
            case messages.PartStartEvent() | messages.PartDeltaEvent():
                self.work(str(event))
            case messages.ModelResponse(usage=used, finish_reason=reason):
                self._response, self.calling = event, bool(event.tool_calls)
                self.ending = _ENDINGS.get(reason, "complete")
                read, written = used.cache_read_tokens, used.cache_write_tokens
                fresh, thought = used.input_tokens - read - written, used.output_reasoning_tokens
                self.usage = Usage(max(0, fresh), used.output_tokens, read, written, thought)

    def calls(self) -> list[ToolCall]:
        calls = self._response.tool_calls
        return [tool_call(c.tool_call_id, c.tool_name, c.args_as_json_str()) for c in calls]

    def replay(self) -> Json:
        """Only an answer with calls needs its reasoning back."""
        if not self.calling:
            return {}
        stored = messages.ModelMessagesTypeAdapter.dump_python([self._response], mode="json")
        return {"responses": stored}
