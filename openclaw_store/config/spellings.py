"""The other ways that OpenClaw config files spell our keys and values. Nothing else knows them."""

from collections.abc import Mapping
from typing import Any

from openclaw_store.config import accounts, agents, messages, operations, sessions, tools
from openclaw_store.config.root import Config
from openclaw_store.config.section import Section

Table = dict[str, Any]
Location = tuple[str | int, ...]

# Other spelling: ours. A dot goes one level down.
_KEYS: dict[type[Section], dict[str, str]] = {
    Config: {"commands.native": "channels.defaults.commands.native"},
    agents.Agents: {"entries": "list"},
    tools.McpServer: {"type": "transport", "workingDirectory": "cwd"},
    tools.StaffChat: {"accountId": "account", "to": "conversation", "threadId": "thread"},
    sessions.ResetByType: {"dm": "direct"},
    sessions.SendMatch: {"rawKeyPrefix": "keyPrefix"},
    accounts.Room: {"allow": "enabled", "users": "allowFrom"},
    accounts.ReplyToByChatType: {"dm": "direct"},
    accounts.ChannelSettings: {
        "blockStreaming": "streaming.block.enabled",
        "blockStreamingCoalesce": "streaming.block.coalesce",
        "chunkMode": "streaming.chunkMode",
        "dm.policy": "dmPolicy",
        "dm.allowFrom": "allowFrom",
    },
}

_QUEUE_MODES = {
    "queue": "steer",
    "steer+backlog": "steer-backlog",
    "steer_backlog": "steer-backlog",
}
_PREVIEWS = {"block": "partial", "progress": "partial", "quiet": "partial"}
_CHAT_TYPES = {"dm": "direct", "room": "channel"}
_TOOL_GROUPS = {
    "bundle-mcp": "*__*",
    "group:plugins": "*__*",
    "group:messaging": "message",
    "group:openclaw": "message",
}

# These apply to a key's value, or to each item if it is a list or a map.
_VALUES: dict[tuple[type[Section], str], Mapping[str, str]] = {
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


def other_values(section: type[Section], key: str) -> Mapping[str, str]:
    return next((_VALUES[base, key] for base in section.__mro__ if (base, key) in _VALUES), {})


def respell(section: type[Section], table: Table) -> dict[Location, Location]:
    """Rewrite `table` in our spelling, and say where each thing that moved was written.

    Where both spellings are given and differ, the other one stays, to be reported as unused.
    """
    moves = _expand_shorthands(section, table)
    for theirs, ours in other_keys(section).items():
        source, target = theirs.split("."), ours.split(".")
        holder = table.get(source[0]) if source[1:] else table
        if isinstance(holder, dict) and holder.get(source[-1]) is not None:
            value = holder[source[-1]]
            if _place(table, target, value):
                del holder[source[-1]]
                moves[tuple(target)] = tuple(source)
    if table.get("dm") == {}:
        del table["dm"]
    return moves


def _place(table: Table, keys: list[str], value: object) -> bool:
    for key in keys[:-1]:
        table = table.setdefault(key, {})
        if not isinstance(table, dict):
            return False
    return bool(table.setdefault(keys[-1], value) == value)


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
        case _ if section is operations.Env:
            for name in [name for name, value in table.items() if isinstance(value, str)]:
                if name != "vars" and _place(table, ["vars", name], table[name]):
                    del table[name]
        case _ if issubclass(section, accounts.ChannelSettings):
            return _expand_channel(table)
    return {}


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
    mode = table.get("streaming")
    if not isinstance(mode, bool | str):
        return {}
    table["streaming"] = {"mode": "partial" if mode is True else mode or "off"}
    return {("streaming", "mode"): ("streaming",)}
