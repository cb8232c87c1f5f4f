"""The tables. They may change between releases; the views are the stable interface.

Times are milliseconds since the Unix epoch. Ids come from `openclaw_store.ids`; AUTOINCREMENT is
there to remember the highest one, so that an id is not used again after its row is deleted.
"""

from typing import Any

from sqlalchemy import (
    Boolean,
    CheckConstraint,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    text,
)

from openclaw_store.store.conditions import IS_OPEN, WITH_STAFF, any_of
from openclaw_store.values.delivery import DeliveryAction, DeliveryStatus
from openclaw_store.values.schedule import ScheduleKind, ScheduleStatus
from openclaw_store.values.session import (
    MessageKind,
    OpenStatus,
    Outcome,
    RunStatus,
    State,
)
from openclaw_store.values.staff import ApprovalStatus
from openclaw_store.values.transcript import Role

metadata = MetaData()


def _choice(column: str, *literals: object) -> tuple[Column[str], CheckConstraint]:
    check = CheckConstraint(any_of(column, *literals), name=f"known_{column}")
    return Column(column, Text, nullable=False), check


def _session_key() -> Column[str]:
    return Column("session_key", Text, ForeignKey("sessions.key"), nullable=False)


def _route() -> list[Column[Any]]:
    return [
        Column("channel", Text, nullable=False),
        Column("account", Text, nullable=False),
        Column("conversation", Text, nullable=False),
        Column("thread", Text),
    ]


def _origin() -> list[Column[Any]]:
    """Who asked and where, as JSON, with the parts that queries need beside it."""
    return [*_route(), Column("sender_id", Text), Column("origin", Text, nullable=False)]


def _usage() -> list[Column[Any]]:
    kinds = ("input", "output", "cache_read", "cache_write", "reasoning")
    return [*(Column(f"{kind}_tokens", Integer) for kind in kinds), Column("cost", Float)]


def _sums(name: str, *by: str, counts: tuple[str, ...] = ("calls",)) -> Table:
    keys = (Column(key, Text, primary_key=True) for key in by)
    counters = (Column(count, Integer, nullable=False) for count in counts)
    *tokens, cost = _usage()  # A ranking reads the cost of every row, and is quicker if it leads.
    return Table(name, metadata, *keys, cost, *counters, *tokens, sqlite_with_rowid=False)


def _where(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, sqlite_where=text(where), unique=unique)


sessions = Table(
    "sessions",
    metadata,
    Column("key", Text, primary_key=True),
    Column("agent_id", Text, nullable=False),
    Column("session_id", Text, nullable=False),
    Column("started_at", Integer, nullable=False),
    *_choice("state", State),
    Column("state_since", Integer, nullable=False),
    Column("updated_at", Integer, nullable=False),
    Column("due_at", Integer),
    Column("last_user_at", Integer),
    Column("overrides", Text),
    Column("aborted", Boolean, nullable=False),
    Column("context_from", Integer, nullable=False),
    Column("compactions", Integer, nullable=False),
    Column("last_usage", Text, nullable=False),
    Column("total_usage", Text, nullable=False),
    Column("taken_over_by", Text),
    Column("taken_over_until", Integer),
    Column("staff_wanted_since", Integer),
    Column("handoff_reason", Text),
    _where("staffed_sessions", "staff_wanted_since", where=WITH_STAFF),
    Index("sessions_by_update", "updated_at"),
    _where("busy_sessions", "state", where="state <> 'idle'"),
    sqlite_with_rowid=False,
)

messages = Table(
    "messages",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("session_key", Text, nullable=False),  # No foreign key: a stranger gets no session.
    *_choice("kind", MessageKind),
    *_route(),
    Column("chat_type", Text, nullable=False),
    Column("platform_id", Text),
    Column("sender_id", Text),
    Column("sender_name", Text),
    Column("dedupe_key", Text),
    Column("received_at", Integer, nullable=False),
    *_choice("status", OpenStatus, Outcome),
    Column("reason", Text),
    Column("run_id", Integer),
    Column("batch_id", Integer, nullable=False),
    Column("mode", Text),
    Column("queued_at", Integer),
    Column("due_at", Integer),
    Column("text", Text),
    Column("payload", Text),
    Column("author", Text),
    Column("schedule_id", Integer),
    Column("scheduled_for", Integer),
    Index("messages_by_session", "session_key"),
    Index("messages_by_conversation", "conversation"),
    _where("open_messages", "session_key", where=IS_OPEN),
    _where("messages_by_dedupe_key", "dedupe_key", where="dedupe_key IS NOT NULL"),
    _where("textless_messages", "status", where="text IS NULL"),
    _where("unanswered_messages", "status", where="status <> 'running' AND status <> 'answered'"),
    sqlite_autoincrement=True,
)

runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    _session_key(),
    *_route(),
    Column("created_at", Integer, nullable=False),
    *_choice("status", RunStatus),
    Column("attempts", Integer, nullable=False),
    Column("fruitless_attempts", Integer, nullable=False),
    Column("started_at", Integer),
    Column("deadline", Integer),
    Column("slow_since", Integer),
    Column("ended_at", Integer),
    Column("error", Text),
    Column("model", Text),
    *_usage(),
    Column("replied", Boolean, nullable=False),
    Column("said", Text, nullable=False),
    Column("preview_id", Text),
    Column("reasoning_draft_id", Text),
    Column("sender_id", Text),
    Index("runs_by_session", "session_key"),
    _where("one_live_run", "session_key", where="status = 'running'", unique=True),
    _where("unfinished_runs", "status", where="status <> 'running' AND status <> 'completed'"),
    sqlite_autoincrement=True,
)

transcript = Table(
    "transcript",
    metadata,
    Column("id", Integer, primary_key=True),
    _session_key(),
    Column("session_id", Text, nullable=False),
    Column("run_id", Integer),
    Column("created_at", Integer, nullable=False),
    *_choice("role", Role),
    Column("sender_id", Text),
    Column("model", Text),
    *_usage(),
    Column("call_id", Text),
    Column("tool_name", Text),
    Column("is_error", Boolean, nullable=False),
    Column("images_refused", Boolean, nullable=False),
    Column("content", Text, nullable=False),
    Column("prompt", Text),
    Column("reasoning", Text),
    Column("details", Text),
    Column("tool_calls", Text),
    Column("media", Text),
    Column("downloads", Text),
    Column("replay", Text),
    Column("author", Text),
    Column("hidden", Integer, nullable=False, server_default=text("0")),
    Column("repeated", Text),
    Column("withheld", Text),
    Column("token_limit", Integer),
    Column("duration_ms", Integer),
    Index("transcript_by_session", "session_key"),
    Index("transcript_by_run", "run_id"),
    sqlite_autoincrement=True,
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("session_key", Text, nullable=False),
    *_route(),
    Column("kind", Text, nullable=False),
    Column("created_at", Integer, nullable=False),
    Column("expires_at", Integer, nullable=False),
    Column("due_at", Integer, nullable=False),
    Column("run_id", Integer),
    Column("message_id", Integer),
    *_choice("action", DeliveryAction),
    Column("platform_id", Text),
    *_choice("status", DeliveryStatus),
    Column("in_flight", Boolean, nullable=False),
    Column("in_doubt", Boolean, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("unknowns", Integer, nullable=False),
    Column("maybe_duplicate", Boolean, nullable=False),
    Column("error", Text),
    Column("sent_at", Integer),
    Column("voice", Boolean, nullable=False),
    Column("reply_to", Text),
    Column("text", Text, nullable=False),
    Column("formatted", Text),
    Column("media", Text),
    Column("choices", Text),
    Index("outbox_by_session", "session_key"),
    Index("outbox_by_conversation", "conversation"),
    _where("local_replies", "channel", where="channel = 'local'"),
    _where("outbox_by_run", "run_id", where="run_id IS NOT NULL"),
    _where("outbox_by_message", "message_id", where="message_id IS NOT NULL"),
    _where("pending_replies", "channel", "account", "conversation", where="status = 'pending'"),
    _where("unsent_replies", "status", where="status <> 'sent'"),
    sqlite_autoincrement=True,
)

transitions = Table(
    "transitions",
    metadata,
    Column("id", Integer, primary_key=True),
    _session_key(),
    *_choice("from_state", State),
    *_choice("to_state", State),
    Column("event", Text, nullable=False),
    Column("at", Integer, nullable=False),
    Index("transitions_by_session", "session_key"),
    sqlite_autoincrement=True,
)

model_calls = Table(
    "model_calls",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_id", Integer, nullable=False),
    Column("started_at", Integer, nullable=False),
    Column("model", Text, nullable=False),
    Column("purpose", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("error", Text),
    Column("first_token_ms", Integer),
    Column("duration_ms", Integer, nullable=False),
    *_usage(),
    Column("system_hash", Integer),
    Column("tools_hash", Integer),
    Column("entries", Text),
    Column("quoted", Text),
    Index("model_calls_by_run", "run_id"),
    sqlite_autoincrement=True,
)

prompts = Table(
    "prompts",
    metadata,
    Column("hash", Integer, primary_key=True),
    Column("text", Text, nullable=False),
)

schedules = Table(
    "schedules",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("session_key", Text, nullable=False),  # No foreign key: it may begin the session.
    *_choice("kind", ScheduleKind),
    Column("text", Text, nullable=False),
    *_origin(),
    Column("created_by", Text, nullable=False),
    Column("created_at", Integer, nullable=False),
    Column("next_at", Integer),
    Column("every_ms", Integer),
    Column("cron", Text),
    Column("tz", Text),
    Column("key", Text),
    Column("by_person", Boolean, nullable=False),
    Column("owner", Boolean, nullable=False),
    *_choice("status", ScheduleStatus),
    Column("reason", Text),
    Column("last_at", Integer),
    Column("last_message_id", Integer),
    Column("failures", Integer, nullable=False),
    Index("schedules_by_session", "session_key"),
    Index("schedules_by_conversation", "conversation"),
    _where("schedules_by_key", "key", where="key IS NOT NULL", unique=True),
    _where("active_schedules", "next_at", where="status = 'active'"),
    _where("failing_schedules", "failures", where="status = 'active' AND failures > 0"),
    sqlite_autoincrement=True,
)

approvals = Table(
    "approvals",
    metadata,
    Column("id", Integer, primary_key=True),
    _session_key(),
    Column("run_id", Integer, nullable=False),
    Column("tool", Text, nullable=False),
    Column("arguments", Text, nullable=False),
    *_origin(),
    Column("access", Text, nullable=False),
    Column("requested_at", Integer, nullable=False),
    Column("expires_at", Integer, nullable=False),
    *_choice("status", ApprovalStatus),
    Column("decided_by", Text),
    Column("decided_at", Integer),
    Column("reason", Text),
    Index("approvals_by_run", "run_id"),
    _where("pending_approvals", "session_key", where="status = 'pending'"),
    sqlite_autoincrement=True,
)

audit = Table(
    "audit",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Integer, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("target", Text, nullable=False),
    sqlite_autoincrement=True,
)

blocks = Table(
    "blocks",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("sender_id", Text, primary_key=True),
    Column("blocked_by", Text, nullable=False),
    Column("blocked_at", Integer),
    sqlite_with_rowid=False,
)

dismissals = Table(
    "dismissals",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("id", Integer, primary_key=True),
    Column("attempt", Integer, nullable=False),
    sqlite_with_rowid=False,
)

owner_chats = Table(
    "owner_chats",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("account", Text, primary_key=True),
    Column("sender_id", Text, primary_key=True),
    Column("origin", Text, nullable=False),
    sqlite_with_rowid=False,
)

# Each session's and each sender's rows lie together, so totalling by those needs no sort.
usage = _sums("usage", "session_key", "day", "agent_id", "model")
usage_by_sender = _sums(
    "usage_by_sender", "sender_id", "channel", "day", "agent_id", counts=("calls", "refusals")
)
# The budget and the metrics read these, and so cost the same however many sessions there are.
usage_totals = _sums("usage_totals", "day", "agent_id", "model")

cursors = Table(
    "cursors",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("account", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
    sqlite_with_rowid=False,
)

pairings = Table(
    "pairings",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("account", Text, primary_key=True),
    Column("sender_id", Text, primary_key=True),
    Column("sender_name", Text),
    Column("code", Text),
    Column("requested_at", Integer, nullable=False),
    Column("approved_at", Integer),
    Column("owner", Boolean, nullable=False),
    sqlite_with_rowid=False,
)

# What `import` has brought over, as hashes of its ids. These outlive erasing and pruning.
imported = Table("imported", metadata, Column("fingerprint", Integer, primary_key=True))

# The search index covers the transcript up to `last_id`, but for the entries in the backlog.
search_progress = Table("search_progress", metadata, Column("last_id", Integer, primary_key=True))
search_backlog = Table("search_backlog", metadata, Column("id", Integer, primary_key=True))

SEARCH_INDEX = (
    "CREATE VIRTUAL TABLE IF NOT EXISTS search_index "
    "USING fts5(terms, content='', detail=none, tokenize=ascii)"
)
"""Alembic cannot describe a virtual table, so this is run beside the views."""
