"""Chooses where a document is cut.

Searches pass `concurrent=False`. Otherwise each lets go of the interpreter's lock and takes it
straight back, which keeps the event loop waiting for as long as this runs on a thread.
"""

import regex

from openclaw_store.config.policy import ChunkPolicy
from openclaw_store.outbound.markup.dialects import Dialect
from openclaw_store.outbound.markup.document import Document, Mark, Piece
from openclaw_store.values.reply import Chunk

_KEPT_WHOLE = ("block", "code", "link", "mention", "formula", "unit")
_JOINS_BACK = r"[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}]"
_LINE_MARKERS = r"(?:^|\n)[ >]{0,12}(?:[-+*•>]|#{1,6}|\d{1,9}[.)])"

# The breaks are searched for backwards, from the end of the room that a chunk has.
_PARAGRAPH = regex.compile(r"(?r)\n(?=[ \t]*\n)")
_LINE = regex.compile(r"(?r)\n")
_SPACE = regex.compile(rf"(?r)(?<!\p{{GCB=Prepend}}|{_LINE_MARKERS})\s(?!{_JOINS_BACK})")
# A better space: it may break, and what follows cannot pass for a heading, a list or a fence.
_WORD = regex.compile(_SPACE.pattern + r"(?<![\xa0\u202f])(?![#>]|[-+*] |```|~~~)")
_VISIBLE = regex.compile(rf"[^\s\x1c-\x1f]|[^\S\n](?={_JOINS_BACK})")
# `\X` alone would count back over a whole row of flags at each one.
_GRAPHEME = regex.compile(r"\p{RI}{2}(?=\p{RI})|\X")


class Chunker:
    """Cuts one document into the fewest chunks that fit, each at the best break in reach."""

    def __init__(
        self, document: Document, dialect: Dialect, limit: int, policy: ChunkPolicy
    ) -> None:
        self._document = document
        self._text = document.text
        end = len(document.text.rstrip())
        last_block = self._block_at(end - 1)
        self._end = last_block.end if last_block else end
        self._dialect = dialect
        self._limit = limit
        self._max_lines = policy.max_lines
        self._breaks = [_LINE, _WORD, _SPACE]
        if policy.mode == "newline":
            self._breaks.insert(0, _PARAGRAPH)

    def chunks(self) -> list[Chunk]:
        chunks = []
        position = 0
        while visible := _VISIBLE.search(self._text, position, concurrent=False):
            start = self._start(position, visible.start())
            chunk, position = self._fill(start, visible.start())
            if chunk.text.strip():
                chunks.append(chunk)
        return chunks

    def _start(self, cut: int, visible: int) -> int:
        """Skip the gap after a cut, but not a line's indentation or the spaces in code."""
        line = self._text.rfind("\n", cut, visible) + 1
        block = self._block_at(visible)
        if block:
            start = block.start if cut <= block.start else cut + (self._text[cut] == "\n")
        else:
            start = line if line or not cut else visible
        return start if visible - start <= self._limit // 2 else visible

    def _fill(self, start: int, visible: int) -> tuple[Chunk, int]:
        """The chunk that begins at `start`, and where it ends.

        Markers, escapes and entities make the size known only once it is rendered, so a piece
        that is too large is shrunk in proportion, and harder at each try.
        """
        stop = self._line_stop(visible, min(start + self._limit, self._end))
        caution = 1.0
        while stop > visible:
            piece = self._piece(start, visible, stop)
            chunk = self._dialect.chunk(self._document, piece)
            load = self._dialect.load(chunk, self._limit)
            if load <= 1:
                return chunk, piece.end
            estimate = start + int((piece.end - start) / load * caution)
            stop = max([estimate, *self._first_ends(visible, piece.end)])
            caution *= 0.98
        return self._without_marks(visible)

    def _first_ends(self, start: int, before: int) -> list[int]:
        """Where a chunk's first line, link or block ends. No estimate may cut what would fit."""
        ends = [mark.end for mark in self._document.marks_at(start) if mark.kind in _KEPT_WHOLE]
        return [end for end in (*ends, self._text.find("\n", start, before)) if end < before]

    def _without_marks(self, start: int) -> tuple[Chunk, int]:
        """For a limit that leaves no room beside the markers."""
        stop = min(start + self._limit, self._end)
        while True:
            end = self._piece(start, start, max(stop, start + 1)).end
            chunk = self._dialect.unstyled(self._text[start:end])
            if end == start + 1 or self._dialect.load(chunk, self._limit) <= 1:
                return chunk, end
            stop = (start + end) // 2

    def _line_stop(self, start: int, stop: int) -> int:
        """Lower `stop` to the line limit, which gives way to a code block."""
        if not self._max_lines:
            return stop
        position, lines = start, 0
        while position < stop:
            block = self._block_at(position)
            end = block.end if block else self._text.find("\n", position, stop)
            end = stop if end < 0 else min(end, stop)
            lines += self._text.count("\n", position, end) + 1
            lines += block.written.opening.count("\n") * 2 if block else 0
            if lines > self._max_lines and position > start:
                return position - 1
            position = end + 1
        return stop

    def _piece(self, start: int, visible: int, stop: int) -> Piece:
        """Up to the best cut after `visible` that is not past `stop`."""
        cut = self._end if stop >= self._end else self._cut(visible, stop)
        block = self._block_at(cut - 1)
        if block and (cut < block.end or cut == self._end):
            # A line of code that has to be split keeps its spaces.
            return Piece(start, cut + (cut < stop and self._text[cut] in " \t"))
        return Piece(start, max(start + len(self._text[start:cut].rstrip()), visible + 1))

    def _cut(self, visible: int, stop: int) -> int:
        for pattern in self._breaks:
            before = stop + 1
            # The search sees a little past `stop`, for the patterns' lookahead.
            for found in pattern.finditer(self._text, visible + 1, stop + 4, concurrent=False):
                if found.start() < before:
                    kept = self._kept_whole(found.start(), visible, stop)
                    if kept is None:
                        return int(found.start())
                    before = kept.start
        kept = self._kept_whole(stop, visible, stop)
        return self._between_graphemes(visible, kept.start if kept else stop)

    def _kept_whole(self, cut: int, visible: int, stop: int) -> Mark | None:
        """The mark that forbids a cut here: one that fits in this chunk, or may fit the next."""
        for mark in self._document.marks_at(cut):
            if mark.kind in _KEPT_WHOLE and mark.start < cut:
                movable = mark.start > visible and mark.end - mark.start <= self._limit
                if movable or mark.end <= stop:
                    return mark
        return None

    def _between_graphemes(self, start: int, stop: int) -> int:
        if self._text[stop - 1 : stop + 1].isascii():
            return stop
        graphemes = _GRAPHEME.findall(self._text[start : stop + 1], concurrent=False)
        cut = stop + 1 - len(graphemes[-1])
        return cut if cut > start else stop  # a grapheme may be longer than a message

    def _block_at(self, position: int) -> Mark | None:
        marks = self._document.marks_at(position)
        return marks[-1] if marks and marks[-1].kind == "block" else None
