"""An answer as it streams in: what every protocol does with its pieces and its ending."""

from abc import ABC, abstractmethod
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal

from openclaw_store import ModelEvent, Reasoning, Replay, RunError, Text, ToolCall, Usage, Working

Json = dict[str, Any]

Ending = Literal["complete", "length", "context", "refused"]

_MOST_TOKENS = 10**9


class Answer(ABC):
    """A protocol reads its events into this. Tool calls are held until the ending is known."""

    def __init__(self) -> None:
        self.ending: Ending | None = None
        self.closed = False
        """Whether the protocol's last event has come."""
        self.usage: Usage | None = None
        self.calling = False
        """Whether a tool call was begun."""
        self._pieces: list[tuple[type[Text] | type[Reasoning], str]] = []
        self._working = False
        self._spoke = False

    @abstractmethod
    def read(self, event: Json) -> None:
        """Take in one event. Raise `Reported` if it is an error."""

    @abstractmethod
    def calls(self) -> list[ToolCall]: ...

    @abstractmethod
    def replay(self) -> Json:
        """What the provider needs back with this answer; empty if nothing."""

    def say(self, text: str | None) -> None:
        if text:
            self._pieces.append((Text, text))
            self._spoke = True

    def think(self, text: str | None) -> None:
        if text:
            self._pieces.append((Reasoning, text))

    def work(self) -> None:
        self._working = True

    def news(self) -> list[ModelEvent]:
        """What has come since last asked. Pieces that arrived together go on as one."""
        pieces, self._pieces = self._pieces, []
        working, self._working = self._working, False
        events: list[ModelEvent] = [
            kind("".join(map(itemgetter(1), run))) for kind, run in groupby(pieces, itemgetter(0))
        ]
        return [Working()] if working and not events else events

    def finish(self) -> list[ModelEvent]:
        """The events that close the answer. Raises `RunError` if it cannot be used."""
        if self.ending is None:
            raise RunError("other", "closed the stream in mid-answer", retryable=True)
        if self.ending == "refused":
            raise RunError("other", "declined to answer, under its content policy")
        events: list[ModelEvent] = [self.usage] if self.usage else []
        if self.ending == "complete":
            if replay := self.replay():
                events.append(Replay(replay))
            return [*events, *self.calls()]
        if self._spoke and not self.calling:
            return events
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


def count(usage: Json | None, name: str) -> int:
    """Zero for a number that no call can have used. The database could not hold its sums."""
    tokens = int((usage or {}).get(name) or 0)
    return tokens if 0 < tokens <= _MOST_TOKENS else 0


def openai_usage(usage: Json, prompt: str, completion: str) -> Usage:
    """OpenAI counts cached tokens within the prompt's; `Usage` keeps them apart."""
    asked = count(usage, prompt)
    details = usage.get(f"{prompt}_details")
    read, written = count(details, "cached_tokens"), count(details, "cache_write_tokens")
    stated = count(usage, completion)
    # Gemini and xAI leave reasoning out of the completion's count, but not out of the total.
    output = max(stated, count(usage, "total_tokens") - asked)
    reasoning = count(usage.get(f"{completion}_details"), "reasoning_tokens") or output - stated
    return Usage(max(0, asked - read - written), output, read, written, min(reasoning, output))
