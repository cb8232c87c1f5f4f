"""A transcript entry: the one shape that is stored, given to agents and sent to models."""

from typing import Literal, NamedTuple

from pydantic import JsonValue

from openclaw_store.clock import Millis
from openclaw_store.values.inbound import Attachment, Media

Role = Literal["user", "assistant", "tool", "summary"]

DOCUMENTS = "\f"
"""In a user entry's `content`, what precedes the text read from its files. A `prompt` that ends in
it goes on with that text, which is so stored only once."""


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str = "{}"
    """JSON text as the model wrote it, so possibly malformed."""


class Usage(NamedTuple):
    """What one model call used. The four kinds of token do not overlap."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0
    """The part of `output` that was reasoning."""
    cost: float | None = None
    """In USD; None where the model has no rates."""

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def plus(self, other: "Usage") -> "Usage":
        unpriced = self.cost is None and other.cost is None
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            self.reasoning + other.reasoning,
            None if unpriced else (self.cost or 0) + (other.cost or 0),
        )


class Download(NamedTuple):
    """An attachment that no run has fetched yet."""

    channel: str
    account: str
    attachment: Attachment


class Entry(NamedTuple):
    role: Role
    content: str
    """Plain text: a person's own words, an answer, a tool's result or a summary."""
    prompt: str | None = None
    """For a user entry, what the model is given, where that is more than `content`."""
    sender_id: str | None = None
    media: tuple[Media, ...] = ()
    images_refused: bool = False
    """A provider rejected this entry's images, so they are not sent again."""
    downloads: tuple[Download, ...] = ()
    author: str | None = None
    """Who wrote it, if neither the person nor the agent: staff, a script or a schedule."""
    hidden: Millis = 0
    """When it left the context, if it has. It stays in the transcript."""
    repeated: tuple[tuple[int, int], ...] = ()
    """The spans of `model_text` that were tried again later, and so are not sent here."""
    withheld: Literal["replay", "all"] | None = None
    """What of this entry a provider refused, and so is not sent again."""
    token_limit: int | None = None
    """A model is sent about this many tokens of it: its start and its end."""

    reasoning: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    model: str | None = None
    """`provider/id`."""
    usage: Usage | None = None
    replay: JsonValue = None
    """What `model`'s provider needs back to accept this entry, such as reasoning signatures."""

    call_id: str | None = None
    tool_name: str | None = None
    is_error: bool = False
    details: str | None = None
    """Bounded JSON for the runtime and the UI. It never reaches a model."""
    duration_ms: Millis | None = None
    """For a tool's result, how long the call took."""

    # The gateway fills these in when it stores the entry.
    id: int = 0
    session_key: str = ""
    session_id: str = ""
    run_id: int | None = None
    created_at: Millis = 0

    @property
    def model_text(self) -> str:
        if self.prompt is None:
            return self.content
        if self.prompt.endswith(DOCUMENTS):
            return self.prompt[:-1] + self.content.rpartition(DOCUMENTS)[2]
        return self.prompt
