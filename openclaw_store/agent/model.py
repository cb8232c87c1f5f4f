"""The `Model` protocol: one streamed call to a provider."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from pydantic import JsonValue

from openclaw_store.config.policy import ModelSpec, ThinkingLevel
from openclaw_store.values.transcript import Entry, ToolCall, Usage


class ToolSpec(NamedTuple):
    name: str
    description: str
    parameters: Mapping[str, JsonValue]
    """A JSON Schema of type object."""


@dataclass(frozen=True, slots=True)
class ModelRequest:
    model: ModelSpec
    system: str
    entries: Sequence[Entry]
    """Already repaired: roles are `user`, `assistant` and `tool`; the first is a user's; the last
    is not an assistant's; each call is followed by its one result; none is empty or has details.
    Send each entry's `model_text`."""
    tools: Sequence[ToolSpec] = ()
    thinking: ThinkingLevel = "off"
    images: Mapping[str, bytes] = field(default_factory=dict)
    """Content by `Media.file`. An entry's media that are not here are not to be sent."""


@dataclass(frozen=True, slots=True)
class Text:
    """The next piece of the answer."""

    text: str


@dataclass(frozen=True, slots=True)
class Reasoning:
    """The next piece of the reasoning."""

    text: str


@dataclass(frozen=True, slots=True)
class Replay:
    """Stored with the answer, and given back as `Entry.replay`."""

    data: JsonValue


@dataclass(frozen=True, slots=True)
class Working:
    """Real progress with nothing to show, such as a piece of a tool call's arguments."""


@dataclass(frozen=True, slots=True)
class CutOff:
    """The output limit or the window ended the answer before the model had finished it."""


ModelEvent = Text | Reasoning | ToolCall | Usage | Replay | Working | CutOff


class Model(Protocol):
    def stream(self, request: ModelRequest) -> AsyncIterator[ModelEvent]:
        """Make one attempt, with no retries. Raise `RunError` if it fails.

        A `Usage` with a `cost` is the provider's own bill, and is not priced again.
        """
