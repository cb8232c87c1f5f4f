"""What the protocols share in writing a request: its parameters and its history."""

import logging
import re
from base64 import b64encode
from collections.abc import Set
from functools import lru_cache

from pydantic_core import from_json, to_json

from openclaw_service.models.answer import Json
from openclaw_service.models.endpoint import Endpoint
from openclaw_store import Entry, ModelRequest, ToolCall

log = logging.getLogger(__name__)

SAMPLING = frozenset({"temperature", "top_p", "top_k"})
COMPLETIONS = SAMPLING | {
    "service_tier",
    "parallel_tool_calls",
    "stop",
    "seed",
    "frequency_penalty",
    "presence_penalty",
    "response_format",
    "chat_template_kwargs",
    "provider",
}
RESPONSES = frozenset({"temperature", "top_p", "service_tier", "parallel_tool_calls"})
MESSAGES = SAMPLING | {"service_tier"}
_KNOWN = COMPLETIONS | {"max_tokens", "cache_retention", "extra_body"}

_CAPITAL = re.compile(r"[A-Z]")
_BYTES_PER_TOKEN = 3
_IMAGE_TOKENS = 1600


class Params:
    def __init__(self, request: ModelRequest) -> None:
        model = request.model
        self._values: Json = {
            _wire_name(name): value for name, value in model.params.items() if value is not None
        }
        limit = self._values.get("max_tokens") or model.max_tokens
        self.max_tokens: int | None = limit and min(limit, _room_for_output(request))
        self.cache_retention: str = self._values.get("cache_retention", "short")
        self.extra_body: Json = self._values.get("extra_body", {})
        stop = self._values.get("stop", [])
        self.stop: list[str] = [stop] if isinstance(stop, str) else stop

    def only(self, names: Set[str]) -> Json:
        return {name: value for name, value in self._values.items() if name in names}

    def for_openai(self, names: Set[str], request: ModelRequest, endpoint: Endpoint) -> Json:
        """Like `only`, with the rules of OpenAI's own servers."""
        if not endpoint.is_openai:
            return self.only(names)
        fields = self.only(names - (SAMPLING if request.thinking != "off" else {"top_k"}))
        if self.cache_retention == "long":
            fields["prompt_cache_retention"] = "24h"
        return fields

    def cache_control(self) -> Json | None:
        """Anthropic's marker for the end of a prefix to cache."""
        if self.cache_retention == "none":
            return None
        return {"type": "ephemeral"} | ({"ttl": "1h"} if self.cache_retention == "long" else {})


def _room_for_output(request: ModelRequest) -> int:
    """Roughly what the prompt leaves of the window. Many servers refuse a limit above that."""
    texts = [request.system, *(entry.model_text for entry in request.entries)]
    texts += (call.arguments for entry in request.entries for call in entry.tool_calls)
    size = len("".join(texts).encode()) + len(to_json(request.tools))
    prompt = size // _BYTES_PER_TOKEN + len(request.images) * _IMAGE_TOKENS
    window = request.model.context_tokens
    return max(window - prompt, window // 8)


@lru_cache(maxsize=256)  # and so each warning is given once
def _wire_name(name: str) -> str:
    wire_name = _CAPITAL.sub(lambda capital: f"_{capital[0].lower()}", name)
    if wire_name not in _KNOWN:
        log.warning("params.%s is unknown and not sent; to send it, put it in extraBody", name)
    return wire_name


def openai_effort(request: ModelRequest) -> str | None:
    """None leaves it to the model."""
    if request.thinking == "off":
        return "none" if request.model.reasoning else None
    return None if request.thinking == "adaptive" else request.thinking


def replay_of(entry: Entry, request: ModelRequest) -> Json:
    """What was stored to be sent back, if this is the model that asked for it."""
    if isinstance(entry.replay, dict) and entry.model == request.model.ref:
        return entry.replay
    return {}


def with_calls(output: list[Json], calls: list[Json], call_type: str) -> list[Json] | None:
    """A replayed output with the entry's calls, whose ids may have been repaired since."""
    if sum(item["type"] == call_type for item in output) != len(calls):
        return None
    ours = iter(calls)
    return [item | next(ours) if item["type"] == call_type else item for item in output]


def arguments_of(call: ToolCall) -> Json:
    """Empty if the model wrote anything but a JSON object, which servers refuse to take back."""
    try:
        arguments = from_json(call.arguments, allow_inf_nan=False)
    except ValueError:
        return {}
    return arguments if isinstance(arguments, dict) else {}


def arguments_text(call: ToolCall) -> str:
    return call.arguments if arguments_of(call) else "{}"


def images_of(entry: Entry, request: ModelRequest) -> list[tuple[str, str]]:
    """The type and Base64 content of each image to send with `entry`."""
    return [
        (media.mime, b64encode(request.images[media.file]).decode())
        for media in entry.media
        if media.file in request.images
    ]


def image_urls(entry: Entry, request: ModelRequest) -> list[str]:
    return [f"data:{mime};base64,{content}" for mime, content in images_of(entry, request)]
