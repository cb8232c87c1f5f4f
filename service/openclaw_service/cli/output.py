"""Printing. Whatever came from a chat or a model stays text, in a terminal and in a spreadsheet."""

import csv
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import typer

from openclaw_service.terminal import harmless, json_text

if TYPE_CHECKING:
    from rich.table import Table

PROSE_WIDTH = 20
"""The narrowest that a column of sentences is wrapped to."""
LONGEST_NAME = 70
GAP = 2

_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f]*[-=+@－＝＋＠]")


def say(text: str) -> None:
    typer.echo(harmless(text))


def note(text: str) -> None:
    """For a person, and not for the program at the end of a pipe."""
    typer.echo(harmless(text), err=True)


def print_json(data: object) -> None:
    typer.echo(json_text(data, indent=2))


def print_csv(rows: Iterable[Sequence[object]]) -> None:
    """Text is always quoted, since some spreadsheets would start a new cell at a semicolon."""
    on_terminal = sys.stdout.isatty()

    def inert(text: str) -> str:
        text = f"'{text}" if _FORMULA.match(text) else text
        return harmless(text) if on_terminal else text

    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([inert(v) if isinstance(v, str) else v for v in row] for row in rows)
    sys.stdout.flush()


def print_page(
    page: Mapping[str, Any],
    shown: Sequence[Mapping[str, object]],
    *,
    as_json: bool,
    empty: str,
    more: str = "--before",
) -> None:
    """A reader's page as JSON, or else `shown`: each of its rows as people want it."""
    if as_json:
        print_json(page["items"])
    elif shown:
        print_table([*shown[0]], [[*row.values()] for row in shown])
    else:
        note(empty)
    if page.get("next") is not None:
        note(f"There are more: add {more} {shlex.quote(str(page['next']))}")


def print_table(names: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Sentences wrap to fit the terminal. Names stay whole, so that they can be copied."""
    from rich.cells import cell_len
    from rich.console import Console

    cells = [[_cell(value) for value in row] for row in (names, *rows)]
    columns = list(zip(*cells, strict=True))
    widths = [max(map(cell_len, column)) for column in columns]
    wraps = [
        width > LONGEST_NAME or (width > PROSE_WIDTH and any(map(_is_prose, column)))
        for column, width in zip(columns, widths, strict=True)
    ]
    least = sum(GAP + (PROSE_WIDTH if wrap else w) for w, wrap in zip(widths, wraps, strict=True))

    is_bounded = sys.stdout.isatty() or "COLUMNS" in os.environ
    room = shutil.get_terminal_size().columns if is_bounded else sum(widths) + GAP * len(widths)
    console = Console(width=room, height=1)  # Given no height, a dumb terminal is 80 wide.
    table = _grid(cells, wraps) if least - GAP <= room else _records(cells)
    with console.capture() as drawn:
        console.print(table)
    typer.echo("\n".join(line.rstrip() for line in drawn.get().rstrip().split("\n")))


def _cell(value: object) -> str:
    return "" if value is None else harmless(str(value)).expandtabs(4)


def _is_prose(cell: str) -> bool:
    return not cell[:1].isdigit() and (" " in cell or not cell.isascii())


def _grid(cells: list[list[str]], wraps: list[bool]) -> "Table":
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for name, wrap in zip(cells[0], wraps, strict=True):
        table.add_column(Text(name), overflow="fold", no_wrap=not wrap)
    for row in cells[1:]:
        table.add_row(*map(Text, row))
    return table


def _records(cells: list[list[str]]) -> "Table":
    """For rows too wide for the terminal: a line to each value."""
    from rich.table import Column, Table
    from rich.text import Text

    labels, values = Column(style="bold", overflow="fold"), Column(overflow="fold")
    table = Table(labels, values, box=None, pad_edge=False, show_header=False)
    for row in cells[1:]:
        for name, value in zip(cells[0], row, strict=True):
            table.add_row(Text(name), Text(value))
        table.add_row()
    return table
