"""`session` and `bindings`: which agent answers, in which session, and for how long."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from openclaw_store.config.policy import TypingMode
from openclaw_store.config.section import (
    NUMBER,
    AgentId,
    Count,
    Ids,
    Name,
    Positive,
    Section,
    required,
    setting,
)
from openclaw_store.values.inbound import ChatType

DmScope = Literal["main", "per-peer", "per-channel-peer", "per-account-channel-peer"]
SendAction = Literal["allow", "deny"]


class Reset(Section):
    mode: Literal["none", "daily", "idle"] | None = setting(
        None, "Unset: `daily` if `atHour` is given, `idle` if `idleMinutes` is, else `none`."
    )
    at_hour: Annotated[int, Field(ge=0, le=23), NUMBER] = setting(
        4, "The hour of the daily reset, in `userTimezone`."
    )
    idle_minutes: Count | None = setting(None, "Reset after this long without a user's message.")

    @model_validator(mode="after")
    def _idle_has_a_length(self) -> Self:
        if self.mode == "idle" and self.idle_minutes is None:
            raise ValueError('mode "idle" needs idleMinutes')
        return self


class ResetByType(Section):
    direct: Reset | None = setting(None, "For direct chats.")
    group: Reset | None = setting(None, "For groups and channels.")
    thread: Reset | None = setting(None, "For threads and topics.")


class SendMatch(Section):
    channel: Name | None = setting(None, "A channel's name.")
    chat_type: ChatType | None = setting(None, "A kind of chat.")
    key_prefix: Name | None = setting(
        None, "The start of the session key, with or without `agent:<id>:`."
    )


class SendRule(Section):
    action: SendAction = required("A matching `deny` outranks any `allow`.")
    match: SendMatch = setting({}, "Every key given must match.")


class SendPolicy(Section):
    default: SendAction = setting("allow", "Applies where no rule matches.")
    rules: tuple[SendRule, ...] = setting((), "Exceptions to the default.")


class SessionSettings(Section):
    dm_scope: DmScope | None = setting(
        None, "Which direct chats share a session. Unset: the owner's do, nobody else's."
    )
    identity_links: dict[str, Ids] = setting(
        {}, "One person's ids on several channels, such as `telegram:123`, under a name."
    )
    reset: Reset = setting({}, "When a session starts afresh by itself.")
    reset_by_type: ResetByType = setting({}, "Replaces `reset` for a kind of chat.")
    reset_by_channel: dict[str, Reset] = setting({}, "Replaces both for a channel.")
    reset_triggers: tuple[Name, ...] = setting((), "More words that act like `/new`.")
    send_policy: SendPolicy = setting({}, "Where replies may be delivered.")
    typing_mode: TypingMode | None = setting(None, "Outranks the agent's `typingMode`.")
    typing_interval_seconds: Positive | None = setting(None, "Outranks the agents' default.")


class Peer(Section):
    kind: ChatType = required("The kind of chat.")
    id: Name = required("The sender's id in a direct chat, else the chat's id; `*` for any.")


class BindingMatch(Section):
    channel: Name = required("A channel's name.")
    account_id: Name | None = setting(None, "An account, or `*`. Unset: the default account.")
    peer: Peer | None = setting(None, "One chat.")
    guild_id: Name | None = setting(None, "A Discord server.")
    roles: Ids = setting((), "Discord role ids, of which the sender needs one.")
    team_id: Name | None = setting(None, "A Slack workspace or a team in Teams.")


class BindingSession(Section):
    dm_scope: DmScope | None = setting(None, "Outranks `session.dmScope`.")


class Binding(Section):
    agent_id: AgentId = required("The agent that answers.")
    match: BindingMatch = required("Every key given must match.")
    session: BindingSession = setting({}, "Session settings for the chats that match.")
