"""Reply tags: `[[reply_to_current]]`, `[[reply_to:<id>]]` and `[[audio_as_voice]]`."""

import re
from typing import NamedTuple

from openclaw_store.outbound.filter import StreamFilter
from openclaw_store.values.inbound import well_formed

_LONGEST_ID = 256

_TAG = re.compile(
    r"\[\[\s*+(?:(reply_to_current)|(audio_as_voice)|reply_to\s*+:([^\[\]\n]*+))\s*+\]\]([ \t]*+)",
    re.IGNORECASE | re.ASCII,
)
_UNFINISHED_TAG = re.compile(
    r"\[(?:\[\s*+(?:[ar]\w{0,15}+\s*+(?::[^\[\]\n]*+\s*+)?\]?)?)?\Z", re.IGNORECASE | re.ASCII
)


class Reference(NamedTuple):
    """A message that the model asked to reply to. Without an id, the one being answered."""

    platform_id: str | None = None


class TagFilter(StreamFilter):
    """Takes the tags out, and keeps what they ask for."""

    def __init__(self) -> None:
        super().__init__()
        self.reference: Reference | None = None
        self.voice = False

    def _scan(self, text: str, last: bool) -> tuple[str, int]:
        kept: list[str] = []
        at, end = 1, len(text)
        for tag in _TAG.finditer(text, 1):
            if tag.end() == end and not last:
                # The spaces after it may go on.
                return "".join([*kept, text[at : tag.start()]]), tag.start()
            self._obey(*tag.group(1, 2, 3))
            kept.append(text[at : tag.start()])
            if not text[tag.start() - 1].isspace():
                kept.append(tag[4])
            at = tag.end()
        if not last and (unfinished := _UNFINISHED_TAG.search(text, at)):
            end = unfinished.start()
        return "".join([*kept, text[at:end]]), end

    def _obey(self, current: str | None, voice: str | None, platform_id: str | None) -> None:
        if current:
            self.reference = self.reference or Reference()
        elif voice:
            self.voice = True
        elif platform_id and 0 < len(platform_id.strip()) <= _LONGEST_ID:
            self.reference = Reference(well_formed(platform_id.strip()))


def without_tags(text: str) -> str:
    return TagFilter().feed(text, last=True) if "[[" in text else text


def asks_for_voice(text: str) -> bool:
    return any(tag[2] for tag in _TAG.finditer(text))
