"""Reasoning: telling it from the answer in a model's text, and showing it on request."""

import re

from openclaw_store.outbound.fences import FENCE_LINE, MARGIN, Fence, fence_after
from openclaw_store.outbound.filter import StreamFilter

_LONGEST_CODE_SPAN = 2000

_TAG = re.compile(r"< ?(/)? ?(?:think|thinking|thought)(?: [^<>\n]{0,200})?>", re.I | re.ASCII)
_UNFINISHED_TAG = re.compile(r"< ?/? ?(?:t[^<>\n]{0,210})?\Z", re.I | re.ASCII)
_UNFINISHED_FENCE = re.compile(rf"(?:{MARGIN}(?:`*+|~*+)|[ \t>]*+(?:[-*+]|\d{{1,9}}[.)]?))\Z")
_LANDMARK = re.compile(rf"(?P<fence>^(?={MARGIN}(?:```|~~~)))|`++|<", re.MULTILINE)
_INLINE_LANDMARK = re.compile(r"`++|<")
_BARE_FENCE = re.compile(r"^[ \t]*+```++[\w+#-]*+[ \t]*+$", re.MULTILINE)
_TICKS_OR_NEWLINE = re.compile(r"`++|\n")


class ThinkFilter(StreamFilter):
    """Passes on the answer, and adds the text of think spans outside code to `thoughts`."""

    def __init__(self, thoughts: list[str]) -> None:
        super().__init__()
        self._thoughts = thoughts
        self._thinking = False
        self._fence: Fence | None = None
        self.answer: list[str] = []
        self.sent = False
        """Some of the answer is in the chat, so a lone closing tag cannot take it back."""
        self.retractions = 0
        """How often a lone closing tag has shown that the answer so far was reasoning."""

    def _scan(self, text: str, last: bool) -> tuple[str, int]:
        retractions, known = self.retractions, len(self.answer)
        end = len(text) if last else _before_unfinished_fence(text)
        at = 1
        while at < end:
            step = self._read_thought if self._thinking else self._read_answer
            reached = step(text, at, end, last)
            if reached == at:
                break
            at = reached
        return "".join(self.answer[known if retractions == self.retractions else 0 :]), at

    def _read_thought(self, text: str, at: int, end: int, last: bool) -> int:
        if tag := _TAG.search(text, at):
            self._thoughts.append(text[at : tag.start()])
            if tag[1]:
                self._thinking = False
                self._thoughts.append("\n")
            return tag.end()
        if not last and (unfinished := _UNFINISHED_TAG.search(text, at)):
            end = unfinished.start()
        self._thoughts.append(text[at:end])
        return end

    def _read_answer(self, text: str, at: int, end: int, last: bool) -> int:
        """Read up to the next landmark, or that landmark. No progress means: wait for more."""
        mark = (FENCE_LINE if self._fence else _LANDMARK).search(text, at, end)
        if mark is None or mark.start() > at:
            return self._keep(text, at, mark.start() if mark else end)
        if line := FENCE_LINE.match(text, at):
            if line.end() == len(text) and not last:
                return at
            before, self._fence = self._fence, fence_after(line, self._fence)
            if before or self._fence:
                return self._keep(text, at, line.end())
            if not (mark := _INLINE_LANDMARK.match(text, at)):
                return self._keep(text, at, line.start(2))
        if mark[0] == "<":
            return self._read_tag(text, at, last)
        return self._keep(text, at, _after_code_span(text, mark, last))

    def _read_tag(self, text: str, at: int, last: bool) -> int:
        tag = _TAG.match(text, at)
        if tag is None:
            undecided = not last and _UNFINISHED_TAG.match(text, at)
            return at if undecided else self._keep(text, at, at + 1)
        if not tag[1]:
            self._thinking = True
        elif not self.sent:
            self._thoughts += [*self.answer, "\n"]
            self.answer = []
            self.retractions += 1
        return tag.end()

    def _keep(self, text: str, start: int, end: int) -> int:
        if end > start:
            self.answer.append(text[start:end])
        return end


def _before_unfinished_fence(text: str) -> int:
    """Where the last line starts if it could still become a fence; otherwise the end."""
    start = text.rfind("\n") + 1
    return start if start and _UNFINISHED_FENCE.match(text, start) else len(text)


def _after_code_span(text: str, ticks: re.Match[str], last: bool) -> int:
    """The end of the span that `ticks` open; of the ticks if stray; their start if too early."""
    for mark in _TICKS_OR_NEWLINE.finditer(text, ticks.end(), ticks.end() + _LONGEST_CODE_SPAN):
        if mark[0] == "\n":
            return ticks.end()
        if mark[0] == ticks[0] and (last or mark.end() < len(text)):
            return mark.end()
    return ticks.end() if last or len(text) > ticks.end() + _LONGEST_CODE_SPAN else ticks.start()


def without_reasoning(text: str) -> str:
    return ThinkFilter([]).feed(text, last=True) if "<" in text else text


def reasoning_message(reasoning: str) -> str:
    # In italics, a fence's two lines would pair up as inline code and garble what is between.
    lines = (line.strip() for line in _BARE_FENCE.sub("", reasoning).splitlines())
    return "Thinking\n\n" + "\n".join(line and f"_{line}_" for line in lines)
