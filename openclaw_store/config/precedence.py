"""Every precedence chain between the config's keys, each in one place."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import tzinfo
from functools import lru_cache
from pathlib import Path
from typing import TypeVar, cast
from zoneinfo import ZoneInfo

from dateutil.tz import tzlocal

from openclaw_store.clock import MINUTE, SECOND, Millis
from openclaw_store.config.accounts import ChannelSettings, Room
from openclaw_store.config.agents import (
    ActiveHours,
    AgentDefaults,
    AgentEntry,
    DailyBudget,
    HumanDelay,
    interval_ms,
    minute_of_day,
)
from openclaw_store.config.catalog import Catalog
from openclaw_store.config.messages import DEFAULT_QUEUE_CAP
from openclaw_store.config.platforms import PlatformFacts, platform
from openclaw_store.config.policy import (
    ApprovalPolicy,
    BlockPolicy,
    Budget,
    ChunkPolicy,
    CompactionPolicy,
    DeliveryPolicy,
    HandoffPolicy,
    HeartbeatPolicy,
    InboundPolicy,
    ModelSpec,
    Overrides,
    QueuePolicy,
    ReplyPolicy,
    ReplyToMode,
    ResetPolicy,
    RunPolicy,
    ThinkingLevel,
    TranscriptionSpec,
)
from openclaw_store.config.root import Config
from openclaw_store.config.section import normalize_agent_id
from openclaw_store.config.sessions import SendMatch
from openclaw_store.config.tools import Audio, AudioModel, HandoffSettings
from openclaw_store.values.inbound import LOCAL, ChatType, InboundMessage, Route

_NATURAL_DELAY_MS = (800, 2500)
_CACHE_SIZE = 1024
_STRANGER_TOKENS = 1_000_000
_TRANSCRIPTION_MODELS = {"openai": "gpt-4o-mini-transcribe", "groq": "whisper-large-v3-turbo"}


_Value = TypeVar("_Value")
_Method = TypeVar("_Method", bound=Callable[..., object])


def _first(*settings: _Value | None, default: _Value) -> _Value:
    return next((value for value in settings if value is not None), default)


def _cached(method: _Method) -> _Method:
    return cast(_Method, lru_cache(_CACHE_SIZE)(method))


class _HostZone(tzlocal):
    __hash__ = object.__hash__  # type: ignore[assignment]  # so that it can key a cache


class Policies:
    """The settings that apply in a given place. A reload makes a new one."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self._agents = {entry.id: entry for entry in config.agents.list}
        self.agent_ids: Sequence[str] = tuple(self._agents) or ("main",)
        flagged = (entry.id for entry in config.agents.list if entry.default)
        self.default_agent: str = next(flagged, self.agent_ids[0])
        self.max_concurrent = config.agents.defaults.max_concurrent
        self.dedupe = config.messages.inbound.dedupe
        self.delivery = DeliveryPolicy(config.delivery.expire_after_ms, config.delivery.on_unknown)
        zone = config.agents.defaults.user_timezone
        self.timezone: tzinfo = ZoneInfo(zone) if zone else _HostZone()
        """The people's time zone: the configured one, else the host's."""

        self.agent = _cached(self._agent)
        self.catalog = _cached(self._catalog)
        self.queue = _cached(self._queue)
        self.inbound = _cached(self._inbound)
        self.reset = _cached(self._reset)
        self.reply = _cached(self._reply)
        self.run = _cached(self._run)
        self._room = _cached(self._settings_of_room)

    def turn(
        self, agent_id: str, overrides: Overrides, inbound: InboundMessage, is_heartbeat: bool
    ) -> RunPolicy:
        """`run`, with a heartbeat's own model and the instructions of the turn's group."""
        policy = self.run(agent_id, overrides)
        if is_heartbeat and (beat := self.heartbeat(agent_id)) and beat.model:
            model = self.catalog(agent_id).configured(beat.model)
            policy = replace(policy, models=(model,), thinking=_thinking(None, model))
        if inbound.chat_type == "direct":
            return policy
        account = inbound.channel, inbound.account
        room = self._room(account, *self.config.channels.account(*account).place_of(inbound))
        prompt = room and room.system_prompt
        return replace(policy, chat_prompt=prompt) if prompt else policy

    def resolve_model(self, agent_id: str, name: str) -> ModelSpec | None:
        """The model for a ref, an alias or a bare id, if `/model` may choose it."""
        return self.catalog(agent_id).choose(name)

    def model_choices(self, agent_id: str) -> Sequence[ModelSpec]:
        return self.catalog(agent_id).choices()

    def may_send(self, channel: str, chat_type: ChatType, session_key: str) -> bool:
        policy = self.config.session.send_policy
        actions = [
            rule.action
            for rule in policy.rules
            if _matches(rule.match, channel, chat_type, session_key)
        ]
        return "deny" not in (actions or [policy.default])

    def heartbeat(self, agent_id: str) -> HeartbeatPolicy | None:
        """Once any agent has a heartbeat of its own, only such agents beat."""
        beating = [entry.id for entry in self._agents.values() if entry.heartbeat]
        beat = self._agent_settings(agent_id).heartbeat
        if not (beat and interval_ms(beat.every) and agent_id in (beating or [self.default_agent])):
            return None
        hours = beat.active_hours or ActiveHours.unwritten()
        zones = {"user": self.timezone, "local": _HostZone()}
        return HeartbeatPolicy(
            every_ms=interval_ms(beat.every),
            target=beat.target,
            account=beat.account_id or self.config.channels.default_account(beat.target),
            to=beat.to,
            prompt=beat.prompt,
            model=beat.model,
            active_minutes=(minute_of_day(hours.start), minute_of_day(hours.end)),
            zone=zones.get(hours.timezone) or ZoneInfo(hours.timezone),
        )

    def _agent(self, agent_id: str) -> AgentEntry:
        return self._agents.get(agent_id) or AgentEntry.unwritten(id=normalize_agent_id(agent_id))

    def _settings_of_room(
        self, account: tuple[str, str], chat: str, *inside: str | None
    ) -> Room | None:
        return self.config.channels.account(*account).room(chat, *inside)

    def _agent_settings(self, agent_id: str) -> AgentDefaults:
        return self.config.agents.defaults.overlaid(self.agent(agent_id))

    def _catalog(self, agent_id: str) -> Catalog:
        return Catalog(self.config.models, self.config.agents.defaults, self.agent(agent_id))

    def _queue(self, channel: str, overrides: Overrides) -> QueuePolicy:
        queue = self.config.messages.queue
        caps = (cap for cap in (overrides.queue_cap, queue.cap) if cap is not None and cap >= 1)
        return QueuePolicy(
            mode=overrides.queue_mode or queue.by_channel.get(channel, queue.mode),
            debounce_ms=_first(
                overrides.queue_debounce_ms,
                queue.debounce_ms_by_channel.get(channel),
                default=queue.debounce_ms,
            ),
            cap=next(caps, DEFAULT_QUEUE_CAP),
            drop=overrides.queue_drop or queue.drop,
        )

    def _inbound(
        self, channel: str, account: str, chat_type: ChatType, agent_id: str
    ) -> InboundPolicy:
        messages = self.config.messages
        own = self.config.channels.account(channel, account)
        direct = chat_type == "direct"
        hold_ms = own.merge_hold_ms if direct else 0
        debounce_ms = _first(
            messages.inbound.by_channel.get(channel),
            messages.inbound.debounce_ms,
            default=hold_ms,
        )
        return InboundPolicy(
            debounce_ms=debounce_ms if direct or platform(channel).debounces_groups else 0,
            coalesce=bool(hold_ms),
            history_limit=_first(
                own.history_limit,
                messages.group_chat.history_limit,
                default=platform(channel).history_limit,
            ),
            message_prefix=own.inbound_prefix,
            context_visibility=own.context_visibility,
            ack_emoji=_first(
                own.ack_reaction,
                messages.ack_reaction,
                default=self.agent(agent_id).identity.emoji or "👀",
            ),
            ack_scope=own.ack_reaction_scope or messages.ack_reaction_scope,
        )

    def _reset(self, channel: str, chat_type: ChatType, threaded: bool) -> ResetPolicy:
        session = self.config.session
        by_type = session.reset_by_type
        reset = _first(
            session.reset_by_channel.get(channel),
            by_type.thread if threaded else None,
            by_type.direct if chat_type == "direct" else by_type.group,
            default=session.reset,
        )
        mode = reset.mode or ("daily" if "at_hour" in reset.model_fields_set else "idle")
        return ResetPolicy(
            at_hour=reset.at_hour if mode == "daily" else None,
            idle_ms=reset.idle_minutes * MINUTE if reset.idle_minutes and mode != "none" else None,
        )

    def _reply(self, channel: str, account: str, chat_type: ChatType, agent_id: str) -> ReplyPolicy:
        messages, session = self.config.messages, self.config.session
        own = self.config.channels.account(channel, account)
        agent = self._agent_settings(agent_id)
        facts = platform(channel)
        direct = chat_type == "direct"

        prefix = _first(own.response_prefix, default=messages.response_prefix)
        if prefix == "auto":
            name = self.agent(agent_id).identity.name
            prefix = f"[{name}]" if name else ""
        silence = agent.silent_reply
        if surface := self.config.surfaces.get(channel):
            silence = silence.overlaid(surface.silent_reply)
        visible = _first(
            None if direct else messages.group_chat.visible_replies,
            default=messages.visible_replies,
        )
        chunking = ChunkPolicy(
            limit=own.text_chunk_limit or facts.text_limit,
            mode=own.streaming.chunk_mode,
            max_lines=own.max_lines_per_message or facts.max_lines,
            tables=own.markdown.tables or facts.tables,
        )
        blocks = _blocks(own, agent, facts, chunking.limit)
        wants_preview = (own.streaming.mode or facts.preview) == "partial"
        by_chat_type: ReplyToMode | None = getattr(own.reply_to_mode_by_chat_type, chat_type)
        typing_seconds = session.typing_interval_seconds or agent.typing_interval_seconds
        notices = messages.notices | self.config.channels.account(channel, "").notices | own.notices
        return ReplyPolicy(
            prefix=prefix,
            reply_to_mode=by_chat_type or own.reply_to_mode or facts.reply_to_mode,
            reply_tags_when_off=facts.reply_tags_when_off,
            chunking=chunking,
            blocks=blocks,
            preview=wants_preview and blocks is None and channel != LOCAL,
            silence_allowed=not direct and silence.group == "allow",
            internal_silence_allowed=silence.internal == "allow",
            message_tool_only=visible == "message_tool",
            suppress_tool_errors=messages.suppress_tool_errors,
            typing_mode=session.typing_mode or agent.typing_mode,
            typing_interval_ms=typing_seconds * SECOND,
            history_turns=(own.dm_history_limit or None) if direct else None,
            locale=own.locale or messages.locale,
            notices={name: wording or "" for name, wording in notices.items()},
        )

    def _run(self, agent_id: str, overrides: Overrides) -> RunPolicy:
        entry, agent = self.agent(agent_id), self._agent_settings(agent_id)
        catalog = self.catalog(agent_id)
        pinned = catalog.choose(overrides.model) if overrides.model else None
        models = (pinned,) if pinned else catalog.chain
        tools = self.config.tools.overlaid(entry.tools)
        per_sender = agent.budget.per_sender
        return RunPolicy(
            agent_id=agent_id,
            identity_name=entry.identity.name,
            system_prompt=agent.system_prompt,
            workspace=entry.workspace or self._shared_workspace(agent_id),
            models=models,
            thinking=_thinking(overrides.thinking or agent.thinking_default, models[0]),
            verbose=overrides.verbose or agent.verbose_default,
            reasoning=overrides.reasoning or agent.reasoning_default,
            usage_footer=overrides.usage or self.config.messages.response_usage,
            timeout_ms=agent.timeout_seconds * SECOND or None,
            max_model_calls=agent.max_model_calls,
            tool_timeout_ms=round(tools.timeout_seconds * SECOND),
            tools_allow=tools.allow,
            tools_deny=(*self.config.tools.deny, *entry.tools.deny),
            compaction=_compaction(agent, catalog),
            budget=_budget(agent.budget),
            sender_budget=_budget(per_sender),
            stranger_budget=Budget(
                per_sender.daily_usd, _first(per_sender.daily_tokens, default=_STRANGER_TOKENS)
            ),
            approval=ApprovalPolicy(
                require=(*self.config.tools.approval.require, *entry.tools.approval.require),
                exempt=tools.approval.exempt,
                timeout_ms=round(tools.approval.timeout_minutes * MINUTE),
            ),
            handoff=self._handoff(tools.handoff) if tools.handoff.enabled else None,
            staff_overdue_ms=round(tools.handoff.overdue_minutes * MINUTE),
            transcription=_transcription(tools.media.audio, catalog.chain[0]),
            timezone=self.timezone,
        )

    def _shared_workspace(self, agent_id: str) -> Path | None:
        """The default agent has the folder itself. Each other has its own inside it."""
        folder = self.config.agents.defaults.workspace
        return folder / agent_id if folder and agent_id != self.default_agent else folder

    def _handoff(self, handoff: HandoffSettings) -> HandoffPolicy:
        route = None
        if chat := handoff.notify:
            account = chat.account or self.config.channels.default_account(chat.channel)
            route = Route(chat.channel, account, chat.conversation, chat.thread)
        return HandoffPolicy(route)


def _budget(limits: DailyBudget) -> Budget | None:
    budget = Budget(limits.daily_usd, limits.daily_tokens)
    return None if budget == Budget() else budget


def _transcription(audio: Audio, primary: ModelSpec) -> tuple[TranscriptionSpec, ...]:
    by_default = bool(audio.models or audio.base_url) or primary.provider == "openai"
    if not _first(audio.enabled, default=by_default):
        return ()
    shared = AudioModel.unwritten().overlaid(audio)
    return tuple(
        TranscriptionSpec(
            provider=model.provider,
            id=model.model or _TRANSCRIPTION_MODELS.get(model.provider, "whisper-1"),
            base_url=model.base_url,
            headers=shared.headers | model.headers,
            language=model.language,
            prompt=model.prompt,
            max_bytes=model.max_bytes,
            timeout_ms=round(model.timeout_seconds * SECOND),
        )
        for model in [shared.overlaid(own) for own in audio.models] or [shared]
        if model.type == "provider"
    )


def _thinking(level: ThinkingLevel | None, model: ModelSpec) -> ThinkingLevel:
    if level and not model.never_thinks:
        return level
    return "medium" if model.reasoning else "off"


def _matches(match: SendMatch, channel: str, chat_type: ChatType, session_key: str) -> bool:
    key, prefix = session_key.lower(), (match.key_prefix or "").lower()
    return (
        (match.channel or channel).lower() == channel.lower()
        and match.chat_type in (None, chat_type)
        and (key.startswith(prefix) or key.split(":", 2)[-1].startswith(prefix))
    )


def _blocks(
    own: ChannelSettings, agent: AgentDefaults, facts: PlatformFacts, limit: int | None
) -> BlockPolicy | None:
    switch = own.streaming.block
    if not _first(switch.enabled, default=agent.block_streaming_default == "on"):
        return None
    chunk = agent.block_streaming_chunk
    max_chars = min(chunk.max_chars, limit or chunk.max_chars)
    min_chars = min(chunk.min_chars, max_chars)
    coalesce = switch.coalesce or agent.block_streaming_coalesce
    coalesce_max = coalesce.max_chars or max_chars
    coalesce_max = min(coalesce_max, limit or coalesce_max)
    coalesce_min = _first(coalesce.min_chars, facts.coalesce_min_chars, default=min_chars)
    return BlockPolicy(
        break_at=agent.block_streaming_break,
        min_chars=min_chars,
        max_chars=max_chars,
        preference=chunk.break_preference,
        coalesce_min_chars=min(coalesce_min, coalesce_max),
        coalesce_max_chars=coalesce_max,
        coalesce_idle_ms=coalesce.idle_ms,
        human_delay_ms=_delay_range(agent.human_delay),
    )


def _delay_range(delay: HumanDelay) -> tuple[Millis, Millis] | None:
    if delay.mode == "custom":
        return delay.min_ms, max(delay.min_ms, delay.max_ms)
    return _NATURAL_DELAY_MS if delay.mode == "natural" else None


def _compaction(agent: AgentDefaults, catalog: Catalog) -> CompactionPolicy:
    compaction = agent.compaction
    return CompactionPolicy(
        reserve_tokens=max(compaction.reserve_tokens, compaction.reserve_tokens_floor),
        keep_recent_tokens=compaction.keep_recent_tokens,
        keep_recent_is_explicit="keep_recent_tokens" in compaction.model_fields_set,
        timeout_ms=compaction.timeout_seconds * SECOND,
        model=catalog.configured(compaction.model) if compaction.model else None,
        notify_user=compaction.notify_user,
    )
