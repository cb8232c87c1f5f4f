"""Mentions by name or pattern, which count beside a platform's own."""

import logging
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from itertools import product

import regex

from openclaw_store.config import Policies
from openclaw_store.inbound.catalogue import BY_ANY_NAME

log = logging.getLogger(__name__)

_SEARCH_SECONDS = 0.05
_INVISIBLE = re.compile("[\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe0f\ufeff]")
_ESCAPE_OR_CLASS = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]", re.DOTALL)
_UNBOUNDED = r"(?:[*+]|\{\d*,\})"
_INNERMOST_GROUP = re.compile(rf"\(([^()]*)\)({_UNBOUNDED})?")


class Mentions:
    """The patterns that call one agent."""

    def __init__(self, policies: Policies, agent_id: str) -> None:
        self._patterns = list(filter(None, map(_compiled, _sources(policies, agent_id))))

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def read(self, text: str) -> tuple[bool, str]:
        """Whether the text calls the agent, and what is left if the call opens or closes it."""
        if not self._patterns:
            return False, text
        for form, pattern in product(dict.fromkeys((text, _visible(text))), self._patterns):
            with suppress(TimeoutError):
                if found := pattern.search(form, timeout=_SEARCH_SECONDS):
                    return True, _beside(found) or text
        return False, text


def _visible(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def _beside(found: regex.Match[str]) -> str:
    """The rest of a message that a mention opens or closes. Within a sentence it is a word."""
    before, after = found.string[: found.start()], found.string[found.end() :]
    if not before.strip(" @") and not after[:1].isalnum():
        return after.lstrip(" \n,:\ufe0f")
    if before[-1:] not in (" ", "@") or after.strip(" .!?"):
        return ""
    rest = before.rstrip(" ,@")
    mention = found.string[len(rest) :].lstrip(" ,")
    return "" if rest.startswith("/") and _is_argument(mention, of=rest) else rest


def _is_argument(mention: str, *, of: str) -> bool:
    """A name can be a setting's value, as in `/think max`, or end a command's free text."""
    name, *arguments = of.split()
    spec = BY_ANY_NAME.get(name[1:].rstrip(":").lower())
    if spec and (spec.setting or spec.directive):
        return not (arguments or mention.startswith("@"))
    return bool(arguments)


def _sources(policies: Policies, agent_id: str) -> Iterable[str]:
    agent = policies.agent(agent_id)
    for mentions in (agent.group_chat, policies.config.messages.group_chat):
        if mentions.mention_patterns is not None:
            return mentions.mention_patterns
    words = r"\s+".join(map(re.escape, (agent.identity.name or "").split()))
    return [words and rf"(?<!\w)@?{words}(?!\w)", re.escape(agent.identity.emoji or "")]


def _compiled(source: str) -> regex.Pattern[str] | None:
    # JSON reads "\b", written with one backslash, as a backspace.
    source = _visible(source).replace("\b", r"\b")
    problem = "it nests one repetition in another, which can take for ever"
    if not source:
        return None
    try:
        if not _nests_repetition(source):
            return regex.compile(source, regex.IGNORECASE)
    except regex.error as error:
        problem = str(error)
    log.warning("Skipping %r in mentionPatterns: %s", source, problem)
    return None


def _nests_repetition(source: str) -> bool:
    """Such as `(a+)+`. Groups are folded from the inside, keeping only whether they repeat."""
    shape = _ESCAPE_OR_CLASS.sub("x", source)
    while group := _INNERMOST_GROUP.search(shape):
        repeats_inside = re.search(_UNBOUNDED, group[1])
        if repeats_inside and group[2]:
            return True
        folded = "x+" if repeats_inside or group[2] else "x"
        shape = shape[: group.start()] + folded + shape[group.end() :]
    return False
