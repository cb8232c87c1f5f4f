"""Block streaming: cutting a streamed text into blocks, and merging and pacing those."""

import re
from collections.abc import Callable, Iterator
from itertools import dropwhile
from random import Random
from typing import NamedTuple, get_args

from openclaw_store.clock import Clock, Millis, Timer
from openclaw_store.config.policy import BlockPolicy, BreakPreference
from openclaw_store.outbound.fences import FENCE_LINE, Fence, fence_after, unclosed_fence

# Break points, best first. The first three are in the order of `BreakPreference`.
_PARAGRAPH, _NEWLINE, _SENTENCE, _TABLE_ROW, _WORD, _CODE_LINE, _SPACE = range(7)

_JOINERS = {"paragraph": "\n\n", "newline": "\n", "sentence": " "}
_GAP = re.compile(r"\s*\n|[ \t]*")
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n")
_COULD_BREAK = re.compile(r"[\s。！？]")
_SPAN = r"`++[^`]*+`*+|\*\*.*?(?:\*\*|$)|\[[^\]]*+"
"""Inline code, bold text or a link's label, up to its end or the line's: no place for a break."""
_WITHIN_LINE = {
    _SENTENCE: re.compile(rf"{_SPAN}|((?<!\d)[.!?…][\"')”’]*+(?=\s)|[。！？])"),
    _WORD: re.compile(rf"{_SPAN}|((?=[ \t]))"),
    _SPACE: re.compile(r"((?=[ \t]))"),
}


class TextBlock(NamedTuple):
    text: str
    """Complete Markdown: a fence that was cut is closed here and reopened in the next block."""
    source: str
    """The stretch of the streamed text that it stands for."""


class _Break(NamedTuple):
    rank: int
    at: int
    fence: Fence | None = None


class BlockStream:
    """The blocks of one assistant message. Those that are due before its end go to `send`.

    `said` is what went out before a crash or a broken stream, and is not sent a second time.
    """

    def __init__(
        self,
        policy: BlockPolicy,
        limit: int,
        clock: Clock,
        send: Callable[[list[TextBlock]], None],
        said: str,
    ) -> None:
        self._said = said.lstrip()
        self._policy = policy
        self._clock = clock
        self._send = send
        self._cutter = BlockCutter(
            policy.min_chars, min(policy.max_chars, limit), policy.preference
        )
        self._max = min(policy.coalesce_max_chars, limit)
        self._min = min(policy.coalesce_min_chars, self._max)
        self._merged: TextBlock | None = None
        self._idle: Timer | None = None

    def feed(self, text: str) -> None:
        if not (blocks := list(self._cutter.feed(text))):
            return
        self.close()
        if due := self._merge(blocks):
            self._send(due)
        if self._merged and len(self._merged.text) >= self._min:
            self._idle = self._clock.call_later(
                self._policy.coalesce_idle_ms, lambda: self._send(self._release())
            )

    def finish(self, text: str) -> list[TextBlock]:
        """Take the last of the message, and return all that has not been sent."""
        self.close()
        return self._merge([*self._cutter.feed(text), *self._cutter.flush()]) + self._release()

    def close(self) -> None:
        if self._idle:
            self._idle.cancel()

    def _merge(self, blocks: list[TextBlock]) -> list[TextBlock]:
        due = []
        for block in dropwhile(self._repeats, blocks):
            joined = self._joined(self._merged, block) if self._merged else block
            if len(joined.text) > self._max:
                due += self._release()
                joined = block
            self._merged = joined
            if len(joined.text) >= self._max:
                due += self._release()
        return due

    def _repeats(self, block: TextBlock) -> bool:
        """Whether the message has begun again, and is so far the same."""
        source = block.source.strip()
        repeats = bool(self._said) and self._said.startswith(source)
        self._said = self._said[len(source) :].lstrip() if repeats else ""
        return repeats

    def _joined(self, first: TextBlock, second: TextBlock) -> TextBlock:
        joiner = _JOINERS[self._policy.preference]
        last_line = first.text.rpartition("\n")[2]
        if joiner == " " and (FENCE_LINE.match(last_line) or FENCE_LINE.match(second.text)):
            joiner = "\n"
        return TextBlock(first.text + joiner + second.text, first.source + second.source)

    def _release(self) -> list[TextBlock]:
        merged, self._merged = self._merged, None
        return [merged] if merged else []


class HumanPace:
    """Gives each block of a run, after the first, how long it waits before it is sent."""

    def __init__(self, pause: tuple[Millis, Millis] | None, clock: Clock, random: Random) -> None:
        self._pause = pause
        self._clock = clock
        self._random = random
        self._previous: Millis | None = None

    def next_block(self) -> Millis:
        if self._pause is None:
            return 0
        elapsed = self._clock.elapsed()
        if self._previous is None:
            self._previous = elapsed
            return 0
        pause = self._random.randint(min(self._pause), max(self._pause))
        self._previous = max(self._previous, elapsed) + pause
        return self._previous - elapsed


class BlockCutter:
    """Its cuts depend on the text alone, not on its deltas."""

    def __init__(self, min_chars: int, max_chars: int, preference: BreakPreference) -> None:
        self._max = max_chars
        self._min = min(min_chars, max_chars)
        self._good_enough = get_args(BreakPreference).index(preference)
        self._text = ""
        self._gap: str | None = None
        """The whitespace before `_text`. None until something else follows it."""
        self._reopened = 0

    def feed(self, text: str) -> Iterator[TextBlock]:
        for start in range(0, len(text), self._max):
            piece = text[start : start + self._max]
            self._text += piece
            if len(self._text) > self._max or _COULD_BREAK.search(piece):
                while self._skip_gap() and (cut := self._next_break()):
                    yield self._take(cut.at, cut.fence)

    def flush(self) -> Iterator[TextBlock]:
        if self._skip_gap() and self._text[self._reopened :].strip():
            yield self._take(len(self._text), None)

    def _skip_gap(self) -> bool:
        """Whether the next block has begun."""
        if self._gap is not None:
            return True
        if not self._text.strip():
            self._text = self._text[-self._max :]
            return False
        gap = _GAP.match(self._text)
        self._gap = gap[0] if gap else ""
        if len(self._text) - len(self._text.lstrip()) - len(self._gap) > self._max // 2:
            self._gap = self._text.removesuffix(self._text.lstrip())
        self._text = self._text[len(self._gap) :]
        return True

    def _next_break(self) -> _Break | None:
        if len(self._text) < self._min:
            return None
        window = self._text[: self._max + 1]
        for cut in self._usable_breaks(window, self._good_enough):
            return cut
        if len(window) <= self._max:
            return None
        breaks = self._usable_breaks(window, _SPACE)
        return min(breaks, key=lambda b: (b.rank, -b.at), default=None) or self._hard_cut(window)

    def _usable_breaks(self, window: str, worst: int) -> Iterator[_Break]:
        for cut in _breaks(window, worst):
            if cut.rank > worst or (cut.fence and not self._can_reopen(cut.fence, cut.at)):
                continue
            size = len(_closed(window[: cut.at], cut.fence))
            if max(self._min, 1) <= size <= self._max and cut.at <= self._max:
                yield cut

    def _can_reopen(self, fence: Fence, at: int) -> bool:
        """Whether a cut leaves less to send, with the fence's lines added."""
        return at > len(fence.opening) and len(fence.opening + fence.closing) <= self._max // 2

    def _hard_cut(self, window: str) -> _Break:
        from regex import finditer

        fence = unclosed_fence(window[: self._max])
        room = self._max
        if fence and self._can_reopen(fence, room):
            room -= len(fence.closing)
        at = max(grapheme.start() for grapheme in finditer(r"\X", window[: room + 1])) or room
        if fence and fence == unclosed_fence(window[:at]) and self._can_reopen(fence, at):
            return _Break(_SPACE, at, fence)
        return _Break(_SPACE, at)

    def _take(self, at: int, fence: Fence | None) -> TextBlock:
        text, rest = self._text[:at], self._text[at:]
        source = (self._gap or "") + text[self._reopened :]
        if fence:
            self._gap = "\n" if rest.startswith("\n") else ""
            self._text = fence.opening + rest[len(self._gap) :]
            self._reopened = len(fence.opening)
        else:
            self._gap, self._text, self._reopened = None, rest, 0
        return TextBlock(_closed(text, fence), source)


def _closed(text: str, fence: Fence | None) -> str:
    return text + fence.closing if fence else text.rstrip()


def _breaks(text: str, worst: int) -> Iterator[_Break]:
    """The break points of `text`, line by line, leaving out some that are worse than `worst`."""
    fence, start = None, 0
    for line in text.split("\n"):
        end = start + len(line)
        if fence_line := FENCE_LINE.match(line):
            fence = fence_after(fence_line, fence)
        elif not fence:
            for rank, pattern in _WITHIN_LINE.items():
                found = pattern.finditer(line) if rank <= worst else ()
                yield from (_Break(rank, start + m.end()) for m in found if m[1] is not None)
        if end == len(text):
            return
        if fence:
            if not fence_line:
                yield _Break(_CODE_LINE, end, fence)
        elif _BLANK_LINE.match(text, end):
            yield _Break(_PARAGRAPH, end)
        else:
            yield _Break(_TABLE_ROW if line.startswith("|") else _NEWLINE, end)
        start = end + 1
