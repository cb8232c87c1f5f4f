"""Filters of a model's text whose output does not depend on how it is cut into deltas."""

import re
from abc import ABC, abstractmethod
from typing import NamedTuple

from openclaw_store.outbound.fences import MARGIN, Fence, fence_after
from openclaw_store.outbound.leaks import (
    LEAK_START,
    LONGEST_END,
    UNDECIDED,
    UNFINISHED_END,
    Leak,
    leak_at,
)
from openclaw_store.values.inbound import well_formed

_SHORT = 256
_LONGEST_CODE_SPAN = 2000
_LONGEST_ID = 256

_FENCE = re.compile(rf"({MARGIN})(`{{3,}}+|~{{3,}}+)([^<\n]*+)(?!.*`)")
"""A fence's line, up to any tag that is glued to it."""
_UNFINISHED_FENCE = re.compile(
    rf"(?:{MARGIN}(?:(?:```|~~~).*+|`*+|~*+)|[ \t>]*+(?:[-*+]|\d{{1,9}}[.)]?))\Z"
)
_NEXT_FENCE = re.compile(rf"\n(?={MARGIN}(?:```|~~~))")
_NEXT_MARKUP = re.compile(rf"{_NEXT_FENCE.pattern}|`++|{LEAK_START}")
_TICKS_OR_NEWLINE = re.compile(r"`++|\n")


class Reference(NamedTuple):
    """A message that the model asked to reply to. Without an id, the one being answered."""

    platform_id: str | None = None


class StreamFilter(ABC):
    """Passes on what is decided, and holds back what more text could still change.

    Held text is scanned again with each delta while it is short, and after that only when it has
    doubled, so the work is linear in the input.
    """

    def __init__(self) -> None:
        self._held: list[str] = []
        self._size = 0
        self._rescan_at = 0
        self._before = "\n"

    def feed(self, delta: str, *, last: bool = False) -> str:
        self._held.append(delta)
        self._size += len(delta)
        if self._size < self._rescan_at and not last:
            return ""
        text = self._before + "".join(self._held)
        output, decided = self._scan(text, last)
        self._before = text[decided - 1]
        self._held = [text[decided:]]
        self._size = len(text) - decided
        self._rescan_at = 2 * self._size if self._size > _SHORT else 0
        return output

    @abstractmethod
    def _scan(self, text: str, last: bool) -> tuple[str, int]:
        """Return the output, and the index from which to hold `text` back.

        The new text starts at index 1, after the character that came before it.
        """


class LeakFilter(StreamFilter):
    """Passes on the answer without what `LEAKS` lists, and keeps what that asked for."""

    def __init__(self, thoughts: list[str]) -> None:
        super().__init__()
        self._thoughts = thoughts
        self._inside: Leak | None = None
        self._fence: Fence | None = None
        self._starts_line = True
        self._output: list[str] = []
        self.content: list[str] = []
        """For the transcript: the output, with the reply tags and `MEDIA:` lines left in."""
        self.reference: Reference | None = None
        self.voice = False
        self.files: list[str] = []
        self.sent = False
        """Some of the answer is in the chat, so a lone closing tag cannot take it back."""
        self.retractions = 0
        """How often a lone closing tag has shown that the answer so far was reasoning."""

    def _scan(self, text: str, last: bool) -> tuple[str, int]:
        self._output = []
        end = len(text) if last else _before_unfinished_fence(text)
        at = 1
        while at < len(text):
            if self._inside:
                reached = self._read_span(self._inside, text, at, last)
            else:
                reached = self._read_answer(text, at, end, last)
            if reached == at:
                break
            at = reached
        return "".join(self._output), at

    def _read_span(self, leak: Leak, text: str, at: int, last: bool) -> int:
        """Read reasoning or hidden text, up to its end or to where that may be beginning."""
        stop = reached = len(text)
        if ending := re.compile(leak.until, re.IGNORECASE).search(text, at):
            self._inside, (stop, reached) = None, ending.span()
        elif not last and (start := UNFINISHED_END.search(text, max(at, stop - LONGEST_END))):
            stop = reached = start.start()
        if leak.action == "think":
            self._thoughts.append(text[at:stop] + ("\n" if ending else ""))
        return reached

    def _read_answer(self, text: str, at: int, end: int, last: bool) -> int:
        """Read up to the next markup, or that markup. No progress means: wait for more."""
        if self._starts_line:
            if not last and _UNFINISHED_FENCE.match(text, at):
                return at
            if line := _FENCE.match(text, at):
                before, self._fence = self._fence, fence_after(line, self._fence)
                if before or self._fence:
                    return self._keep(text, at, line.end())
        mark = (_NEXT_FENCE if self._fence else _NEXT_MARKUP).search(text, at)
        if mark is None or mark.start() >= end > at:
            return self._keep(text, at, end if end > at else len(text))
        if mark[0] == "\n":
            return self._keep(text, at, mark.end())
        if mark.start() > at:
            return self._keep(text, at, mark.start())
        if mark[0][0] == "`":
            return self._keep(text, at, _after_code_span(text, mark, last))
        if not last and UNDECIDED.match(text, at):
            return at
        if found := leak_at(text, at, starts_line=self._starts_line):
            return self._apply(*found)
        return self._keep(text, at, at + 1)

    def _apply(self, leak: Leak, found: re.Match[str]) -> int:
        match leak.action:
            case "think" | "hide":
                self._inside = leak
            case "retract" if not self.sent:
                self._thoughts += [*self.content, "\n"]
                self.content, self._output, self.files = [], [], []
                self.reference, self.voice, self._starts_line = None, False, True
                self.retractions += 1
            case "unwrap" if not self._thoughts:
                self._keep(found.string, *found.span())
            case "echo" if any(map(str.strip, self.content)):
                self._keep(found.string, *found.span())
            case "file":
                self.content.append(found[0])
                self.files.append(found[0].partition(":")[2].strip(" \t\r`\"'"))
            case "tag":
                self._take_reply_tag(found)
        return found.end()

    def _take_reply_tag(self, tag: re.Match[str]) -> None:
        self.content.append(tag[0])
        if not (self._starts_line or tag.string[tag.start() - 1].isspace()):
            self._output.append(tag["spaces"])
        if tag["voice"]:
            self.voice = True
        elif tag["id"] is None:
            self.reference = self.reference or Reference()
        elif 0 < len(platform_id := tag["id"].strip()) <= _LONGEST_ID:
            self.reference = Reference(well_formed(platform_id))

    def _keep(self, text: str, start: int, end: int) -> int:
        kept = text[start:end]
        self._output.append(kept)
        self.content.append(kept)
        if bare := kept.rstrip(" \t"):
            self._starts_line = bare[-1] == "\n"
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
