"""The other ways that OpenClaw config files spell our keys and values. Nothing else knows them."""

from collections.abc import Mapping
from typing import Any

from openclaw_store.config import accounts, agents, messages, operations, sessions, tools
from openclaw_store.config.platforms import BUILT_IN_PLATFORMS
from openclaw_store.config.root import Config
from openclaw_store.config.section import Section

Table = dict[str, Any]
Keys = tuple[str, ...]
Location = tuple[str | int, ...]

# Other spelling: ours. A dot goes one level down.
_KEYS: dict[type[Section], dict[str, str]] = {
    Config: {
        "agent.tools": "tools",
        "agent": "agents.defaults",
        "heartbeat": "agents.defaults.heartbeat",
        "routing.agents": "agents.entries",
        "routing.bindings": "bindings",
        "routing.groupChat": "messages.groupChat",
        "routing.queue": "messages.queue",
        "commands.native": "channels.defaults.commands.native",
        **{name: f"channels.{name}" for name in BUILT_IN_PLATFORMS},
    },
    agents.AgentSettings: {
        "modelFallbacks": "model.fallbacks",
        "allowedModels": "modelPolicy.allow",
    },
    messages.Queue: {"byProvider": "byChannel"},
    operations.GatewaySettings: {"token": "auth.token"},
    sessions.SessionSettings: {"idleMinutes": "reset.idleMinutes"},
    sessions.BindingMatch: {"provider": "channel", "accountID": "accountId"},
    agents.Agents: {"entries": "list"},
    tools.McpServer: {"type": "transport", "workingDirectory": "cwd"},
    tools.StaffChat: {"accountId": "account", "to": "conversation", "threadId": "thread"},
    sessions.ResetByType: {"dm": "direct"},
    sessions.SendMatch: {"rawKeyPrefix": "keyPrefix", "provider": "channel"},
    accounts.Room: {"allow": "enabled", "users": "allowFrom"},
    accounts.ReplyToByChatType: {"dm": "direct"},
    accounts.ChannelSettings: {
        "blockStreaming": "streaming.block.enabled",
        "blockStreamingCoalesce": "streaming.block.coalesce",
        "chunkMode": "streaming.chunkMode",
        "streamMode": "streaming.mode",
        "dm.policy": "dmPolicy",
        "dm.allowFrom": "allowFrom",
    },
}

_QUEUE_MODES = {
    "queue": "steer",
    "steer+backlog": "steer-backlog",
    "steer_backlog": "steer-backlog",
}
_PREVIEWS = dict.fromkeys(
    ("block", "progress", "quiet", "replace", "append", "status_final"), "partial"
)
_CHAT_TYPES = {"dm": "direct", "room": "channel"}
_TOOL_GROUPS = {
    "bundle-mcp": "*__*",
    "group:plugins": "*__*",
    "group:messaging": "message",
    "group:openclaw": ("message", "schedule"),
    "group:automation": "schedule",
    "cron": "schedule",
}

# These apply to a key's value, or to each item if it is a list or a map.
_VALUES: dict[tuple[type[Section], str], Mapping[str, object]] = {
    (messages.Queue, "mode"): _QUEUE_MODES,
    (messages.Queue, "byChannel"): _QUEUE_MODES,
    (messages.Messages, "responseUsage"): {"on": "tokens"},
    (messages.Messages, "ackReactionScope"): {"none": "off"},
    (accounts.ChannelSettings, "ackReactionScope"): {"none": "off"},
    (accounts.Streaming, "mode"): _PREVIEWS,
    (sessions.Peer, "kind"): _CHAT_TYPES,
    (sessions.SendMatch, "chatType"): _CHAT_TYPES,
    (agents.AgentSettings, "thinkingDefault"): {
        "x-high": "xhigh",
        "extra-high": "xhigh",
        "highest": "high",
    },
    (agents.Heartbeat, "target"): {"owner": "last"},
    (tools.Tools, "allow"): _TOOL_GROUPS,
    (tools.Tools, "deny"): _TOOL_GROUPS,
    (tools.McpServer, "transport"): {"http": "streamable-http"},
    (operations.Reload, "mode"): {"hybrid": "hot", "restart": "hot"},
    (operations.Logging, "level"): {
        "trace": "debug",
        "warn": "warning",
        "fatal": "critical",
        "silent": "critical",
    },
}


def other_keys(section: type[Section]) -> dict[str, str]:
    shared = {old: new for base in section.__mro__ for old, new in _KEYS.get(base, {}).items()}
    return shared | getattr(section, "other_keys", {})


def other_values(section: type[Section], key: str) -> Mapping[str, Any]:
    return next((_VALUES[base, key] for base in section.__mro__ if (base, key) in _VALUES), {})


def respell(section: type[Section], table: Table) -> dict[Location, Location]:
    """Rewrite `table` in our spelling, and say where each thing that moved was written.

    Where both spellings are given and differ, the other one stays, to be reported as unused.
    """
    moves = _expand_shorthands(section, table)
    for theirs, ours in other_keys(section).items():
        moves |= _move(table, tuple(theirs.split(".")), tuple(ours.split(".")))
    if section is Config:
        _expand_root(table)
    return moves


def _move(table: Table, source: Keys, target: Keys) -> dict[Location, Location]:
    """Two objects are merged key by key. An object that this empties is removed."""
    value, present = _get(table, source), _get(table, target)
    moves: dict[Location, Location] = {}
    if isinstance(value, dict) and isinstance(present, dict) and value:
        for key in list(value):
            moves |= _move(table, (*source, key), (*target, key))
    elif value is not None and _place(table, target, value):
        moves[target] = source
        while source and _get(table, source) in (value, {}):
            del _get(table, source[:-1])[source[-1]]
            source, value = source[:-1], {}
    return moves


def _get(table: Any, keys: Keys) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _place(table: Table, keys: Keys, value: object) -> bool:
    for key in keys[:-1]:
        table = table.setdefault(key, {})
        if not isinstance(table, dict):
            return False
    return bool(table.setdefault(keys[-1], value) == value)


def _expand_root(table: Table) -> None:
    """Keys that mean something in another section, depending on what that section holds."""
    if _get(table, ("channels", "whatsapp")):
        _move(table, ("routing", "allowFrom"), ("channels", "whatsapp", "allowFrom"))
        _move(table, ("messages", "messagePrefix"), ("channels", "whatsapp", "messagePrefix"))
    if "identity" in table and not _get(table, ("agents", "entries")):
        _place(table, ("agents", "list"), [{"id": "main"}])
        match _get(table, ("agents", "list")):
            case [dict() as first, *others]:
                flagged = (each for each in (first, *others) if _get(each, ("default",)))
                if _place(next(flagged, first), ("identity",), table["identity"]):
                    del table["identity"]
    if _get(table, ("cron", "enabled")) is False:
        _place(table, ("tools", "deny"), [])
        if isinstance(denied := _get(table, ("tools", "deny")), list):
            denied.append("schedule")


def _expand_shorthands(section: type[Section], table: Table) -> dict[Location, Location]:
    if section is agents.Agents and isinstance(entries := table.get("entries"), dict):
        return _list_agents(table, entries)
    match table:
        case {"model": str(name)} if issubclass(section, agents.AgentSettings):
            table["model"] = {"primary": name}
            return {("model", "primary"): ("model",)}
        case {"type": "route"} if section is sessions.Binding:
            del table["type"]
        case {"mode": "token"} if section is operations.Auth:
            del table["mode"]
        case {"requireMention": True} if section is messages.GroupChat:
            del table["requireMention"]
        case {"command": _} if section is tools.AudioModel:
            table["type"] = "cli"
        case {"models": list(shared)} if section is tools.MediaSettings:
            hearing = [each for each in shared if "audio" in str(_get(each, ("capabilities",)))]
            if hearing and _place(table, ("audio", "models"), hearing):
                del table["models"]
        case _ if issubclass(section, tools.Tools):
            _expand_tools(table)
        case _ if section is operations.Env:
            for name in [name for name, value in table.items() if isinstance(value, str)]:
                if name != "vars" and _place(table, ("vars", name), table[name]):
                    del table[name]
        case _ if issubclass(section, accounts.ChannelSettings):
            return _expand_channel(table)
    return {}


def _expand_tools(table: Table) -> None:
    """The `minimal` profile has none of our tools, and `alsoAllow` adds to a list."""
    if table.get("profile") == "minimal" and "allow" not in table:
        table["allow"] = []
        del table["profile"]
    match table:
        case {"allow": list(allowed), "alsoAllow": list()}:
            allowed += table.pop("alsoAllow")


def _list_agents(table: Table, entries: Table) -> dict[Location, Location]:
    table["entries"] = [
        entry | {"id": name} if isinstance(entry, dict) else entry
        for name, entry in entries.items()
    ]
    if "list" in table:
        return {}
    return {("list", index): ("entries", name) for index, name in enumerate(entries)}


def _expand_channel(table: Table) -> dict[Location, Location]:
    direct = table.get("dm")
    has_switch = isinstance(direct, dict) and isinstance(direct.get("enabled"), bool)
    if has_switch and not table["dm"].pop("enabled"):
        table["dmPolicy"] = table["dm"]["policy"] = "disabled"
    if direct == {}:
        del table["dm"]
    mode = table.get("streaming")
    if not isinstance(mode, bool | str):
        return {}
    table["streaming"] = {"mode": "partial" if mode is True else mode or "off"}
    return {("streaming", "mode"): ("streaming",)}
