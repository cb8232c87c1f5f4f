"""`messages`, `surfaces` and `commands`: how chat messages are batched, queued and answered."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from openclaw_store.clock import DAY
from openclaw_store.config.policy import AckScope, DropPolicy, Locale, QueueMode, UsageFooter
from openclaw_store.config.section import NUMBER, Count, Ids, Positive, Section, setting
from openclaw_store.notices import check_rewordings

VisibleReplies = Literal["automatic", "message_tool"]
Permission = Literal["allow", "disallow"]

DEFAULT_QUEUE_CAP = 20


def _wording(value: object) -> object:
    if value is not False and not isinstance(value, str):
        raise ValueError("should be the notice's wording, in quotes, or false to leave it out")
    return value


Wording = Annotated[str | Literal[False], BeforeValidator(_wording)]
Notices = Annotated[dict[str, Wording], AfterValidator(check_rewordings)]


class Dedupe(Section):
    ttl_ms: Positive = setting(7 * DAY, "How long a message's id is remembered.")
    max_entries: Positive | None = setting(None, "The most ids to remember. Unset: no cap.")


class Inbound(Section):
    debounce_ms: Count | None = setting(
        None, "The pause that ends a sender's burst of texts. Unset: each text is a turn."
    )
    by_channel: dict[str, Count] = setting({}, "`debounceMs` per channel; 0 turns it off there.")
    dedupe: Dedupe = setting({}, "Recognising a message that is delivered twice.")


class Queue(Section):
    mode: QueueMode = setting("steer", "What happens to a message that arrives during a run.")
    by_channel: dict[str, QueueMode] = setting({}, "`mode` per channel.")
    debounce_ms: Count = setting(500, "The quiet time before waiting messages are released.")
    debounce_ms_by_channel: dict[str, Count] = setting({}, "`debounceMs` per channel.")
    cap: Annotated[int, Field(le=1_000_000), NUMBER] = setting(
        DEFAULT_QUEUE_CAP, "The most messages that wait in a session. Below 1 is ignored."
    )
    drop: DropPolicy = setting("summarize", "Which message gives way when the queue is full.")


class MentionSettings(Section):
    mention_patterns: tuple[str, ...] | None = setting(
        None, "Regular expressions that count as a mention. Unset: the agent's name and emoji."
    )


class GroupChat(MentionSettings):
    history_limit: Count | None = setting(
        None, "How many unanswered messages are kept as context. Unset: the platform's."
    )
    visible_replies: VisibleReplies | None = setting(None, "`visibleReplies` for groups.")


class Messages(Section):
    inbound: Inbound = setting({}, "Debounce and dedupe.")
    queue: Queue = setting({}, "Messages that arrive while the agent is busy.")
    group_chat: GroupChat = setting({}, "Groups and channels.")
    response_prefix: str = setting(
        "", "Put before each reply. `auto` is the agent's name; `{model}` and the like are filled."
    )
    visible_replies: VisibleReplies = setting(
        "automatic", "With `message_tool`, only what the agent sends by that tool is delivered."
    )
    ack_reaction: str | None = setting(
        None, "The reaction to an accepted message; empty for none. Unset: the agent's emoji or 👀."
    )
    ack_reaction_scope: AckScope = setting("group-mentions", "Which messages get that reaction.")
    response_usage: UsageFooter = setting("off", "The usage line under each reply.")
    locale: Locale = setting("en", "The language of the gateway's own notices.")
    notices: Notices = setting({}, "By a notice's name: your own wording, or false for silence.")
    suppress_tool_errors: bool = setting(False, "Keep warnings about failed tools out of the chat.")


class SilentReply(Section):
    group: Permission = setting("allow", "Whether the agent may stay silent in a group.")
    internal: Permission = setting("allow", "Whether it may stay silent in an internal turn.")


class Surface(Section):
    silent_reply: SilentReply = setting({}, "Outranks `agents.defaults.silentReply`, key by key.")


class Commands(Section):
    allow_from: dict[str, Ids] | None = setting(
        None, "Who may use commands, per channel or under `*`. If set, nobody else may."
    )
    owner_allow_from: Ids = setting((), "The owners, such as `telegram:123`.")
