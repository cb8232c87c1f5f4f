"""Text with nested marks over it: what the parser yields, and what is cut and rendered."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from typing import Literal, NamedTuple

Style = Literal["bold", "italic", "strike", "spoiler"]
Kind = Style | Literal["code", "block", "quote", "link", "mention", "formula", "unit"]
"""A `block` is a code block. A `formula` has stars that are no markers. A `unit` shows nothing,
and is only kept in one piece."""

STYLES: dict[str, Kind] = {"strong": "bold", "em": "italic", "s": "strike", "spoiler": "spoiler"}
"""By the tag of the parser's token."""


class Markers(NamedTuple):
    opening: str = ""
    closing: str = ""


@dataclass(slots=True, eq=False)
class Mark:
    kind: Kind
    start: int
    end: int
    detail: str = ""
    """A link's target, a block's language, or a mention's source."""
    written: Markers = Markers()  # noqa: RUF009
    """The source around the marked text, where Markdown is sent as written."""
    resumed: Markers = Markers()  # noqa: RUF009
    """What stands in for `written` after a cut."""


Marks = tuple[Mark, ...]
"""Outermost first."""


class Piece(NamedTuple):
    start: int
    end: int

    def holds(self, mark: Mark) -> bool:
        return self.start <= mark.start and mark.end <= self.end


@dataclass(frozen=True, slots=True)
class Document:
    """A run is a stretch of the text under the same marks."""

    text: str
    run_starts: list[int]
    run_marks: list[Marks]

    def marks_at(self, position: int) -> Marks:
        return self.run_marks[bisect_right(self.run_starts, position) - 1]

    def runs(self, piece: Piece) -> list[tuple[str, Marks]]:
        first = bisect_right(self.run_starts, piece.start)
        last = bisect_left(self.run_starts, piece.end)
        edges = [piece.start, *self.run_starts[first:last], piece.end]
        return [
            (self.text[edges[index] : edges[index + 1]], marks)
            for index, marks in enumerate(self.run_marks[first - 1 : last])
        ]


class DocumentWriter:
    """Builds a document from left to right."""

    def __init__(self) -> None:
        self.length = 0
        self._parts: list[str] = []
        self._run_starts: list[int] = []
        self._run_marks: list[Marks] = []
        self._open: Marks = ()
        self._outer: list[Marks] = []

    def write(self, text: str) -> None:
        if not text:
            return
        if not self._run_marks or self._run_marks[-1] is not self._open:
            self._run_starts.append(self.length)
            self._run_marks.append(self._open)
        self._parts.append(text)
        self.length += len(text)

    def inside(self, kind: Kind) -> bool:
        return bool(self._open) and any(mark.kind == kind for mark in self._open)

    def open(self, kind: Kind, detail: str = "") -> Mark | None:
        """Start a mark. One inside another of its kind adds nothing, which bounds the depth."""
        self._outer.append(self._open)
        if self.inside(kind):
            return None
        mark = Mark(kind, self.length, self.length, detail)
        self._open += (mark,)
        return mark

    def close(self) -> Mark | None:
        inner, self._open = self._open, self._outer.pop()
        if inner is self._open:
            return None
        inner[-1].end = self.length
        return inner[-1]

    def marked(self, kind: Kind, text: str, detail: str = "") -> Mark | None:
        self.open(kind, detail)
        self.write(text)
        return self.close()

    def document(self) -> Document:
        return Document("".join(self._parts), self._run_starts, self._run_marks)
