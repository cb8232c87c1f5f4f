"""The settings that each stage works with, after every precedence rule has been applied.

`Policies`, in `precedence.py`, makes these from a `Config`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import JsonValue, SecretStr

from openclaw_store.clock import SECOND, Millis
from openclaw_store.values.inbound import Route

QueueMode = Literal["steer", "followup", "collect", "interrupt", "steer-backlog"]
DropPolicy = Literal["summarize", "old", "new"]
ThinkingLevel = Literal["off", "minimal", "low", "medium", "high", "xhigh", "adaptive", "max"]
VerboseLevel = Literal["off", "on", "full"]
ReasoningDisplay = Literal["off", "on", "stream"]
UsageFooter = Literal["off", "tokens", "full"]
Activation = Literal["mention", "always"]
TypingMode = Literal["never", "instant", "thinking", "message"]
ReplyToMode = Literal["off", "first", "all", "batched"]
BreakPreference = Literal["paragraph", "newline", "sentence"]
TableMode = Literal["code", "bullets", "off"]
ChunkMode = Literal["length", "newline"]
ContextVisibility = Literal["all", "allowlist", "allowlist_quote"]
AckScope = Literal["group-mentions", "group-all", "direct", "all", "off"]
Locale = Literal["en", "ko"]

STEERING: tuple[QueueMode, ...] = ("steer", "steer-backlog")


class Overrides(NamedTuple):
    """What chat directives set, on a session or on one message. None leaves it to the config."""

    model: str | None = None
    thinking: ThinkingLevel | None = None
    verbose: VerboseLevel | None = None
    reasoning: ReasoningDisplay | None = None
    usage: UsageFooter | None = None
    activation: Activation | None = None
    queue_mode: QueueMode | None = None
    queue_debounce_ms: Millis | None = None
    queue_cap: int | None = None
    queue_drop: DropPolicy | None = None
    unset: tuple[str, ...] = ()
    """On one message, the fields that `default` gives back to the config."""

    def over(self, base: "Overrides") -> "Overrides":
        if self == NO_OVERRIDES:
            return base
        fields = self._asdict().items()
        changes = {name: value for name, value in fields if value is not None or name in self.unset}
        return base._replace(**changes)._replace(unset=())


NO_OVERRIDES = Overrides()


class QueuePolicy(NamedTuple):
    mode: QueueMode
    debounce_ms: Millis
    cap: int
    drop: DropPolicy


class ResetPolicy(NamedTuple):
    """A session expires by whichever of the two is set and comes first."""

    at_hour: int | None = None
    idle_ms: Millis | None = None


class InboundPolicy(NamedTuple):
    debounce_ms: Millis
    coalesce: bool
    """iMessage's rule holds: everything waits, commands too, and is merged its way."""
    history_limit: int
    message_prefix: str
    context_visibility: ContextVisibility
    ack_emoji: str
    ack_scope: AckScope


@dataclass(frozen=True, slots=True)
class ChunkPolicy:
    limit: int | None = None
    """None leaves it to the channel's own cap."""
    mode: ChunkMode = "length"
    max_lines: int | None = None
    tables: TableMode = "code"

    def limit_under(self, cap: int) -> int:
        """The longest message on a channel with that cap."""
        return min(self.limit or cap, cap)


class BlockPolicy(NamedTuple):
    break_at: Literal["text_end", "message_end"]
    min_chars: int
    max_chars: int
    preference: BreakPreference
    coalesce_min_chars: int
    coalesce_max_chars: int
    coalesce_idle_ms: Millis
    human_delay_ms: tuple[Millis, Millis] | None


@dataclass(frozen=True, slots=True)
class ReplyPolicy:
    prefix: str
    """A template, with `auto` already resolved; empty for none."""
    reply_to_mode: ReplyToMode
    reply_tags_when_off: bool
    chunking: ChunkPolicy
    blocks: BlockPolicy | None
    """None where block streaming is off."""
    preview: bool
    silence_allowed: bool
    """Never in a direct chat."""
    internal_silence_allowed: bool
    message_tool_only: bool
    suppress_tool_errors: bool
    typing_mode: TypingMode | None
    typing_interval_ms: Millis
    history_turns: int | None
    """How many of the latest turns the model sees, the current one included; None is all."""
    locale: Locale
    notices: Mapping[str, str]
    """The operator's wording, by a notice's name. An empty one is switched off."""

    def allows_silence(self, *, internal: bool) -> bool:
        return self.internal_silence_allowed if internal else self.silence_allowed


class DeliveryPolicy(NamedTuple):
    expire_after_ms: Millis
    on_unknown: Literal["resend", "hold"]


class Rates(NamedTuple):
    """USD per million tokens. None where the config does not say."""

    input: float | None = None
    output: float | None = None
    cache_read: float | None = None
    cache_write: float | None = None


@dataclass(frozen=True, slots=True)
class ModelSpec:
    """A model as one agent uses it. Addresses and keys stay in `Config.models.providers`."""

    provider: str
    id: str
    alias: str | None = None
    reasoning: bool = False
    never_thinks: bool = False
    """The config says so. A model that we know nothing of is left to its provider."""
    takes_images: bool = False
    context_tokens: int = 200_000
    max_tokens: int | None = None
    rates: Rates | None = None
    params: Mapping[str, JsonValue] = field(default_factory=dict)
    """`temperature`, `maxTokens` and the like, spelled as in the config."""
    idle_timeout_ms: Millis = 120_000
    window_is_assumed: bool = False
    """The config gives no window, so `context_tokens` is a guess."""
    base_url: str | None = None
    is_local: bool = False
    """It runs on this host or its network, so no price list knows it."""

    @property
    def ref(self) -> str:
        return f"{self.provider}/{self.id}"


class CompactionPolicy(NamedTuple):
    reserve_tokens: int
    """With the floor applied, but not yet limited to the model's window."""
    keep_recent_tokens: int
    keep_recent_is_explicit: bool
    timeout_ms: Millis
    model: ModelSpec | None
    notify_user: bool


class Budget(NamedTuple):
    """The most that an agent, or one sender, may use in a UTC day."""

    usd: float | None = None
    tokens: int | None = None


class ApprovalPolicy(NamedTuple):
    require: tuple[str, ...]
    """Names or globs, as is `exempt`."""
    exempt: tuple[str, ...]
    timeout_ms: Millis


class HandoffPolicy(NamedTuple):
    notify: Route | None
    """The staff's chat. None leaves it to the owners."""


class HeartbeatPolicy(NamedTuple):
    every_ms: Millis
    target: str
    """`last`, `none`, or a channel's name."""
    account: str
    to: str | None
    prompt: str | None
    model: str | None
    active_minutes: tuple[int, int]
    """From and until which minute of the day it beats. The span may cross midnight."""
    zone: tzinfo

    def is_active(self, at: Millis) -> bool:
        local = datetime.fromtimestamp(at // SECOND, self.zone)
        minute, (start, end) = local.hour * 60 + local.minute, self.active_minutes
        return start <= minute < end if start <= end else not end <= minute < start


@dataclass(frozen=True, slots=True)
class TranscriptionSpec:
    """A speech-to-text model. Its key, and its address unless set here, are the provider's."""

    provider: str
    id: str
    base_url: str | None
    headers: Mapping[str, SecretStr]
    language: str | None
    prompt: str | None
    max_bytes: int
    timeout_ms: Millis


@dataclass(frozen=True, slots=True)
class RunPolicy:
    agent_id: str
    identity_name: str | None
    system_prompt: str | None
    workspace: Path | None
    models: tuple[ModelSpec, ...]
    """The primary, then its fallbacks."""
    thinking: ThinkingLevel
    verbose: VerboseLevel
    reasoning: ReasoningDisplay
    usage_footer: UsageFooter
    timeout_ms: Millis | None
    max_model_calls: int
    tool_timeout_ms: Millis
    tools_allow: tuple[str, ...] | None
    """Names or globs; None allows all."""
    tools_deny: tuple[str, ...]
    compaction: CompactionPolicy
    budget: Budget | None
    sender_budget: Budget | None
    """For each sender who is no owner, if the config sets one."""
    stranger_budget: Budget
    """For each sender whom only `*` or an open group admits."""
    approval: ApprovalPolicy
    handoff: HandoffPolicy | None
    """None where the tool is not offered."""
    staff_overdue_ms: Millis
    transcription: tuple[TranscriptionSpec, ...]
    """To be tried in order. Empty where voice notes are not transcribed."""
    timezone: tzinfo
    chat_prompt: str | None = None
    """The instructions of the group or topic that the turn is in."""
