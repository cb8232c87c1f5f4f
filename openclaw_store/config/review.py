"""Checks across keys: settings that contradict each other, or do not do what they seem to."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from openclaw_store.config.accounts import ChannelSettings, Room
from openclaw_store.config.keys import spell
from openclaw_store.config.platforms import BUILT_IN_PLATFORMS, platform
from openclaw_store.config.precedence import Policies
from openclaw_store.config.providers import APIS, DEMO_MODEL
from openclaw_store.config.root import Config
from openclaw_store.values.inbound import LOCAL


def contradictions(config: Config) -> Iterator[str]:
    agent_ids = [entry.id for entry in config.agents.list]
    for path, agent_id in _agent_names(config):
        if agent_ids and agent_id not in agent_ids:
            yield f'{path}: no agent has the id "{agent_id}"; use {_either(agent_ids)}'
    for channel, written in config.channels.configured.items():
        ids = config.channels.account_ids(channel)
        if written.default_account not in (None, *ids):
            yield f"{spell(('channels', channel))}.defaultAccount: should be {_either(ids)}"
        if any(account.accounts for account in written.accounts.values()):
            yield f"{spell(('channels', channel))}.accounts: an account cannot hold accounts"
    if (local := config.channels.configured.get(LOCAL)) and _limits_senders(local):
        yield "channels.local: cannot limit who writes, since gateway.auth.token decides that"
    for path, name in _channel_names(config):
        if name not in _known_channels(config) and name.lower() in _known_channels(config):
            yield f"{path}: spell the channel {name.lower()}"
    for path, channel, settings in _accounts(config):
        yield from _unsupported_limits(path, channel, settings)
    for path, name, ref in _model_names(config):
        if ref is None:
            yield f'{path}: "{name}" is not an alias or one provider\'s model; write provider/id'


def unusable_models(config: Config) -> Iterator[str]:
    """For the service, which reaches models only through the config's providers."""
    for path, _, ref in _model_names(config):
        name = (ref or "").partition("/")[0]
        provider, where = config.models.provider(name), spell(("models", "providers", name))
        if ref and provider is None:
            known = _either(list(config.models.all_providers))
            yield f'{path}: there is no provider "{name}"; add {where}, or use {known}'
        elif provider and provider.api not in APIS:
            yield f"{where}.api: should be {_either(APIS[:-1])}, since {path} uses this provider"
        elif provider and provider.base_url is None and provider.api not in ("demo", "pydantic-ai"):
            yield f"{where}.baseUrl: is needed, since {path} uses this provider"


def cautions(config: Config) -> Iterator[str]:
    for path, channel, settings in _accounts(config):
        yield from _unheard(path, channel, settings)
    for path, name in _channel_names(config):
        near = get_close_matches(name, [*BUILT_IN_PLATFORMS, LOCAL, "defaults"], n=1, cutoff=0.8)
        if near and near != [name] and not platform(name).channel:
            yield f'{path}: no built-in channel is called "{name}"; did you mean {near[0]}?'
    yield from _hidden_mcp_tools(config)
    runs_the_demo = DEMO_MODEL in (ref for _, _, ref in _model_names(config))
    if runs_the_demo and config.models.providers and not config.agents.defaults.model.primary:
        yield f"agents.defaults.model is not set, so {DEMO_MODEL} answers; name one of your models"
    scopes = {"session.dmScope": config.session.dm_scope} | {
        f'session.dmScope in a binding for "{binding.agent_id}"': binding.session.dm_scope
        for binding in config.bindings
        if binding.session.dm_scope
    }
    for path, scope in scopes.items():
        if scope == "main" and _admits_several(config):
            yield (
                f'{path} is "main" and more than one person can write directly, so they share one '
                'history; set dmScope to "per-channel-peer", or remove it, to keep them apart'
            )


def _hidden_mcp_tools(config: Config) -> Iterator[str]:
    """An allow list brought from OpenClaw names its tools, and so hides those of every server."""
    servers = [name for name, server in config.mcp.servers.items() if server.enabled]
    lists = {f'tools.allow of agent "{each.id}"': each.tools.allow for each in config.agents.list}
    for path, allowed in ({"tools.allow": config.tools.allow} | lists).items():
        by_name = any("__" in name for name in allowed or ())
        stems = {name.partition("*")[0].lower() for name in allowed or () if "*" in name}
        by_glob = any(f"{server.lower()}_".startswith(stem) for server in servers for stem in stems)
        if servers and allowed and not (by_name or by_glob):
            yield f'{path} hides every MCP tool from the model; add "*__*" to offer them'


def _either(names: list[str] | tuple[str, ...]) -> str:
    return " or ".join(f'"{name}"' for name in names)


def _known_channels(config: Config) -> set[str]:
    return {*BUILT_IN_PLATFORMS, LOCAL, *config.channels.configured}


def _accounts(config: Config) -> Iterator[tuple[str, str, ChannelSettings]]:
    for channel, account_id, settings in config.channels.enabled_accounts():
        named = account_id in config.channels.configured[channel].accounts
        if channel != LOCAL:
            path = ("channels", channel, "accounts", account_id) if named else ("channels", channel)
            yield spell(path), channel, settings


def _agent_names(config: Config) -> Iterator[tuple[str, str]]:
    """Each place that sends chats to an agent, with its id."""
    yield from (("bindings", binding.agent_id) for binding in config.bindings)
    for path, _, settings in _accounts(config):
        for listed in (*_room_maps(settings), *(g.topics for g in settings.groups.values())):
            yield from ((path, room.agent_id) for room in listed.values() if room.agent_id)


def _channel_names(config: Config) -> Iterator[tuple[str, str]]:
    """Each place that names a channel, with the name."""
    agents = (config.agents.defaults, *config.agents.list)
    handoffs = (config.tools.handoff, *(entry.tools.handoff for entry in config.agents.list))
    places: dict[str, Mapping[str, object] | list[str | None]] = {
        "channels": config.channels.configured,
        "messages.inbound.byChannel": config.messages.inbound.by_channel,
        "messages.queue.byChannel": config.messages.queue.by_channel,
        "messages.queue.debounceMsByChannel": config.messages.queue.debounce_ms_by_channel,
        "session.resetByChannel": config.session.reset_by_channel,
        "session.sendPolicy": [rule.match.channel for rule in config.session.send_policy.rules],
        "commands.allowFrom": config.commands.allow_from or {},
        "surfaces": config.surfaces,
        "bindings": [binding.match.channel for binding in config.bindings],
        "heartbeat.target": [each.heartbeat.target for each in agents if each.heartbeat],
        "tools.handoff.notify": [each.notify.channel for each in handoffs if each.notify],
    }
    return ((path, name) for path, names in places.items() for name in names if name)


def _model_names(config: Config) -> Iterator[tuple[str, str, str | None]]:
    """Each place that names a model to run, with the name and the ref that it stands for."""
    policies, defaults = Policies(config), config.agents.defaults
    for agent_id in policies.agent_ids:
        own, catalog = policies.agent(agent_id).model, policies.catalog(agent_id)
        path = f'the model of agent "{agent_id}"' if own.model_fields_set else None
        for name in catalog.chain_names:
            yield path or "agents.defaults.model", name, catalog.ref(name)
        if summariser := defaults.compaction.model:
            yield "agents.defaults.compaction.model", summariser, catalog.ref(summariser)
        if (beat := policies.heartbeat(agent_id)) and beat.model:
            yield "heartbeat.model", beat.model, catalog.ref(beat.model)


def _room_maps(settings: ChannelSettings) -> list[Mapping[str, Room]]:
    return [settings.groups, settings.spaces, *(s.channels for s in settings.spaces.values())]


def _named_rooms(channel: str, listed: Mapping[str, Room]) -> list[str]:
    return [key for key in listed if not re.fullmatch(rf"\*|{platform(channel).room_id}", key)]


def _limits_senders(settings: ChannelSettings) -> bool:
    """`allowFrom` alone limits nobody there: it gives the visitors that it lists more commands."""
    wide_open = {
        "enabled": True,
        "dm_policy": "open",
        "group_policy": "open",
        "group_allow_from": ("*",),
    }
    given = settings.model_fields_set & wide_open.keys()
    return any(getattr(settings, name) != wide_open[name] for name in given)


def _unsupported_limits(path: str, channel: str, settings: ChannelSettings) -> Iterator[str]:
    senders = (*settings.allow_from, *(settings.group_allow_from or ()))
    if any(sender.startswith("accessGroup:") for sender in senders):
        yield f"{path}: access groups are not supported; list their members' ids instead"
    for listed in _room_maps(settings):
        if "*" in listed:
            for name in _named_rooms(channel, listed):
                yield f'{path}: "{name}" is no id, so "*" would apply in its place; use the id'


def _unheard(path: str, channel: str, settings: ChannelSettings) -> Iterator[str]:
    """Lists that admit fewer people than they seem to."""
    if settings.group_policy == "allowlist" and not _admits_anyone_in_groups(settings):
        by_default = "" if "group_policy" in settings.model_fields_set else " by default"
        yield (
            f'{path} ignores group chats: groupPolicy is "allowlist"{by_default} and nobody is '
            "listed. To use groups, fill in groupAllowFrom; if the bot is only for direct chats, "
            'set groupPolicy to "disabled"'
        )
    if settings.dm_policy == "allowlist" and not settings.allow_from:
        yield f'{path}.dmPolicy is "allowlist" and allowFrom is empty, so nobody can write directly'
    if settings.dm_policy == "open" and "*" not in settings.allow_from:
        yield f'{path}.dmPolicy is "open", but that admits everyone only if allowFrom holds "*"'
    facts = platform(channel)
    entry = rf"(?is)(({re.escape(channel)}|{facts.short_name}):)?(\*|{facts.sender_id})"
    for sender in dict.fromkeys((*settings.allow_from, *(settings.group_allow_from or ()))):
        if not re.fullmatch(entry, sender):
            yield f'{path}: "{sender}" matches nobody; use the id that /whoami shows'
    for listed in _room_maps(settings):
        for name in _named_rooms(channel, listed):
            yield f'{path}: "{name}" matches no chat; list it by its id, not its name'


def _admits_anyone_in_groups(settings: ChannelSettings) -> bool:
    rooms = [(key, room) for listed in _room_maps(settings) for key, room in listed.items()]
    if any(room.allow_from or room.roles or room.group_policy == "open" for _, room in rooms):
        return True
    if settings.group_allow_from is not None:
        return bool(settings.group_allow_from)
    return bool(settings.allow_from) or any(key != "*" for key, _ in rooms)


def _admits_several(config: Config) -> bool:
    senders: set[tuple[str, str]] = set()
    for _, channel, settings in _accounts(config):
        if settings.dm_policy == "pairing":
            return True
        if settings.dm_policy != "disabled":
            senders.update((channel, sender) for sender in settings.allow_from)
    return len(senders) > 1 or any(sender == "*" for _, sender in senders)
