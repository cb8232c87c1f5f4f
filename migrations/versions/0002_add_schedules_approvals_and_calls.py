"""Add schedules, approvals and calls"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("at", sa.Integer(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "blocks",
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("sender_id", sa.Text(), nullable=False),
        sa.Column("blocked_by", sa.Text(), nullable=False),
        sa.Column("blocked_at", sa.Integer(), nullable=True),
        sa.PrimaryKeyConstraint("channel", "sender_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "dismissals",
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("subject", "id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "model_calls",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.Integer(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("first_token_ms", sa.Integer(), nullable=True),
        sa.Column("duration_ms", sa.Integer(), nullable=False),
        sa.Column("input_tokens", sa.Integer(), nullable=True),
        sa.Column("output_tokens", sa.Integer(), nullable=True),
        sa.Column("cache_read_tokens", sa.Integer(), nullable=True),
        sa.Column("cache_write_tokens", sa.Integer(), nullable=True),
        sa.Column("reasoning_tokens", sa.Integer(), nullable=True),
        sa.Column("cost", sa.Float(), nullable=True),
        sa.Column("system_hash", sa.Integer(), nullable=True),
        sa.Column("tools_hash", sa.Integer(), nullable=True),
        sa.Column("entries", sa.Text(), nullable=True),
        sa.Column("quoted", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("model_calls_by_run", "model_calls", ["run_id"], unique=False)
    op.create_table(
        "owner_chats",
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("sender_id", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("channel", "account", "sender_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "prompts",
        sa.Column("hash", sa.Integer(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("hash"),
    )
    op.create_table(
        "schedules",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("session_key", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("conversation", sa.Text(), nullable=False),
        sa.Column("thread", sa.Text(), nullable=True),
        sa.Column("sender_id", sa.Text(), nullable=True),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Integer(), nullable=False),
        sa.Column("next_at", sa.Integer(), nullable=True),
        sa.Column("every_ms", sa.Integer(), nullable=True),
        sa.Column("cron", sa.Text(), nullable=True),
        sa.Column("tz", sa.Text(), nullable=True),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("by_person", sa.Boolean(), nullable=False),
        sa.Column("owner", sa.Boolean(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("last_at", sa.Integer(), nullable=True),
        sa.Column("last_message_id", sa.Integer(), nullable=True),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.CheckConstraint(
            "kind = 'prompt' OR kind = 'text' OR kind = 'heartbeat'", name="known_kind"
        ),
        sa.CheckConstraint(
            "status = 'active' OR status = 'done' OR status = 'cancelled'", name="known_status"
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "active_schedules",
        "schedules",
        ["next_at"],
        unique=False,
        sqlite_where=sa.text("status = 'active'"),
    )
    op.create_index(
        "failing_schedules",
        "schedules",
        ["failures"],
        unique=False,
        sqlite_where=sa.text("status = 'active' AND failures > 0"),
    )
    op.create_index("schedules_by_conversation", "schedules", ["conversation"], unique=False)
    op.create_index(
        "schedules_by_key",
        "schedules",
        ["key"],
        unique=True,
        sqlite_where=sa.text("key IS NOT NULL"),
    )
    op.create_index("schedules_by_session", "schedules", ["session_key"], unique=False)
    op.create_table(
        "usage_by_sender",
        sa.Column("sender_id", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("cost", sa.Float(), nullable=True),
        sa.Column("calls", sa.Integer(), nullable=False),
        sa.Column("refusals", sa.Integer(), nullable=False),
        sa.Column("input_tokens", sa.Integer(), nullable=True),
        sa.Column("output_tokens", sa.Integer(), nullable=True),
        sa.Column("cache_read_tokens", sa.Integer(), nullable=True),
        sa.Column("cache_write_tokens", sa.Integer(), nullable=True),
        sa.Column("reasoning_tokens", sa.Integer(), nullable=True),
        sa.PrimaryKeyConstraint("sender_id", "channel", "day", "agent_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "approvals",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("session_key", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("arguments", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("conversation", sa.Text(), nullable=False),
        sa.Column("thread", sa.Text(), nullable=True),
        sa.Column("sender_id", sa.Text(), nullable=True),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("access", sa.Text(), nullable=False),
        sa.Column("requested_at", sa.Integer(), nullable=False),
        sa.Column("expires_at", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("decided_by", sa.Text(), nullable=True),
        sa.Column("decided_at", sa.Integer(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.CheckConstraint(
            "status = 'pending' OR status = 'approved' OR status = 'denied' OR status = 'expired' OR status = 'withdrawn'",
            name="known_status",
        ),
        sa.ForeignKeyConstraint(
            ["session_key"],
            ["sessions.key"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("approvals_by_run", "approvals", ["run_id"], unique=False)
    op.create_index(
        "pending_approvals",
        "approvals",
        ["session_key"],
        unique=False,
        sqlite_where=sa.text("status = 'pending'"),
    )
    op.add_column("messages", sa.Column("author", sa.Text(), nullable=True))
    op.add_column("messages", sa.Column("schedule_id", sa.Integer(), nullable=True))
    op.add_column("messages", sa.Column("scheduled_for", sa.Integer(), nullable=True))
    op.add_column("outbox", sa.Column("choices", sa.Text(), nullable=True))
    op.create_index(
        "pending_replies",
        "outbox",
        ["channel", "account", "conversation"],
        unique=False,
        sqlite_where=sa.text("status = 'pending'"),
    )
    op.add_column("runs", sa.Column("sender_id", sa.Text(), nullable=True))
    op.add_column("sessions", sa.Column("taken_over_by", sa.Text(), nullable=True))
    op.add_column("sessions", sa.Column("taken_over_until", sa.Integer(), nullable=True))
    op.add_column("sessions", sa.Column("staff_wanted_since", sa.Integer(), nullable=True))
    op.add_column("sessions", sa.Column("handoff_reason", sa.Text(), nullable=True))
    op.create_index(
        "staffed_sessions",
        "sessions",
        ["staff_wanted_since"],
        unique=False,
        sqlite_where=sa.text("(taken_over_by IS NOT NULL OR staff_wanted_since IS NOT NULL)"),
    )
    op.add_column("transcript", sa.Column("author", sa.Text(), nullable=True))
    op.add_column(
        "transcript", sa.Column("hidden", sa.Integer(), server_default=sa.text("0"), nullable=False)
    )
    op.add_column("transcript", sa.Column("repeated", sa.Text(), nullable=True))
    op.add_column("transcript", sa.Column("withheld", sa.Text(), nullable=True))
    op.add_column("transcript", sa.Column("token_limit", sa.Integer(), nullable=True))
    op.add_column("transcript", sa.Column("duration_ms", sa.Integer(), nullable=True))
    _order_usage_by_session()
    _fill_in_senders()


def _order_usage_by_session() -> None:
    """The same rows, under a primary key that begins with the session."""
    key = ("session_key", "day", "agent_id", "model")
    kinds = ("input", "output", "cache_read", "cache_write", "reasoning")
    op.rename_table("usage", "usage_by_day")
    usage = op.create_table(
        "usage",
        *(sa.Column(name, sa.Text(), primary_key=True) for name in key),
        sa.Column("cost", sa.Float()),
        sa.Column("calls", sa.Integer(), nullable=False),
        *(sa.Column(f"{kind}_tokens", sa.Integer()) for kind in kinds),
        sqlite_with_rowid=False,
    )
    names = ", ".join(usage.c.keys())
    op.execute(f"INSERT INTO usage SELECT {names} FROM usage_by_day ORDER BY {', '.join(key)}")
    op.drop_table("usage_by_day")


def _fill_in_senders() -> None:
    """Work out from the older rows whose runs they were, and where the owners write."""
    op.execute("""
        UPDATE runs SET sender_id = (SELECT sender_id FROM transcript
            WHERE run_id = runs.id AND role = 'user' ORDER BY id LIMIT 1)""")
    op.execute("""
        INSERT INTO usage_by_sender (day, agent_id, channel, sender_id, calls, refusals,
            input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, cost)
        SELECT date(t.created_at / 1000, 'unixepoch'), s.agent_id, r.channel, r.sender_id, count(*), 0,
            sum(t.input_tokens), sum(t.output_tokens), sum(t.cache_read_tokens),
            sum(t.cache_write_tokens), sum(t.reasoning_tokens), sum(t.cost)
        FROM transcript t JOIN runs r ON r.id = t.run_id JOIN sessions s ON s.key = t.session_key
        WHERE t.input_tokens IS NOT NULL AND r.sender_id IS NOT NULL GROUP BY 1, 2, 3, 4""")
    op.execute("""
        INSERT INTO owner_chats (channel, account, sender_id, origin)
        SELECT channel, account, sender_id, json_object('channel', channel, 'account', account,
            'conversation', conversation, 'sender', json_extract(payload, '$.sender'))
        FROM messages WHERE id IN (SELECT max(id) FROM messages
            WHERE kind = 'chat' AND chat_type = 'direct' AND sender_id IS NOT NULL
            AND json_extract(payload, '$.standing.owner') GROUP BY channel, account, sender_id)""")
