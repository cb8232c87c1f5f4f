"""Create the tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "cursors",
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("channel", "account", "name"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "imported",
        sa.Column("fingerprint", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("fingerprint"),
    )
    op.create_table(
        "messages",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("session_key", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("conversation", sa.Text(), nullable=False),
        sa.Column("thread", sa.Text(), nullable=True),
        sa.Column("chat_type", sa.Text(), nullable=False),
        sa.Column("platform_id", sa.Text(), nullable=True),
        sa.Column("sender_id", sa.Text(), nullable=True),
        sa.Column("sender_name", sa.Text(), nullable=True),
        sa.Column("dedupe_key", sa.Text(), nullable=True),
        sa.Column("received_at", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("run_id", sa.Integer(), nullable=True),
        sa.Column("batch_id", sa.Integer(), nullable=False),
        sa.Column("mode", sa.Text(), nullable=True),
        sa.Column("queued_at", sa.Integer(), nullable=True),
        sa.Column("due_at", sa.Integer(), nullable=True),
        sa.Column("text", sa.Text(), nullable=True),
        sa.Column("payload", sa.Text(), nullable=True),
        sa.CheckConstraint(
            "kind = 'chat' OR kind = 'internal' OR kind = 'overflow' OR kind = 'compact' OR kind = 'upkeep' OR kind = 'delivery'",
            name="known_kind",
        ),
        sa.CheckConstraint(
            "status = 'debouncing' OR status = 'queued' OR status = 'running' OR status = 'history' OR status = 'answered' OR status = 'silent' OR status = 'command' OR status = 'context' OR status = 'summarized' OR status = 'dropped' OR status = 'superseded' OR status = 'cancelled' OR status = 'rejected' OR status = 'failed'",
            name="known_status",
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("messages", schema=None) as batch_op:
        batch_op.create_index("messages_by_conversation", ["conversation"], unique=False)
        batch_op.create_index(
            "messages_by_dedupe_key",
            ["dedupe_key"],
            unique=False,
            sqlite_where=sa.text("dedupe_key IS NOT NULL"),
        )
        batch_op.create_index("messages_by_session", ["session_key"], unique=False)
        batch_op.create_index(
            "open_messages",
            ["session_key"],
            unique=False,
            sqlite_where=sa.text(
                "(status = 'debouncing' OR status = 'queued' OR status = 'running' OR status = 'history')"
            ),
        )
        batch_op.create_index(
            "textless_messages", ["status"], unique=False, sqlite_where=sa.text("text IS NULL")
        )
        batch_op.create_index(
            "unanswered_messages",
            ["status"],
            unique=False,
            sqlite_where=sa.text("status <> 'running' AND status <> 'answered'"),
        )

    op.create_table(
        "outbox",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("session_key", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("conversation", sa.Text(), nullable=False),
        sa.Column("thread", sa.Text(), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Integer(), nullable=False),
        sa.Column("expires_at", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=True),
        sa.Column("message_id", sa.Integer(), nullable=True),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("platform_id", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("in_flight", sa.Boolean(), nullable=False),
        sa.Column("in_doubt", sa.Boolean(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("unknowns", sa.Integer(), nullable=False),
        sa.Column("maybe_duplicate", sa.Boolean(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("sent_at", sa.Integer(), nullable=True),
        sa.Column("voice", sa.Boolean(), nullable=False),
        sa.Column("reply_to", sa.Text(), nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("formatted", sa.Text(), nullable=True),
        sa.Column("media", sa.Text(), nullable=True),
        sa.CheckConstraint(
            "action = 'send' OR action = 'edit' OR action = 'delete'", name="known_action"
        ),
        sa.CheckConstraint(
            "status = 'pending' OR status = 'sent' OR status = 'failed' OR status = 'cancelled'",
            name="known_status",
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("outbox", schema=None) as batch_op:
        batch_op.create_index(
            "local_replies", ["channel"], unique=False, sqlite_where=sa.text("channel = 'local'")
        )
        batch_op.create_index("outbox_by_conversation", ["conversation"], unique=False)
        batch_op.create_index(
            "outbox_by_message",
            ["message_id"],
            unique=False,
            sqlite_where=sa.text("message_id IS NOT NULL"),
        )
        batch_op.create_index(
            "outbox_by_run", ["run_id"], unique=False, sqlite_where=sa.text("run_id IS NOT NULL")
        )
        batch_op.create_index("outbox_by_session", ["session_key"], unique=False)
        batch_op.create_index(
            "unsent_replies", ["status"], unique=False, sqlite_where=sa.text("status <> 'sent'")
        )

    op.create_table(
        "pairings",
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("sender_id", sa.Text(), nullable=False),
        sa.Column("sender_name", sa.Text(), nullable=True),
        sa.Column("code", sa.Text(), nullable=True),
        sa.Column("requested_at", sa.Integer(), nullable=False),
        sa.Column("approved_at", sa.Integer(), nullable=True),
        sa.Column("owner", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("channel", "account", "sender_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "search_backlog",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "search_progress",
        sa.Column("last_id", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("last_id"),
    )
    op.create_table(
        "sessions",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("started_at", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("state_since", sa.Integer(), nullable=False),
        sa.Column("updated_at", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.Integer(), nullable=True),
        sa.Column("last_user_at", sa.Integer(), nullable=True),
        sa.Column("overrides", sa.Text(), nullable=True),
        sa.Column("aborted", sa.Boolean(), nullable=False),
        sa.Column("context_from", sa.Integer(), nullable=False),
        sa.Column("compactions", sa.Integer(), nullable=False),
        sa.Column("last_usage", sa.Text(), nullable=False),
        sa.Column("total_usage", sa.Text(), nullable=False),
        sa.CheckConstraint(
            "state = 'idle' OR state = 'debouncing' OR state = 'running' OR state = 'draining'",
            name="known_state",
        ),
        sa.PrimaryKeyConstraint("key"),
        sqlite_with_rowid=False,
    )
    with op.batch_alter_table("sessions", schema=None) as batch_op:
        batch_op.create_index(
            "busy_sessions", ["state"], unique=False, sqlite_where=sa.text("state <> 'idle'")
        )
        batch_op.create_index("sessions_by_update", ["updated_at"], unique=False)

    op.create_table(
        "usage",
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("session_key", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("calls", sa.Integer(), nullable=False),
        sa.Column("input_tokens", sa.Integer(), nullable=True),
        sa.Column("output_tokens", sa.Integer(), nullable=True),
        sa.Column("cache_read_tokens", sa.Integer(), nullable=True),
        sa.Column("cache_write_tokens", sa.Integer(), nullable=True),
        sa.Column("reasoning_tokens", sa.Integer(), nullable=True),
        sa.Column("cost", sa.Float(), nullable=True),
        sa.PrimaryKeyConstraint("day", "agent_id", "session_key", "model"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "usage_totals",
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("calls", sa.Integer(), nullable=False),
        sa.Column("input_tokens", sa.Integer(), nullable=True),
        sa.Column("output_tokens", sa.Integer(), nullable=True),
        sa.Column("cache_read_tokens", sa.Integer(), nullable=True),
        sa.Column("cache_write_tokens", sa.Integer(), nullable=True),
        sa.Column("reasoning_tokens", sa.Integer(), nullable=True),
        sa.Column("cost", sa.Float(), nullable=True),
        sa.PrimaryKeyConstraint("day", "agent_id", "model"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("session_key", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("conversation", sa.Text(), nullable=False),
        sa.Column("thread", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("fruitless_attempts", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.Integer(), nullable=True),
        sa.Column("deadline", sa.Integer(), nullable=True),
        sa.Column("slow_since", sa.Integer(), nullable=True),
        sa.Column("ended_at", sa.Integer(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("input_tokens", sa.Integer(), nullable=True),
        sa.Column("output_tokens", sa.Integer(), nullable=True),
        sa.Column("cache_read_tokens", sa.Integer(), nullable=True),
        sa.Column("cache_write_tokens", sa.Integer(), nullable=True),
        sa.Column("reasoning_tokens", sa.Integer(), nullable=True),
        sa.Column("cost", sa.Float(), nullable=True),
        sa.Column("replied", sa.Boolean(), nullable=False),
        sa.Column("said", sa.Text(), nullable=False),
        sa.Column("preview_id", sa.Text(), nullable=True),
        sa.Column("reasoning_draft_id", sa.Text(), nullable=True),
        sa.CheckConstraint(
            "status = 'running' OR status = 'completed' OR status = 'failed' OR status = 'timed_out' OR status = 'interrupted' OR status = 'stopped'",
            name="known_status",
        ),
        sa.ForeignKeyConstraint(
            ["session_key"],
            ["sessions.key"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("runs", schema=None) as batch_op:
        batch_op.create_index(
            "one_live_run", ["session_key"], unique=True, sqlite_where=sa.text("status = 'running'")
        )
        batch_op.create_index("runs_by_session", ["session_key"], unique=False)
        batch_op.create_index(
            "unfinished_runs",
            ["status"],
            unique=False,
            sqlite_where=sa.text("status <> 'running' AND status <> 'completed'"),
        )

    op.create_table(
        "transcript",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("session_key", sa.Text(), nullable=False),
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=True),
        sa.Column("created_at", sa.Integer(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("sender_id", sa.Text(), nullable=True),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("input_tokens", sa.Integer(), nullable=True),
        sa.Column("output_tokens", sa.Integer(), nullable=True),
        sa.Column("cache_read_tokens", sa.Integer(), nullable=True),
        sa.Column("cache_write_tokens", sa.Integer(), nullable=True),
        sa.Column("reasoning_tokens", sa.Integer(), nullable=True),
        sa.Column("cost", sa.Float(), nullable=True),
        sa.Column("call_id", sa.Text(), nullable=True),
        sa.Column("tool_name", sa.Text(), nullable=True),
        sa.Column("is_error", sa.Boolean(), nullable=False),
        sa.Column("images_refused", sa.Boolean(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("prompt", sa.Text(), nullable=True),
        sa.Column("reasoning", sa.Text(), nullable=True),
        sa.Column("details", sa.Text(), nullable=True),
        sa.Column("tool_calls", sa.Text(), nullable=True),
        sa.Column("media", sa.Text(), nullable=True),
        sa.Column("downloads", sa.Text(), nullable=True),
        sa.Column("replay", sa.Text(), nullable=True),
        sa.CheckConstraint(
            "role = 'user' OR role = 'assistant' OR role = 'tool' OR role = 'summary'",
            name="known_role",
        ),
        sa.ForeignKeyConstraint(
            ["session_key"],
            ["sessions.key"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("transcript", schema=None) as batch_op:
        batch_op.create_index("transcript_by_run", ["run_id"], unique=False)
        batch_op.create_index("transcript_by_session", ["session_key"], unique=False)

    op.create_table(
        "transitions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("session_key", sa.Text(), nullable=False),
        sa.Column("from_state", sa.Text(), nullable=False),
        sa.Column("to_state", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("at", sa.Integer(), nullable=False),
        sa.CheckConstraint(
            "from_state = 'idle' OR from_state = 'debouncing' OR from_state = 'running' OR from_state = 'draining'",
            name="known_from_state",
        ),
        sa.CheckConstraint(
            "to_state = 'idle' OR to_state = 'debouncing' OR to_state = 'running' OR to_state = 'draining'",
            name="known_to_state",
        ),
        sa.ForeignKeyConstraint(
            ["session_key"],
            ["sessions.key"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("transitions", schema=None) as batch_op:
        batch_op.create_index("transitions_by_session", ["session_key"], unique=False)
