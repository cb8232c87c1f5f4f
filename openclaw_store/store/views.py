"""The views: the stable SQL interface. The schema reference is generated from this file.

Views hold no data, so each migration run drops them and creates them from here.
"""

from typing import NamedTuple

from openclaw_store.store.tables import IS_OPEN, IS_REPLY


class Field(NamedTuple):
    name: str
    about: str
    sql: str | None = None
    """None where the source has a column of that name."""


class View(NamedTuple):
    name: str
    about: str
    source: str
    fields: tuple[Field, ...]

    @property
    def ddl(self) -> str:
        columns = (f"{f.sql} AS {f.name}" if f.sql else f.name for f in self.fields)
        return (
            f"CREATE VIEW {self.name} AS SELECT\n  "
            + ",\n  ".join(columns)
            + f"\nFROM {self.source}"
        )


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


def _count_open(status: str) -> str:
    where = f"session_key = sessions.key AND status = '{status}' AND {_REAL}"
    return f"(SELECT count(*) FROM {_OPEN} AND {where})"


_REAL = "kind NOT IN ('overflow', 'upkeep')"
# Left to itself, SQLite would serve an ORDER BY id by reading every message there ever was.
_OPEN = f"messages INDEXED BY open_messages WHERE {IS_OPEN}"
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
            Field("session_key", "Such as `agent:main:telegram:direct:42`.", "key"),
            Field("agent_id", "The agent that answers."),
            Field("session_id", "New at each reset."),
            Field("state", "`idle`, `debouncing`, `running` or `draining`."),
            _time("state_since", "When it entered that state."),
            Field("queued", "How many messages wait in its queue.", _count_open("queued")),
            Field("history", "How many are in its history buffer.", _count_open("history")),
            Field("settings", "What chat directives have set, as JSON.", "overrides"),
            Field("compactions", "Since the last reset."),
            Field("taken_over_by", "Who answers in the agent's place, if anyone."),
            _time("taken_over_until", "When that lapses by itself."),
            _time("staff_wanted_since", "Since when its person has waited for staff."),
            Field("handoff_reason", "Why the agent asked for staff."),
            _time("due_at", "Its next deadline, if any."),
            _time("updated_at", "When anything last happened to it."),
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
                _of_replies("group_concat(text, char(10))", "status = 'sent' AND text <> ''"),
            ),
            Field("outcome", "The message's `status`.", "status"),
            _REASON,
            Field(
                "delivery_status",
                "The first of `failed`, `pending`, `sent` and `cancelled` that a chunk has.",
                _of_replies(
                    "CASE WHEN max(status = 'failed') THEN 'failed' "
                    "WHEN max(status = 'pending') THEN 'pending' "
                    "WHEN max(status = 'sent') THEN 'sent' WHEN count(*) THEN 'cancelled' END"
                ),
            ),
            Field(
                "latency_ms",
                "From receipt to the first chunk sent after it.",
                _of_replies("min(sent_at)", "sent_at >= m.received_at") + " - received_at",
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
            Field("slow", "1 after two minutes without progress.", "slow_since IS NOT NULL"),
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
            _time("at", "When."),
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
            Field(
                "session_key", "The session.", "(SELECT session_key FROM runs WHERE id = run_id)"
            ),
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
        "transcript t JOIN json_each(t.tool_calls) c LEFT JOIN transcript r ON r.run_id = t.run_id "
        "AND r.id > t.id AND r.call_id = json_extract(c.value, '$.id')",
        (
            Field("run_id", "The run that made it.", "t.run_id"),
            Field("session_key", "The session.", "t.session_key"),
            Field("call_id", "Unique within the run.", "json_extract(c.value, '$.id')"),
            Field("tool", "Its name.", "json_extract(c.value, '$.name')"),
            Field("arguments", "As the model wrote them.", "json_extract(c.value, '$.arguments')"),
            Field("result", "What it returned.", "iif(r.is_error, NULL, r.content)"),
            Field("error", "Or why it failed.", "iif(r.is_error, r.content, NULL)"),
            Field("duration_ms", "How long it took.", "r.duration_ms"),
            _time("created_at", "When the model asked for it.", "t.created_at"),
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
            _time("at", "When it was committed."),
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
