"""An answer as it streams in: what every protocol does with its pieces and its ending."""

from abc import ABC, abstractmethod
from typing import Any, Literal

from pydantic_core import from_json, to_json

from openclaw_store import (
    CutOff,
    ModelEvent,
    Reasoning,
    Replay,
    RunError,
    Text,
    ToolCall,
    Usage,
    Working,
)

Json = dict[str, Any]

Ending = Literal["complete", "length", "context", "filtered"]

MAX_ANSWER_SIZE = 4_000_000
"""The most that is kept of one answer: text, reasoning, calls and signatures together."""

_ITEM_SIZE = 200
_MOST_TOKENS = 10**9
_MOST_USD = 10**6
_TICKS_PER_USD = 10**10


class AnswerReader(ABC):
    """A protocol reads its events into this. Tool calls are held until the ending is known."""

    def __init__(self) -> None:
        self.ending: Ending | None = None
        self.closed = False
        """Whether the protocol's last event has come."""
        self.ends_in_usage = False
        """Whether the latest event only counted the answer, as a stream's last one does."""
        self.usage: Usage | None = None
        self.calling = False
        """Whether a tool call was begun."""
        self._text: list[str] = []
        self._thought: list[str] = []
        self._size = 0
        self._working = False
        self._spoke = False

    @property
    def has_begun(self) -> bool:
        """Whether the model has written anything, so that the request was not refused."""
        return bool(self._size or self._text or self._thought)

    @abstractmethod
    def read(self, event: Json) -> None:
        """Take in one event, or a whole answer that was not streamed. An error raises."""

    @abstractmethod
    def calls(self) -> list[ToolCall]: ...

    @abstractmethod
    def replay(self) -> Json:
        """What the provider needs back with this answer; empty if nothing."""

    def say(self, text: str | None) -> None:
        if text:
            self._text.append(text)
            self._spoke = True

    def think(self, text: str | None) -> None:
        if text:
            self._thought.append(text)

    def work(self, kept: object = "") -> None:
        """Note progress that has nothing to show, and count what is `kept` of it."""
        self._working = True
        self.keep(kept)

    def keep(self, kept: object) -> None:
        """Count `kept` toward the answer's size."""
        self._size += len(kept) if isinstance(kept, str) else len(to_json(kept)) + _ITEM_SIZE
        if self._size > MAX_ANSWER_SIZE:
            raise RunError("other", f"sent an answer of over {MAX_ANSWER_SIZE:,} characters")

    def new_events(self) -> list[ModelEvent]:
        """What has come since last asked. Pieces that arrived together go on as one."""
        events: list[ModelEvent] = []
        for kind, pieces in ((Reasoning, self._thought), (Text, self._text)):
            if pieces:
                events.append(kind(text := "".join(pieces)))
                self.keep(text)
                pieces.clear()
        working, self._working = self._working, False
        return [Working()] if working and not events else events

    def finish(self) -> list[ModelEvent]:
        """The events that close the answer. Raises `RunError` if it cannot be used."""
        is_done = self.closed or self.ends_in_usage
        if self.ending is None and is_done and all(is_json(c.arguments) for c in self.calls()):
            self.ending = "complete"  # the server gives no reason, but did say that it was done
        if self.ending is None:
            raise RunError("other", "closed the stream in mid-answer", retryable=True)
        if self.ending == "filtered":
            raise RunError("filtered", "declined to answer, under its content policy")
        events: list[ModelEvent] = [self.usage] if self.usage else []
        if self.ending == "complete":
            if replay := self.replay():
                events.append(Replay(replay))
            return [*events, *self.calls()]
        if self._spoke and not self.calling:
            return [*events, CutOff()]
        if self.ending == "context":
            raise RunError("context_overflow", "ran out of context window while answering")
        where = "inside a tool call" if self.calling else "before any text"
        raise RunError("other", f"reached its output limit {where}; raise maxTokens")


def tool_call(call_id: str | None, name: str | None, arguments: str | None) -> ToolCall:
    """Lax servers leave parts out. The run gives a call without an id one of its own."""
    call = ToolCall(call_id or "", name or "", arguments or "{}")
    if not all(isinstance(part, str) for part in call):
        raise TypeError("a tool call's id, name and arguments must be text")
    return call


def is_json(text: str | bytes) -> bool:
    try:
        from_json(text)
    except ValueError:
        return False
    return True


def count(usage: Json | None, *names: str) -> int:
    """The first of these counts that a call can have used. The database could not sum others."""
    for name in names:
        if usage and 0 < (tokens := int(usage.get(name) or 0)) <= _MOST_TOKENS:
            return tokens
    return 0


def own_cost(usage: Json) -> float | None:
    """What the provider says that it billed, in USD."""
    cost = usage.get("cost", usage.get("estimated_cost"))
    if isinstance(cost, dict):  # Perplexity
        cost = cost.get("total_cost")
    if isinstance(ticks := usage.get("cost_in_usd_ticks"), int):  # xAI
        cost = ticks / _TICKS_PER_USD
    if not isinstance(cost, int | float):
        return None
    if usage.get("is_byok"):  # OpenRouter's cost is then only its own fee
        cost += (usage.get("cost_details") or {}).get("upstream_inference_cost") or 0
    return float(cost) if 0 <= cost <= _MOST_USD else None


def openai_usage(usage: Json) -> Usage:
    """Usage under any server's names. OpenAI counts cached tokens within the prompt's."""
    asked = count(usage, "prompt_tokens", "input_tokens")
    details = usage | (
        usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    )
    read = count(details, "cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens")
    written = count(details, "cache_write_tokens", "cache_creation_input_tokens")
    stated = count(usage, "completion_tokens", "output_tokens")
    if read + written > asked:  # a proxy that counts as Anthropic does
        asked += read + written
    # Gemini and xAI leave reasoning out of the completion's count, but not out of the total.
    output = max(stated, count(usage, "total_tokens") - asked)
    details = usage.get("completion_tokens_details") or usage.get("output_tokens_details") or usage
    reasoning = min(count(details, "reasoning_tokens") or output - stated, output)
    return Usage(asked - read - written, output, read, written, reasoning, own_cost(usage))
