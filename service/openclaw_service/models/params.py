"""A model's `params` and thinking level, as the fields of a request."""

import logging
import re
from collections.abc import Set
from functools import lru_cache

from openclaw_service.models.answer import Json
from openclaw_service.models.endpoint import Endpoint
from openclaw_store import ModelRequest, ModelSpec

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


class Params:
    def __init__(self, model: ModelSpec) -> None:
        self._values: Json = {
            _wire_name(name): value for name, value in model.params.items() if value is not None
        }
        self.max_tokens: int | None = self._values.get("max_tokens") or model.max_tokens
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
