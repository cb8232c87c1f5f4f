"""What the reader returns. A view's row has its columns, which the schema reference explains."""

from typing import Any, Generic, Literal, NotRequired, TypeVar

from typing_extensions import TypedDict  # Before Python 3.12, pydantic accepts only this one.

T = TypeVar("T")
Cursor = TypeVar("Cursor")


class Page(TypedDict, Generic[T, Cursor]):
    items: list[T]
    next: Cursor | None
    """The `before` of the next page, or its `after` if this page had one. None at the end."""


class _Numbered(TypedDict):
    id: int
    session_key: str


class _InChat(_Numbered):
    channel: str
    account: str
    conversation: str
    thread: str | None


class Tokens(TypedDict):
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    reasoning_tokens: int | None
    cost: float | None


class SessionRow(TypedDict):
    session_key: str
    agent_id: str
    session_id: str
    state: str
    state_since: str
    queued: int
    history: int
    settings: str | None
    compactions: int
    taken_over_by: str | None
    taken_over_until: str | None
    staff_wanted_since: str | None
    handoff_reason: str | None
    due_at: str | None
    updated_at: str


class Preview(TypedDict):
    channel: str
    account: str
    conversation: str
    thread: str | None
    chat_type: str
    sender_id: str | None
    sender_name: str | None
    subject: str | None
    text: str | None


class HistoryRow(_InChat):
    sender_id: str | None
    sender_name: str | None
    text: str | None
    received_at: str


class MessageRow(HistoryRow):
    status: str
    reason: str | None
    run_id: int | None
    platform_id: str | None
    chat_type: str
    kind: str
    attachments: str | None
    author: str | None
    schedule_id: int | None
    scheduled_for: str | None


class QueueRow(HistoryRow):
    status: str
    mode: str | None
    batch_id: int
    due_at: str | None


class TranscriptRow(_Numbered, Tokens):
    session_id: str
    run_id: int | None
    sender_id: str | None
    role: str
    content: str
    details: str | None
    created_at: str
    prompt: str | None
    reasoning: str | None
    tool_calls: str | None
    call_id: str | None
    tool_name: str | None
    is_error: int
    media: str | None
    model: str | None
    author: str | None


class RunRow(_Numbered, Tokens):
    status: str
    model: str | None
    attempts: int
    error: str | None
    slow: int
    created_at: str
    started_at: str | None
    ended_at: str | None
    channel: str | None
    sender_id: str | None


class OutboxRow(_InChat):
    run_id: int | None
    message_id: int | None
    platform_id: str | None
    kind: str
    text: str
    media: str | None
    status: str
    attempts: int
    maybe_duplicate: int
    error: str | None
    created_at: str
    due_at: str | None
    sent_at: str | None
    choices: str | None


class TransitionRow(_Numbered):
    from_state: str
    to_state: str
    event: str
    at: str


class PairingRow(TypedDict):
    channel: str
    account: str
    sender_id: str
    sender_name: str | None
    status: str
    code: str | None
    owner: int
    requested_at: str
    approved_at: str | None


class ScheduleRow(_InChat):
    kind: str
    text: str
    status: str
    reason: str | None
    every_ms: int | None
    cron: str | None
    tz: str | None
    next_at: str | None
    last_at: str | None
    last_message_id: int | None
    failures: int
    created_by: str
    created_at: str


class ApprovalRow(_InChat):
    run_id: int
    sender_id: str | None
    sender_name: str | None
    tool: str
    arguments: str
    status: str
    requested_at: str
    expires_at: str
    decided_by: str | None
    decided_at: str | None
    reason: str | None


class ModelCallRow(_Numbered, Tokens):
    run_id: int
    channel: str
    sender_id: str | None
    model: str
    purpose: str
    status: str
    error: str | None
    started_at: str
    first_token_ms: int | None
    duration_ms: int


class ToolCallRow(TypedDict):
    run_id: int | None
    session_key: str
    call_id: str
    tool: str
    arguments: str
    result: str | None
    error: str | None
    duration_ms: int | None
    created_at: str
    ended_at: str | None


class BlockRow(TypedDict):
    channel: str
    sender_id: str
    blocked_by: str
    blocked_at: str


class AuditRow(TypedDict):
    id: int
    at: str
    actor: str
    action: str
    target: str


UsageKey = Literal["day", "agent", "session", "model", "sender"]


class UsageRow(Tokens):
    key: str
    """The day, agent, session or model, or the sender as `channel:id`."""
    name: str | None
    """A sender's, if they have written in a direct chat that has their id."""
    calls: int


class Hit(_Numbered):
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
    message: MessageRow
    sender: str
    """Whom it is from, in words."""
    erased: bool
    run: RunRow | None
    """The run that took the message, or its summary."""
    model_calls: list[ModelCallRow]
    tool_calls: list[ToolCallRow]
    approvals: list[ApprovalRow]
    replies: list[OutboxRow]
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
