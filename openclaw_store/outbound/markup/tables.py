"""Layouts for tables, which no chat platform shows."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from unicodedata import combining, east_asian_width

MAX_PADDING = 60
"""A longer cell sticks out of its column, and a longer label is not repeated."""

Rows = Sequence[Sequence[str]]
"""The header, the delimiter row, then the body."""


def aligned(rows: Rows, readable: Callable[[str], str]) -> str:
    """Columns that line up in a fixed-width font."""
    header, delimiters, *body = rows
    cells = [[readable(cell) for cell in row] for row in (header, *body)]
    widths = [1] * max(map(len, cells))
    for row in cells:
        for column, cell in enumerate(row):
            widths[column] = max(widths[column], min(_width(cell), MAX_PADDING))
    alignments = [*delimiters, *[""] * len(widths)]
    cells.insert(1, ["-" * width for width in widths[: len(header)]])
    return "\n".join("| " + " | ".join(map(_pad, row, widths, alignments)) + " |" for row in cells)


def bullets(rows: Rows) -> list[list[str]]:
    """For each row, its `label: value` points, in Markdown."""
    header, _, *body = rows
    points = [_points(header, row) for row in body]
    # A label that no point shows would be lost.
    used = {column for row in body for column, cell in enumerate(row) if cell}
    unused = [
        label for column, label in enumerate(header) if column not in used or not _repeats(label)
    ]
    return [row for row in (_points([], unused), *points) if row]


def _points(labels: Sequence[str], row: Sequence[str]) -> list[str]:
    return [
        f"• {label}: {cell}" if _repeats(label) else f"• {cell}"
        for label, cell in zip_longest(labels[: len(row)], row, fillvalue="")
        if cell
    ]


def _repeats(label: str) -> bool:
    return 0 < len(label) <= MAX_PADDING


def _pad(cell: str, width: int, alignment: str) -> str:
    gap = max(width - _width(cell), 0)
    left = 0
    if alignment.endswith(":"):
        left = gap // 2 if alignment.startswith(":") else gap
    return " " * left + cell + " " * (gap - left)


def _width(cell: str) -> int:
    if cell.isascii():
        return len(cell)
    return sum(2 if east_asian_width(char) in "WF" else not combining(char) for char in cell)
