"""Making requests, and reading what came of them."""

from collections.abc import Iterator
from contextlib import asynccontextmanager
from functools import cache

from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import TypeAdapter

from openclaw_service.models import Providers
from openclaw_store.agent.model import ModelRequest, Reasoning, Replay, Text, ToolSpec
from openclaw_store.config import Config
from openclaw_store.config.policy import ModelSpec
from openclaw_store.errors import RunError
from openclaw_store.values.transcript import Entry, ToolCall, Usage

KEY = "key-for-acme"
WEATHER = ToolSpec("weather", "The weather.", {"type": "object", "properties": {"city": {}}})
CALL = ToolCall("call_1", "weather", '{"city": "Seoul"}')
QUESTION = Entry("user", "Weather?")
RESULT = Entry("tool", "Sunny", call_id=CALL.id, tool_name=CALL.name)

_REQUEST_TYPES = {
    "openai-completions": CompletionCreateParamsStreaming,
    "openai-responses": ResponseCreateParamsStreaming,
    "anthropic-messages": MessageCreateParamsStreaming,
}


def config_of(**providers):
    return Config.model_validate({"models": {"providers": providers}})


def request(*entries, model="m", provider="acme", reasoning=False, params=None, **fields):
    spec = ModelSpec(provider, model, reasoning=reasoning, params=params or {})
    return ModelRequest(spec, "Be brief.", entries or [QUESTION], **fields)


class Outcome:
    def __init__(self, asked):
        self.asked = asked
        self.events = []
        self.error = None

    def all(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def text(self):
        return "".join(event.text for event in self.all(Text))

    @property
    def reasoning(self):
        return "".join(event.text for event in self.all(Reasoning))

    @property
    def calls(self):
        return self.all(ToolCall)

    @property
    def usage(self):
        (usage,) = self.all(Usage)
        return usage

    @property
    def entry(self):
        """The answer as the gateway would store it."""
        replay = next((event.data for event in self.all(Replay)), None)
        calls, model = tuple(self.calls), self.asked.model.ref
        return Entry("assistant", self.text, tool_calls=calls, model=model, replay=replay)


async def outcome_of(providers, asked):
    outcome = Outcome(asked)
    try:
        async for event in providers.stream(asked):
            outcome.events.append(event)
    except RunError as error:
        outcome.error = error
    return outcome


@cache
def _request_type(api):
    return TypeAdapter(_REQUEST_TYPES[api])


def as_the_sdk_reads(api, body):
    """`body` after the SDK's request type has checked it and dropped what it does not know."""
    return _in_full(_request_type(api).validate_python(body))


def _in_full(value):
    # Pydantic checks an `Iterable` only as it is read.
    if isinstance(value, dict):
        return {key: _in_full(item) for key, item in value.items()}
    return [_in_full(item) for item in value] if isinstance(value, list | Iterator) else value


@asynccontextmanager
async def open_providers(config):
    providers = Providers(config)
    try:
        yield providers
    finally:
        await providers.close()
