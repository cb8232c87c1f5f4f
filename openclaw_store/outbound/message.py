"""One assistant message, read as it streams: first the leaks go, then the silent token."""

import re
from typing import Self

from openclaw_store.outbound.filters import LeakFilter, Reference
from openclaw_store.outbound.leaks import CONTEXT_LABEL
from openclaw_store.outbound.silence import SILENT_TOKEN, SilenceFilter, trimmed, without_heartbeat
from openclaw_store.values.inbound import well_formed

SLICE = 16_000
"""The characters to filter before other chats get a turn."""

_SUSPECT = ("<", '"name"', "MEDIA:", "◁", "†", "assistantfinal", CONTEXT_LABEL, "\ue200")
_SUSPECT_PATTERNS = (
    re.compile(r"\[(?i:[ /]{0,9}(?:reply|audio_|tool[_ ]|think|inst|current m|e~))"),
    re.compile(r":\d\d [\w+-]{1,8}\]"),
    re.compile(f"_(?i:{SILENT_TOKEN.partition('_')[2]})"),
)
"""Every leak and the silent token have one of these, each of which is quick to search for."""


class AssistantMessage:
    """Deltas are appended to `unread` and `thoughts`. Nothing is filtered until `read`."""

    def __init__(self, *, internal: bool = False) -> None:
        self.unread: list[str] = []
        self.thoughts: list[str] = []
        self.leaks = LeakFilter(self.thoughts)
        self._internal = internal
        self._started = False
        self._start_answer()

    @classmethod
    def whole(cls, text: str, *, internal: bool = False) -> Self:
        message = cls(internal=internal)
        message.unread.append(text)
        message.read(last=True)
        return message

    def _start_answer(self) -> None:
        self._silence = SilenceFilter()
        self._visible: list[str] = []
        self._taken = 0
        self._spaces = ""
        self.has_given = False
        """`take_visible` has given some of the answer."""

    def read(self, *, last: bool = False, most: int | None = None) -> str:
        """The text that has become safe to show, of at most `most` unread characters."""
        text = "".join(self.unread)
        self.unread.clear()
        if most is not None and len(text) > most:
            self.unread.append(text[most:])
            text = text[:most]
        if last and not self._started and is_plain(text):
            self.leaks.content.append(text)
        else:
            retractions = self.leaks.retractions
            text = self.leaks.feed(text, last=last)
            if retractions != self.leaks.retractions:
                self._start_answer()
            text = self._silence.feed(text, last=last)
        self._started = True
        self._visible.append(text)
        return text

    def take_visible(self) -> str:
        """What `visible` has gained since the call before."""
        text = self._spaces + "".join(self._visible[self._taken :])
        self._taken = len(self._visible)
        bare = text.rstrip()
        if "\ud800" <= bare[-1:] <= "\udbff":  # Half a character.
            bare = bare[:-1]
        self._spaces = text[len(bare) :]
        gained = bare if self.has_given else trimmed(bare)
        self.has_given |= bool(gained)
        return well_formed(gained)

    def take_reference(self) -> Reference | None:
        """What the tags read since the call before have asked to reply to."""
        reference, self.leaks.reference = self.leaks.reference, None
        return reference

    @property
    def has_begun(self) -> bool:
        return bool(self._started or self.unread or self.thoughts)

    @property
    def visible(self) -> str:
        text = well_formed(trimmed("".join(self._visible)))
        return without_heartbeat(text) if self._internal else text

    @property
    def content(self) -> str:
        """For the transcript: no reasoning or leaked markup, but the tags and tokens stay."""
        return well_formed(trimmed("".join(self.leaks.content)))

    @property
    def reasoning(self) -> str:
        return well_formed("".join(self.thoughts).strip())

    @property
    def silent(self) -> bool:
        """The model chose to say nothing, which an empty answer does not show."""
        all_clear = self._internal and "".join(self._visible).strip() and not self.visible
        return self._silence.silent or bool(all_clear)


def is_plain(text: str) -> bool:
    """Whether the filters would surely leave a whole text as it is."""
    has_mark = any(mark in text for mark in _SUSPECT)
    return not (has_mark or any(pattern.search(text) for pattern in _SUSPECT_PATTERNS))


def has_content(text: str) -> bool:
    """Whether a model's text holds more than reasoning and leaks. It reads only as far as that."""
    if len(text) <= SLICE:
        return bool((text if is_plain(text) else AssistantMessage.whole(text).content).strip())
    leaks, step = LeakFilter([]), 1000
    pieces = (leaks.feed(text[at : at + step]) for at in range(0, len(text), step))
    return any(map(str.strip, pieces)) or bool(leaks.feed("", last=True).strip())
