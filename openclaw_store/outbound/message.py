"""One assistant message, read as it streams: reasoning out, then reply tags, then the token."""

from openclaw_store.outbound.reasoning import ThinkFilter
from openclaw_store.outbound.silence import SILENT_TOKEN, SilenceFilter, trimmed
from openclaw_store.outbound.tags import Reference, TagFilter
from openclaw_store.values.inbound import well_formed


class AssistantMessage:
    """Deltas are appended to `unread` and `thoughts`. Nothing is filtered until `read`."""

    def __init__(self) -> None:
        self.unread: list[str] = []
        self.thoughts: list[str] = []
        self.retractions = 0
        """How often all that `read` had returned turned out to be reasoning."""
        self._think = ThinkFilter(self.thoughts)
        self._started = False
        self._start_answer()

    def _start_answer(self) -> None:
        self._tags = TagFilter()
        self._silence = SilenceFilter()
        self._visible: list[str] = []

    def read(self, *, last: bool = False) -> str:
        """The text that has become safe to show since the call before."""
        text = "".join(self.unread)
        self.unread.clear()
        if last and not self._started and _is_plain(text):
            self._think.answer.append(text)
        else:
            text = self._think.feed(text, last=last)
            if self.retractions != self._think.retractions:
                self.retractions = self._think.retractions
                self._start_answer()
            text = self._silence.feed(self._tags.feed(text, last=last), last=last)
        self._started = True
        self._visible.append(text)
        return text

    def mark_sent(self) -> None:
        self._think.sent = True

    def take_reference(self) -> Reference | None:
        """What the tags read since the call before have asked to reply to."""
        reference, self._tags.reference = self._tags.reference, None
        return reference

    @property
    def reference(self) -> Reference | None:
        return self._tags.reference

    @property
    def has_begun(self) -> bool:
        return bool(self._started or self.unread or self.thoughts)

    @property
    def visible(self) -> str:
        return well_formed(trimmed("".join(self._visible)))

    @property
    def content(self) -> str:
        """As the model wrote it, but for the reasoning."""
        return well_formed(trimmed("".join(self._think.answer)))

    @property
    def reasoning(self) -> str:
        return well_formed("".join(self.thoughts).strip())

    @property
    def silent(self) -> bool:
        return self._silence.silent

    @property
    def voice(self) -> bool:
        return self._tags.voice


def _is_plain(text: str) -> bool:
    return "<" not in text and "[[" not in text and SILENT_TOKEN not in text.upper()
