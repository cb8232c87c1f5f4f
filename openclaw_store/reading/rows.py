"""What the reader returns."""

from typing import Any, Generic, Literal, NotRequired, TypeVar

from typing_extensions import TypedDict  # Before Python 3.12, pydantic accepts only this one.

Row = dict[str, Any]
"""Of a view, with the columns that the schema reference explains."""

T = TypeVar("T")
Cursor = TypeVar("Cursor")


class Page(TypedDict, Generic[T, Cursor]):
    items: list[T]
    next: Cursor | None
    """The `before` of the next page, or its `after` if this page had one. None at the end."""


class Tokens(TypedDict):
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    reasoning_tokens: int | None
    cost: float | None


UsageKey = Literal["day", "agent", "session", "model", "sender"]


class UsageRow(Tokens):
    key: str
    """The day, agent, session or model, or the sender as `channel:id`."""
    name: str | None
    """A sender's, if they have written in a direct chat that has their id."""
    calls: int


class Hit(TypedDict):
    id: int
    session_key: str
    role: str
    sender_id: str | None
    created_at: str
    snippet: str
    matched: list[str]
    """The words that were found, as the snippet spells them."""


class TraceStep(TypedDict):
    at: str | None
    """None for what has no recorded time, or has not happened yet."""
    step: str
    detail: str


class Trace(TypedDict):
    message: Row
    sender: str
    """Whom it is from, in words."""
    erased: bool
    run: Row | None
    """The run that took the message, or its summary."""
    model_calls: list[Row]
    tool_calls: list[Row]
    approvals: list[Row]
    replies: list[Row]
    steps: list[TraceStep]
    verdict: str
    """One line: how it ended, or what it waits for."""


class SentMessage(TypedDict):
    role: str
    text: str
    tool_calls: list[dict[str, str]]
    images: list[str]
    """Names of files in the media folder."""


class SentRequest(TypedDict):
    call_id: int
    """Its row of `v_model_calls`."""
    model: str
    purpose: str
    status: str
    system: str
    tools: list[dict[str, Any]]
    messages: list[SentMessage]
    complete: bool
    """False once some of it has been pruned or erased."""


class Counts(TypedDict):
    sessions: dict[str, int]
    """By state."""
    messages: int
    waiting_messages: int
    failed_messages: int
    transcript_entries: int
    pending_replies: int
    oldest_pending_at: str | None
    failed_replies: int
    pending_pairings: int
    last_activity_at: str | None


class Answer(TypedDict):
    columns: list[str]
    rows: list[list[str | int | float | None]]
    """A blob is given in hexadecimal."""
    truncated: bool
    """There were more rows than the limit."""
    warning: NotRequired[str]
    """Why the rows may not be those that were meant."""
