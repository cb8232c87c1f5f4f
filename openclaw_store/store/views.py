"""The views: the stable SQL interface. The schema reference is generated from this file.

Views hold no data, so each migration run drops them and creates them from here. DuckDB parses
a view and writes it out again for SQLite to run, so these use only what survives that: no
`INDEXED BY`, `UNION` or `count(*)`.
"""

from typing import Literal, NamedTuple

from openclaw_store.store.conditions import IS_OPEN, IS_REPLY


class Field(NamedTuple):
    name: str
    about: str
    sql: str | None = None
    """None where the source has a column of that name."""
    type: Literal["TEXT", "INTEGER"] | None = "TEXT"
    """Of an expression's values. None if `sql` gives a column as it is."""

    @property
    def selected(self) -> str:
        if self.sql is None:
            return self.name
        if self.type is None:
            return f"{self.sql} AS {self.name}"
        # DuckDB takes a column with no declared type for a blob, and its SQLite gives none to a
        # cast. A list of values has the value of its first row and the type of its last.
        like = "key" if self.type == "TEXT" else "compactions"
        return f'(VALUES ({self.sql}), ((SELECT {like} FROM sessions WHERE 0))) AS "{self.name}"'


class View(NamedTuple):
    name: str
    about: str
    source: str
    fields: tuple[Field, ...]

    @property
    def ddl(self) -> str:
        columns = ",\n  ".join(field.selected for field in self.fields)
        return f"CREATE VIEW {self.name} AS SELECT\n  {columns}\nFROM {self.source}"


def _column(name: str, about: str, column: str) -> Field:
    """A column under another name, which keeps its type and its index."""
    return Field(name, about, column, None)


def _time(name: str, about: str, millis: str | None = None) -> Field:
    iso = f"strftime('%Y-%m-%dT%H:%M:%fZ', {millis or name} / 1000.0, 'unixepoch')"
    return Field(name, about, iso)


def _of_replies(aggregate: str, where: str = "1") -> str:
    """An aggregate over the outbox rows that answer message `m`, in their order."""
    replies = (
        "SELECT * FROM outbox o WHERE (o.message_id = m.id OR o.run_id = m.run_id) "
        f"AND m.status <> 'context' AND o.{IS_REPLY} ORDER BY o.id"
    )
    return f"(SELECT {aggregate} FROM ({replies}) WHERE {where})"


def _count_open(status: str, about: str) -> Field:
    where = f"{IS_OPEN} AND session_key = sessions.key AND +status = '{status}' AND {_REAL}"
    return Field(status, about, f"(SELECT count(1) FROM messages WHERE {where})", "INTEGER")


def _of_run(name: str, about: str) -> Field:
    return Field(name, about, f"(SELECT {name} FROM runs WHERE id = run_id)", None)


_REAL = "kind NOT IN ('overflow', 'upkeep')"
# With the conditions of two partial indexes, a query by status or by session reads few rows.
_OPEN = f"messages WHERE {IS_OPEN} AND status <> 'running' AND status <> 'answered'"
_ID = Field("id", "Ours, rising in commit order.")
_SESSION = Field("session_key", "The session.")
_CHAT = (
    Field("channel", "The platform, or `local`."),
    Field("account", "Our account on it."),
    Field("conversation", "The platform's id of the chat."),
    Field("thread", "The thread or topic, if any."),
)
_WRITTEN = (
    _ID,
    _SESSION,
    *_CHAT,
    Field("sender_id", "The platform's id of the sender; NULL for the owner's local clients."),
    Field("sender_name", "As the platform showed it then."),
    Field("text", "As received. NULL if rejected, or pushed out of the history buffer."),
    _time("received_at", "When it was committed."),
)
_REASON = Field("reason", "Why it got no answer.")
_KIND = Field("kind", "`chat` or `compact` from a person; `internal` or `delivery` from a program.")
_TOKENS = (
    Field("input_tokens", "Not counting the cached ones."),
    Field("output_tokens", "Reasoning included."),
    Field("cache_read_tokens", "Input read from the provider's cache."),
    Field("cache_write_tokens", "Input written to the provider's cache."),
    Field("reasoning_tokens", "The part of the output that was reasoning."),
    Field("cost", "In USD; NULL where the model has no rates."),
)
_MODEL = Field("model", "`provider/id`.")

VIEWS = (
    View(
        "v_sessions",
        "One row per session.",
        "sessions",
        (
            _column("session_key", "Such as `agent:main:telegram:direct:42`.", "key"),
            Field("agent_id", "The agent that answers."),
            Field("session_id", "New at each reset."),
            Field("state", "`idle`, `debouncing`, `running` or `draining`."),
            _time("state_since", "When it entered that state."),
            _count_open("queued", "How many messages wait in its queue."),
            _count_open("history", "How many are in its history buffer."),
            _column("settings", "What chat directives have set, as JSON.", "overrides"),
            Field("compactions", "Since the last reset."),
            _time("due_at", "Its next deadline, if any."),
            _time("updated_at", "When anything last happened to it."),
            Field("taken_over_by", "Who answers in the agent's place, if anyone."),
            _time("taken_over_until", "When that lapses by itself."),
            _time("staff_wanted_since", "Since when its person has waited for staff."),
            Field("handoff_reason", "Why the agent asked for staff."),
        ),
    ),
    View(
        "v_messages",
        "One row per inbound message, whatever became of it.",
        f"messages WHERE {_REAL}",
        (
            *_WRITTEN,
            Field(
                "status",
                "Open: `debouncing`, `queued`, `running`, `history`. Final: `answered`, `silent`, "
                "`command`, `context`, `summarized`, `dropped`, `superseded`, `cancelled`, "
                "`rejected`, `failed`.",
            ),
            _REASON,
            Field("run_id", "The run that took it."),
            Field("platform_id", "The platform's id of the message."),
            Field("chat_type", "`direct`, `group` or `channel`."),
            _KIND,
            Field("attachments", "JSON references.", "json_extract(payload, '$.attachments')"),
            Field("author", "Who sent a delivery or an internal turn."),
            Field("schedule_id", "The schedule that it is a firing of."),
            _time("scheduled_for", "The earliest due time that the firing stands for."),
        ),
    ),
    View(
        "v_queue",
        "The messages that wait for a turn.",
        f"{_OPEN} AND status IN ('debouncing', 'queued') AND {_REAL}",
        (
            *_WRITTEN,
            Field("status", "`debouncing` or `queued`."),
            Field("mode", "The queue mode, fixed when it joined the queue."),
            Field("batch_id", "Shared by messages that were debounced together."),
            _time("due_at", "When its debounce or quiet window ends."),
        ),
    ),
    View(
        "v_history",
        "Group messages that started no run. The chat's next run takes them as context.",
        f"{_OPEN} AND status = 'history'",
        _WRITTEN,
    ),
    View(
        "v_exchanges",
        "Each inbound message beside its reply. Messages of one turn show the same reply.",
        f"messages m WHERE {_REAL}",
        (
            *_WRITTEN,
            Field(
                "reply",
                "The chunks that were sent, joined by line breaks.",
                _of_replies("group_concat(text, '\n')", "status = 'sent' AND text <> ''"),
            ),
            _column("outcome", "The message's `status`.", "status"),
            _REASON,
            Field(
                "delivery_status",
                "The first of `failed`, `pending`, `sent` and `cancelled` that a chunk has.",
                _of_replies(
                    "CASE WHEN max(status = 'failed') THEN 'failed' "
                    "WHEN max(status = 'pending') THEN 'pending' "
                    "WHEN max(status = 'sent') THEN 'sent' WHEN count(1) THEN 'cancelled' END"
                ),
            ),
            Field(
                "latency_ms",
                "From receipt to the first chunk sent after it.",
                _of_replies("min(sent_at)", "sent_at >= m.received_at") + " - received_at",
                "INTEGER",
            ),
            Field("run_id", "The run that took it."),
            _KIND,
        ),
    ),
    View(
        "v_transcript",
        "Everything that was said to and by the agent, across resets and compactions.",
        "transcript",
        (
            _ID,
            _SESSION,
            Field("session_id", "New at each reset."),
            Field("run_id", "NULL for delivered and imported text."),
            Field("sender_id", "Who wrote a `user` entry."),
            Field("role", "`user`, `assistant`, `tool` or `summary`."),
            Field("content", "Plain text."),
            Field("details", "A tool's bounded JSON, which no model sees; otherwise NULL."),
            _time("created_at", "When it was committed."),
            Field("prompt", "What the model was given for a `user` entry, if more than `content`."),
            Field("reasoning", "What the model thought, if the provider told."),
            Field("tool_calls", "The calls of an `assistant` entry, as JSON."),
            Field("call_id", "The call that a `tool` entry answers."),
            Field("tool_name", "Its tool."),
            Field("is_error", "1 if the tool failed."),
            Field("media", "Stored files, as JSON."),
            _MODEL,
            *_TOKENS,
            Field("author", "Who wrote it, if not the person or the agent: staff or a schedule."),
        ),
    ),
    View(
        "v_runs",
        "One row per run: an agent's work on one turn.",
        "runs",
        (
            _ID,
            _SESSION,
            Field(
                "status",
                "`running`, `completed`, `failed`, `timed_out`, `interrupted` or `stopped`.",
            ),
            _MODEL,
            Field("attempts", "0 while it waits for a slot; above 1 after restarts."),
            Field("error", "Why it did not complete, with secrets masked."),
            Field(
                "slow", "1 after two minutes without progress.", "slow_since IS NOT NULL", "INTEGER"
            ),
            *_TOKENS,
            _time("created_at", "When its turn came."),
            _time("started_at", "When it got a slot."),
            _time("ended_at", "When it ended."),
            Field("channel", "The platform, or `local`."),
            Field("sender_id", "Whose turn it began as; NULL for the operator's."),
        ),
    ),
    View(
        "v_outbox",
        "One row per chunk or file for a chat.",
        "outbox WHERE action <> 'delete'",
        (
            _ID,
            _SESSION,
            Field("run_id", "The run that wrote it, if one did."),
            Field("message_id", "Otherwise the message that it answers."),
            *_CHAT,
            Field("platform_id", "The platform's id of the sent message."),
            Field("kind", "`answer`, `reasoning`, `tool`, `notice`, `command` or `staff`."),
            Field("text", "Without the platform's markup."),
            Field("media", "The file, as JSON."),
            Field("status", "`pending`, `sent`, `failed` or `cancelled`."),
            Field("attempts", "How many sends were begun."),
            Field("maybe_duplicate", "1 if it was sent again after a send with no answer."),
            Field("error", "What went wrong last, with secrets masked."),
            _time("created_at", "When it was stored."),
            _time("due_at", "When it is tried next.", "iif(status = 'pending', due_at, NULL)"),
            _time("sent_at", "When the platform took it."),
            Field("choices", "Its buttons, as JSON."),
        ),
    ),
    View(
        "v_transitions",
        "Each change of a session's state.",
        "transitions",
        (
            _ID,
            _SESSION,
            Field("from_state", "The state before."),
            Field("to_state", "The state after."),
            Field("event", "What caused it."),
            _time("at", "When.", '"at"'),
        ),
    ),
    View(
        "v_usage",
        "Tokens and cost by day, agent, session and model.",
        "usage",
        (
            Field("day", "In UTC."),
            Field("agent_id", "The agent."),
            _SESSION,
            _MODEL,
            Field("calls", "How many model calls."),
            *_TOKENS,
        ),
    ),
    View(
        "v_sender_usage",
        "Tokens and cost by day, agent and sender.",
        "usage_by_sender",
        (
            Field("day", "In UTC."),
            Field("agent_id", "The agent."),
            _CHAT[0],
            Field("sender_id", "The platform's id of the sender."),
            Field("calls", "How many model calls."),
            *_TOKENS,
            Field("refusals", "How often the sender's budget kept a message from the model."),
        ),
    ),
    View(
        "v_model_calls",
        "One row per attempt at a model call, failed ones included.",
        "model_calls",
        (
            _ID,
            Field("run_id", "The run that made it."),
            _of_run("session_key", "The session."),
            _of_run("channel", "The platform, or `local`."),
            _of_run("sender_id", "Whose turn the run began as; NULL for the operator's."),
            _MODEL,
            Field("purpose", "`answer`, `summary`, or a `probe` of what a provider refuses."),
            Field("status", "`ok`, `cut_off`, `failed` or `cancelled`."),
            Field("error", "Why it failed, with secrets masked."),
            _time("started_at", "When it began."),
            Field("first_token_ms", "How long its first output took."),
            Field("duration_ms", "How long all of it took."),
            *_TOKENS,
        ),
    ),
    View(
        "v_tool_calls",
        "One row per call of a tool.",
        # Imported calls have no run, and their ids may repeat: the result is the next with that id.
        "transcript t CROSS JOIN json_each(t.tool_calls) c LEFT JOIN transcript r ON r.id = "
        "(SELECT id FROM transcript WHERE session_key = t.session_key AND id > t.id "
        "AND ifnull(run_id, 0) = ifnull(t.run_id, 0) AND call_id = json_extract(c.value, '$.id') "
        "ORDER BY id) WHERE t.tool_calls IS NOT NULL",
        (
            _column("run_id", "The run that made it; NULL if it was imported.", "t.run_id"),
            _column("session_key", "The session.", "t.session_key"),
            Field("call_id", "Unique within the run.", "json_extract(c.value, '$.id')"),
            Field("tool", "Its name.", "json_extract(c.value, '$.name')"),
            Field("arguments", "As the model wrote them.", "json_extract(c.value, '$.arguments')"),
            Field("result", "What it returned.", "iif(r.is_error, NULL, r.content)"),
            Field("error", "Or why it failed.", "iif(r.is_error, r.content, NULL)"),
            _column("duration_ms", "How long it took.", "r.duration_ms"),
            _time("created_at", "When the model asked for it.", "t.created_at"),
            _time("ended_at", "When its result was stored; NULL while it runs.", "r.created_at"),
        ),
    ),
    View(
        "v_schedules",
        "Reminders, schedules and heartbeats. Each firing is a row of `v_messages`.",
        "schedules",
        (
            _ID,
            Field("kind", "`prompt`, `text` or `heartbeat`."),
            Field("text", "What the model is asked, or the chat is told."),
            _SESSION,
            *_CHAT,
            Field("status", "`active`, `done` or `cancelled`."),
            Field("reason", "Why it was cancelled."),
            Field("every_ms", "Its interval, if it has one."),
            Field("cron", "Or its cron line."),
            Field("tz", "Its zone; NULL follows the config's."),
            _time("next_at", "When it fires next."),
            _time("last_at", "When it last fired."),
            Field("last_message_id", "That firing, for `trace`."),
            Field("failures", "How many firings in a row have failed."),
            Field("created_by", "`channel:id` of the person who asked, or the operator's name."),
            _time("created_at", "When."),
        ),
    ),
    View(
        "v_approvals",
        "Tool calls that wait, or waited, for an owner.",
        "approvals",
        (
            _ID,
            _SESSION,
            Field("run_id", "The run that asked."),
            *_CHAT,
            Field("sender_id", "Whose message led to the call."),
            Field("sender_name", "As shown then.", "json_extract(origin, '$.sender.name')"),
            Field("tool", "Its name."),
            Field("arguments", "The JSON that it runs with."),
            Field("status", "`pending`, `approved`, `denied`, `expired` or `withdrawn`."),
            _time("requested_at", "When the model made the call."),
            _time("expires_at", "When it is denied by itself."),
            Field("decided_by", "`channel:id` of the owner, or the operator's name."),
            _time("decided_at", "When it stopped waiting."),
            Field("reason", "Why it was denied or withdrawn."),
        ),
    ),
    View(
        "v_blocks",
        "Senders who are blocked.",
        "blocks WHERE blocked_at IS NOT NULL",
        (
            _CHAT[0],
            Field("sender_id", "The platform's id of the sender."),
            Field("blocked_by", "The operator's name."),
            _time("blocked_at", "When."),
        ),
    ),
    View(
        "v_audit",
        "Each change that staff made, through HTTP, the command line, the library or a chat.",
        "audit",
        (
            _ID,
            _time("at", "When it was committed.", '"at"'),
            Field("actor", "A token's name, `cli`, `library`, or `channel:id` in a chat."),
            Field("action", "Such as `block`, `takeover` or `approve`."),
            Field("target", "A session's key, a sender, or a row such as `schedule 3`."),
        ),
    ),
    View(
        "v_pairings",
        "Senders who asked to be paired, and those who are.",
        "pairings WHERE code IS NOT NULL OR approved_at IS NOT NULL",
        (
            *_CHAT[:2],
            Field("sender_id", "The platform's id of the sender."),
            Field("sender_name", "As the platform showed it then."),
            Field("status", "`pending` or `approved`.", "iif(approved_at, 'approved', 'pending')"),
            Field("code", "What to approve a pending request by. It lasts an hour."),
            Field("owner", "1 if approved as an owner."),
            _time("requested_at", "When they first wrote."),
            _time("approved_at", "When the operator approved."),
        ),
    ),
)
