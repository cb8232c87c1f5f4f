"""`agents`: who answers, with which model, and within which limits."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from openclaw_store.clock import DAY, HOUR, MINUTE, SECOND, Millis
from openclaw_store.config.messages import MentionSettings, SilentReply
from openclaw_store.config.policy import (
    BreakPreference,
    ReasoningDisplay,
    ThinkingLevel,
    TypingMode,
    VerboseLevel,
)
from openclaw_store.config.section import (
    NUMBER,
    AgentId,
    Amount,
    Count,
    Name,
    Positive,
    Section,
    ZoneName,
    checked_by,
    required,
    setting,
    zone_name,
)
from openclaw_store.config.tools import Tools
from openclaw_store.limits import MAX_MODEL_CALLS

_UNITS = {"ms": 1, "s": SECOND, "m": MINUTE, "": MINUTE, "h": HOUR, "d": DAY}
_LENGTH = r"(\d{1,6}(?:\.\d+)?)(ms|[smhd]|$)"


def interval_ms(text: str) -> Millis:
    """The length of `30m`, `1h30m` and the like. A bare number counts minutes."""
    text = text.lower().replace(" ", "")
    if not re.fullmatch(f"({_LENGTH})+", text):
        raise ValueError('should be a length of time, such as "30m" or "2h"')
    return round(sum(float(count) * _UNITS[unit] for count, unit in re.findall(_LENGTH, text)))


def minute_of_day(text: str) -> int:
    if not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d|24:00", text):
        raise ValueError('should be a time of day, such as "08:00" or "24:00"')
    return int(text[:-3]) * 60 + int(text[-2:])


class ModelSettings(Section):
    primary: Name | None = setting(None, "`provider/id`, an alias, or an id that is unique.")
    fallbacks: tuple[Name, ...] | None = setting(None, "Tried in order when the primary fails.")


class ModelOptions(Section):
    alias: Name | None = setting(None, "A short name for `/model`.")
    params: dict[str, JsonValue] = setting({}, "Request parameters for this model.")


class ModelPolicy(Section):
    allow: tuple[Name, ...] | None = setting(
        None, "Refs, aliases or `provider/*`. Unset: the keys of `models`. Empty: any model."
    )


class HumanDelay(Section):
    mode: Literal["off", "natural", "custom"] = setting("off", "`natural` is 800 to 2500 ms.")
    min_ms: Count = setting(800, "The shortest pause in `custom` mode.")
    max_ms: Count = setting(2500, "The longest pause in `custom` mode.")


class BlockChunk(Section):
    min_chars: Positive = setting(800, "No block is cut shorter, except the last.")
    max_chars: Positive = setting(1200, "No block is longer.")
    break_preference: BreakPreference = setting("paragraph", "The best place for a cut.")


class Coalesce(Section):
    min_chars: Count | None = setting(
        None, "Hold blocks until this long. Unset: the platform's, else the chunk's."
    )
    max_chars: Positive | None = setting(None, "Send on reaching this. Unset: the chunk's.")
    idle_ms: Count = setting(1000, "The quiet time before held blocks are sent.")


class Compaction(Section):
    reserve_tokens: Count = setting(16_384, "Compact when less of the window than this is free.")
    reserve_tokens_floor: Count = setting(20_000, "The least reserve; 0 removes the floor.")
    keep_recent_tokens: Count = setting(
        20_000, "How much recent talk stays word for word. `/compact` heeds it only if set."
    )
    timeout_seconds: Positive = setting(180, "The time allowed for the summary.")
    model: Name | None = setting(None, "The model that summarises. Unset: the session's.")
    notify_user: bool = setting(False, "Tell the chat when it happens.")


class DailyBudget(Section):
    daily_usd: Amount | None = setting(None, "US dollars, for models whose price is known.")
    daily_tokens: Count | None = setting(None, "Tokens of every kind.")


class AgentBudget(DailyBudget):
    per_sender: DailyBudget = setting(
        {}, "For each sender but the owners. Unset: 1,000,000 tokens for strangers only."
    )


class ActiveHours(Section):
    start: Annotated[str, checked_by(minute_of_day)] = setting("00:00", "From this time of day.")
    end: Annotated[str, checked_by(minute_of_day)] = setting("24:00", "Until this one.")
    timezone: Annotated[
        str, AfterValidator(lambda name: name if name in ("user", "local") else zone_name(name))
    ] = setting("user", "`user` is `userTimezone`, `local` the host's; or a zone's name.")


class Heartbeat(Section):
    every: Annotated[str, checked_by(interval_ms)] = setting("30m", "How often; `0m` is never.")
    target: Name = setting("last", "Who hears: the owner's `last` chat, a channel, or `none`.")
    to: Name | None = setting(None, "The chat's id on that channel.")
    account_id: Name | None = setting(None, "The channel's account. Unset: its default one.")
    prompt: Name | None = setting(None, "What the agent is asked. Unset: to follow `HEARTBEAT.md`.")
    model: Name | None = setting(None, "The model that it runs on. Unset: the session's.")
    active_hours: ActiveHours | None = setting(None, "When it beats. Unset: all day.")

    @model_validator(mode="after")
    def _is_not_too_often(self) -> Self:
        if 0 < interval_ms(self.every) < SECOND:
            raise ValueError("every should be a second or more")
        return self


class AgentIdentity(Section):
    name: str | None = setting(None, "The name that the agent answers to in groups.")
    emoji: str | None = setting(None, "Counts as a mention, and is the default reaction.")


class AgentSettings(Section):
    """What an agent's entry can set, and takes from `agents.defaults` where it does not."""

    model: ModelSettings = setting({}, "The model: a name, or a primary with fallbacks.")
    params: dict[str, JsonValue] = setting({}, "Request parameters: `temperature`, `maxTokens`...")
    system_prompt: str | None = setting(None, "The instructions. Unset: the workspace's files.")
    workspace: Path | None = setting(
        None, "The folder of `AGENTS.md`. Agents after the default one inherit `<folder>/<id>`."
    )
    context_tokens: Positive | None = setting(None, "Use no more of any model's window than this.")
    thinking_default: ThinkingLevel | None = setting(
        None, "As `/think`. Unset: `medium` for reasoning models, else `off`."
    )
    reasoning_default: ReasoningDisplay = setting("off", "As `/reasoning`.")
    verbose_default: VerboseLevel = setting("off", "As `/verbose`.")
    timeout_seconds: Count = setting(172_800, "The time allowed for a run; 0 is unlimited.")
    max_model_calls: Annotated[int, Field(ge=1, le=MAX_MODEL_CALLS), NUMBER] = setting(
        MAX_MODEL_CALLS, "The most model calls in one run."
    )
    budget: AgentBudget = setting({}, "The most that each agent may use in a UTC day.")
    heartbeat: Heartbeat | None = setting(
        None, "A regular turn, for the agents that set their own, else the default one. Unset: off."
    )
    human_delay: HumanDelay = setting({}, "The pause between streamed blocks.")
    typing_mode: TypingMode | None = setting(
        None,
        "When typing shows. Unset: at once if the agent was addressed, else at its first text.",
    )
    models: dict[str, ModelOptions] = setting({}, "Aliases and parameters by `provider/id`.")
    model_policy: ModelPolicy = setting({}, "What `/model` may choose.")


class AgentDefaults(AgentSettings):
    user_timezone: ZoneName | None = setting(
        None, "The people's time zone, such as `Asia/Seoul`. Unset: the host's."
    )
    max_concurrent: Positive = setting(16, "The most runs at once, over all sessions.")
    typing_interval_seconds: Positive = setting(6, "How often typing is refreshed.")
    silent_reply: SilentReply = setting({}, "Where `NO_REPLY` is offered to the agent.")
    block_streaming_default: Literal["on", "off"] = setting(
        "off", "Send finished blocks while the model writes, where a channel has no switch set."
    )
    block_streaming_break: Literal["text_end", "message_end"] = setting(
        "text_end", "Send blocks as they are ready, or once the message is complete."
    )
    block_streaming_chunk: BlockChunk = setting({}, "The size of a block.")
    block_streaming_coalesce: Coalesce = setting({}, "Merging of small blocks.")
    compaction: Compaction = setting({}, "Summarising old turns to fit the context window.")


class AgentEntry(AgentSettings):
    id: AgentId = required("Part of every session key. Lower-cased; odd characters become `-`.")
    name: str | None = setting(None, "A name for people to read.")
    default: bool = setting(False, "Answers where no binding matches. Unset: the first agent.")
    identity: AgentIdentity = setting({}, "How the agent appears in chats.")
    group_chat: MentionSettings = setting({}, "Outranks `messages.groupChat`.")
    tools: Tools = setting({}, "Outranks the global `tools`, but adds to `deny` and `require`.")


class Agents(Section):
    defaults: AgentDefaults = setting({}, "Settings for every agent.")
    list: tuple[AgentEntry, ...] = setting((), "The agents. With none, there is one called `main`.")

    @model_validator(mode="after")
    def _ids_differ(self) -> Self:
        for agent_id, count in Counter(entry.id for entry in self.list).items():
            if count > 1:
                raise ValueError(f'{count} agents have the id "{agent_id}"; give each its own')
        return self
