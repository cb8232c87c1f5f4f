"""What follows from a key that does not exist: a hint, or a refusal if it would restrict."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

from openclaw_store.config import accounts, agents, messages, sessions, tools
from openclaw_store.config.channels import Channels
from openclaw_store.config.keys import ANY_CHANNEL, all_keys, fields_of, folded, spell
from openclaw_store.config.platforms import BUILT_IN_PLATFORMS
from openclaw_store.config.section import Section
from openclaw_store.config.spellings import Location, other_keys
from openclaw_store.config.unsupported import HARMLESS, effect_of
from openclaw_store.values.inbound import LOCAL

# Leaving any key of these out would widen what they match or permit.
_EXACT_SECTIONS = (
    sessions.BindingMatch,
    sessions.Peer,
    sessions.SendPolicy,
    sessions.SendRule,
    sessions.SendMatch,
    tools.ToolFilter,
    tools.ApprovalSettings,
    agents.ModelPolicy,
    agents.DailyBudget,
)

# Our keys that limit who is heard, or what is sent, called or spent.
_GUARDS = frozenset(
    {
        *("allowFrom", "groupAllowFrom", "ownerAllowFrom", "dmPolicy", "groupPolicy", "dmScope"),
        *("groups", "guilds", "teams", "rooms", "topics", "users", "roles", "requireMention"),
        *("allow", "deny", "toolFilter", "sendPolicy", "contextVisibility", "visibleReplies"),
        *("bindings", "budget", "modelPolicy", "approval"),
    }
)

# Where access is decided, any key that sounds like a limit is taken for one.
_GUARDED_SECTIONS = (
    accounts.ChannelDefaults,
    accounts.Room,
    tools.Tools,
    tools.McpServer,
    messages.Commands,
    Channels,
)
_SOUNDS_LIKE_A_LIMIT = re.compile(
    r"(?!reaction|error|also|dangerously|allowInsecure|disableBlock|disableAudio)"
    r".*(allow|deny|policy|block(ed|list)|(black|white)list|disable|ignore|require)",
    re.IGNORECASE,
)

# Keys that can hold limits further down: ours when out of place, and OpenClaw's that we lack.
_HOLDERS = frozenset(
    {
        *("session", "commands", "tools", "agents", "entries", "defaults", "channels", "accounts"),
        *("dm", "dms", "direct", "implicitMentions", "mentionPatterns", "groupChat", "messages"),
        *("byProvider", "toolsBySender", "scope", "agent", "routing"),
    }
)
_LIMITING_VALUES = {
    "action": "deny",
    "default": "deny",
    "dm": False,
    "enabled": False,
    "encryption": True,
    "groupEnabled": False,
    "mode": "deny",
    "profile": "minimal",
    "quotedBot": False,
    "replyToBot": False,
    "text": False,
}


class Verdict(NamedTuple):
    fatal: bool
    advice: str
    """Empty for a key whose absence changes nothing."""


def judge(section: type[Section], key: str, value: object, at: Location) -> Verdict:
    others = other_keys(section)
    known = [*fields_of(section), *(other for other in others if "." not in other)]
    known += (LOCAL, *BUILT_IN_PLATFORMS) if section is Channels else ()
    for name in [*known, *(other.partition(".")[0] for other in others)]:
        if name != key and folded(name) == folded(key):
            return Verdict(True, f"spell it {name}")

    effect = effect_of(".".join(map(str, at)), value)
    if effect == HARMLESS:
        return Verdict(False, HARMLESS)
    near = None if key in _HOLDERS else _nearest(key, known, 0.75)
    if key in others:
        hint = f"{others[key]} is set too and outranks it; keep one of them"
    elif effect:
        hint = ""
    elif place := _rightful_place(key, at):
        hint = f"did you mean to put it at {place}?"
    else:
        hint = f"did you mean {near}?" if near else ""

    limit = _limit(section, key, value)
    if limit and (ours := others.get(spell((key, *limit)))):
        return Verdict(True, f"{spell(limit)} differs from {ours}, which is set too; keep one")
    if limit is None:
        hint = hint or effect or ""
        return Verdict(False, f"is not used; {hint}" if hint else "is not used")
    return Verdict(
        True,
        f"{spell(limit) if limit else 'this'} is not supported here, and ignoring it could lift a "
        f"restriction; {hint or 'remove it to go on without that restriction'}",
    )


def _limit(section: type[Section], key: str, value: object) -> Location | None:
    """Where, under the key, something stands that would restrict; empty for the key itself."""
    two_agent_lists = section is agents.Agents and key == "entries"
    if issubclass(section, _EXACT_SECTIONS) or two_agent_lists or _nearest(key, _GUARDS, 0.85):
        return ()
    if issubclass(section, _GUARDED_SECTIONS):
        if _is_limit(_nearest(key, ["enabled"], 0.85) or key, value):
            return ()
        if key == "actions" and isinstance(value, dict) and value.get("sendMessage") is False:
            return ("sendMessage",)
    holder = key in _HOLDERS or _nearest(key, _HOLDERS & fields_of(section).keys(), 0.85)
    return _limit_inside(value) if holder else None


def _is_limit(key: str, value: object) -> bool:
    if key in _LIMITING_VALUES:
        return value == _LIMITING_VALUES[key]
    return key in _GUARDS or bool(value and _SOUNDS_LIKE_A_LIMIT.match(key))


def _limit_inside(value: object) -> Location | None:
    items: Mapping[str | int, object] = {}
    if isinstance(value, dict | list):
        items = value if isinstance(value, dict) else dict(enumerate(value))
    for key, item in items.items():
        inside = () if _is_limit(str(key), item) else _limit_inside(item)
        if inside is not None:
            return (key, *inside)
    return None


def _nearest(key: str, names: Iterable[str], likeness: float) -> str | None:
    by_folded, key = {folded(name): name for name in sorted(names)}, folded(key)
    swapped = [name for name in by_folded if sorted(name) == sorted(key)]
    matches = swapped or get_close_matches(key, by_folded, n=1, cutoff=likeness)
    return by_folded[matches[0]] if matches else None


def _rightful_place(key: str, at: Location) -> str | None:
    """The paths where a key of this name does exist, as near as possible to where it was found."""
    here = ANY_CHANNEL if at[0] == "channels" else f"{at[0]}."
    places = _places(at[1:2] if at[0] == "channels" else ()).get(key, [])
    nearby = [place for place in places if place.startswith((here, spell(at[:2]) + "."))]
    if key.islower() and key not in _GUARDS:
        # A plain word, such as `mode`, means many things: suggest only a move straight down.
        parent = ANY_CHANNEL if at[0] == "channels" and len(at) == 3 else spell(at[:-1]) + "."
        places = [p for p in places if len(at) == 1 or (p.startswith(parent) and key != "direct")]
    elif at[0] == "channels":
        places = nearby or [place for place in places if not place.startswith("channels.")]
    else:
        places = nearby or places
    depth = min((place.count(".") for place in places), default=0)
    return " or ".join([place for place in places if place.count(".") == depth][:3]) or None


@cache
def _places(channel: Location) -> dict[str, list[str]]:
    places = {name: [f"channels.{name}"] for name in BUILT_IN_PLATFORMS}
    for path, _ in all_keys(map(str, channel)):
        places.setdefault(path.rpartition(".")[2], []).append(path)
    return places
