"""The keys that exist, and what to say about one that does not."""

import json
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Self, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from openclaw_store.config import accounts, agents, messages, sessions
from openclaw_store.config.channels import Channels
from openclaw_store.config.root import Config
from openclaw_store.config.section import Section
from openclaw_store.config.spellings import Location, other_keys

# Leaving any key of these out would widen what they match or permit.
_EXACT_SECTIONS = (
    sessions.BindingMatch,
    sessions.Peer,
    sessions.SendPolicy,
    sessions.SendRule,
    sessions.SendMatch,
    agents.ToolFilter,
    agents.ModelPolicy,
    agents.DailyBudget,
)

# Our keys that limit who is heard, or what is sent, called or spent.
_GUARDS = frozenset(
    {
        *("allowFrom", "groupAllowFrom", "ownerAllowFrom", "dmPolicy", "groupPolicy", "dmScope"),
        *("groups", "guilds", "teams", "rooms", "topics", "users", "roles", "requireMention"),
        *("allow", "deny", "toolFilter", "sendPolicy", "contextVisibility", "visibleReplies"),
        *("bindings", "budget", "modelPolicy"),
    }
)

# Where access is decided, any key that sounds like a limit is taken for one.
_GUARDED_SECTIONS = (
    accounts.ChannelDefaults,
    accounts.Room,
    agents.Tools,
    agents.McpServer,
    messages.Commands,
    Channels,
)
_SOUNDS_LIKE_A_LIMIT = re.compile(
    r"(?!reaction|error|also|dangerously|allowInsecure|disableBlock|disableAudio)"
    r".*(allow|deny|policy|block(ed|list)|(black|white)list|disable|ignore|require)",
    re.IGNORECASE,
)

# OpenClaw's keys that we lack: those that hold limits, and values that are limits.
_HOLDERS = frozenset(
    {
        *("dm", "dms", "direct", "actions", "implicitMentions", "mentionPatterns"),
        *("byProvider", "toolsBySender"),
    }
)
_LIMITING_VALUES = {
    "enabled": False,
    "encryption": True,
    "groupEnabled": False,
    "mode": "deny",
    "profile": "minimal",
    "quotedBot": False,
    "replyToBot": False,
    "sendMessage": False,
    "text": False,
}


class Verdict(NamedTuple):
    fatal: bool
    advice: str


def spell(location: Location) -> str:
    """A key's path as a person would write it."""
    parts = (
        f"[{key}]"
        if isinstance(key, int)
        else "." + (key if re.fullmatch(r"[\w$-]+", key) else json.dumps(key))
        for key in location
    )
    return "".join(parts).removeprefix(".") or "the config"


def fields_of(section: type[Section]) -> dict[str, FieldInfo]:
    return {field.alias or name: field for name, field in section.model_fields.items()}


def plain_type(annotation: Any) -> Any:
    """The type without `| None` and without constraints."""
    if get_origin(annotation) in (Union, UnionType):
        return plain_type(next(arg for arg in get_args(annotation) if arg is not NoneType))
    return (
        plain_type(get_args(annotation)[0]) if get_origin(annotation) is Annotated else annotation
    )


def folded(key: str) -> str:
    return key.lower().replace("_", "").replace("-", "")


def judge(section: type[Section], key: str, value: object) -> Verdict:
    """What follows from a key that `section` does not have."""
    others = other_keys(section)
    known = [*fields_of(section), *(other.partition(".")[0] for other in others)]
    for name in known:
        if name != key and folded(name) == folded(key):
            return Verdict(True, f"spell it {name}")

    near = _nearest(key, known)
    if key in others:
        hint = f"{others[key]} is set too and outranks it; keep one of them"
    elif key in _places():
        hint = f"did you mean to put it at {_best_place(key, section)}?"
    else:
        hint = f"did you mean {near}?" if near else ""

    meant = key if key in _places() or key in others else near or key
    if issubclass(section, _EXACT_SECTIONS) or _limits(section, key, meant, value):
        reason = "is not supported here, and ignoring it would lift a restriction"
        return Verdict(True, f"{reason}; {hint or 'remove it to go on without that restriction'}")
    return Verdict(False, f"is not used; {hint}" if hint else "is not used")


def _limits(section: type[Section], key: str, meant: str, value: object) -> bool:
    if meant in _GUARDS or _nearest(key, _GUARDS):
        return True
    if issubclass(section, _GUARDED_SECTIONS) and (
        _is_limit(key, value) or _is_limit(meant, value)
    ):
        return True
    return (meant in _HOLDERS or meant in _places()) and _holds_limit(value)


def _is_limit(key: str, value: object) -> bool:
    if key in _LIMITING_VALUES:
        return value == _LIMITING_VALUES[key]
    return key in _GUARDS or bool(value and _SOUNDS_LIKE_A_LIMIT.match(key))


def _holds_limit(value: object) -> bool:
    if isinstance(value, list):
        return any(map(_holds_limit, value))
    return isinstance(value, Mapping) and any(
        _is_limit(str(key), item) or _holds_limit(item) for key, item in value.items()
    )


def _nearest(key: str, names: list[str] | frozenset[str]) -> str | None:
    by_folded = {folded(name): name for name in names}
    matches = get_close_matches(folded(key), by_folded, n=1, cutoff=0.8)
    return by_folded[matches[0]] if matches else None


def _best_place(key: str, section: type[Section]) -> str:
    """The key's rightful path that shares the longest start with where it was found."""
    found_at = [path for owner, path in _sections(Config, "") if issubclass(section, owner)]

    def distance(place: str) -> tuple[bool, int]:
        return not place.startswith(tuple(found_at)), place.count(".")

    ranked = sorted(_places()[key], key=distance)
    return " or ".join(place for place in ranked[:2] if distance(place) == distance(ranked[0]))


@cache
def _places() -> dict[str, list[str]]:
    places: dict[str, list[str]] = {}
    for section, path in _sections(Config, ""):
        for key in fields_of(section):
            shared = issubclass(section, accounts.ChannelSettings) and key in _common_keys()
            place = ("channels.<name>." if shared else path) + key
            if place not in places.setdefault(key, []):
                places[key].append(place)
    return places


def _common_keys() -> dict[str, FieldInfo]:
    return fields_of(accounts.ChannelSettings)


def _sections(section: type[Section], path: str) -> Iterator[tuple[type[Section], str]]:
    yield section, path
    for key, field in fields_of(section).items():
        inner, suffix = contained(field.annotation)
        if inner is not Self and isinstance(inner, type) and issubclass(inner, Section):
            yield from _sections(inner, f"{path}{key}{suffix}.")


def contained(annotation: Any) -> tuple[Any, str]:
    """What a key holds, inside any list or map, and the mark for that in a path."""
    kind = plain_type(annotation)
    if get_origin(kind) is dict:
        return plain_type(get_args(kind)[1]), ".<id>"
    if get_origin(kind) is tuple:
        return plain_type(get_args(kind)[0]), "[]"
    return kind, ""
