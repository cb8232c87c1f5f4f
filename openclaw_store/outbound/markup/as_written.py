"""Reads Markdown that is sent as Markdown: the source stays, and marks say what a cut must mend."""

import re
from itertools import accumulate

from markdown_it.token import Token

from openclaw_store.config.policy import TableMode
from openclaw_store.outbound.markup import tables, words
from openclaw_store.outbound.markup.dialects import utf16_length
from openclaw_store.outbound.markup.document import STYLES, Document, DocumentWriter, Kind, Markers
from openclaw_store.outbound.markup.parser import LANGUAGE, parse_blocks, parse_inline
from openclaw_store.outbound.markup.readable import unstyled

_LIST_MARKER = re.compile(r"[^>\s]")
_BACKTICKS = re.compile("`+")


def read(source: str, table_mode: TableMode, limit: int) -> Document:
    return _SourceLayout(source, table_mode, limit).read()


class _SourceLayout:
    def __init__(self, source: str, table_mode: TableMode, limit: int) -> None:
        self._source = source
        self._lines = source.split("\n")
        self._table_mode = table_mode
        self._limit = limit
        self._writer = DocumentWriter()

    def read(self) -> Document:
        starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        position = 0
        for token in parse_blocks(self._source):
            if token.map is None or token.type not in ("inline", "fence", "table"):
                continue
            first, end = token.map
            self._writer.write(self._source[position : starts[first]])
            position = starts[end] - 1
            lines = self._lines[first:end]
            if token.type == "fence":
                self._fence(token, lines)
            elif token.type == "table":
                self._table(token, lines)
            else:
                self._prose(_lead(token, lines[0]), "\n".join(lines))
        self._writer.write(self._source[position:])
        return self._writer.document()

    def _open(self, kind: Kind, written: Markers, resumed: Markers, detail: str = "") -> None:
        if mark := self._writer.open(kind, detail):
            mark.written, mark.resumed = written, resumed
        else:
            self._writer.write(written.opening)

    def _prose(self, lead: str, source: str) -> None:
        """`lead` is the start of the source that holds its quote and list markers."""
        self._open("quote", Markers(), Markers(_quotes(lead)))
        self._writer.write(lead)
        self._inline(source[len(lead) :])
        self._writer.close()

    def _inline(self, source: str) -> None:
        position = links = 0
        for token in parse_inline(source):
            links += {"link_open": 1, "link_close": -1}.get(token.type, 0)
            if links:
                continue
            if token.map:
                self._unit(token, source[position : token.map[1]])
                position = token.map[1]
                continue
            position += len(token.markup if token.nesting else token.content)
            if token.nesting > 0:
                markers = Markers(token.markup, token.markup)
                self._open(STYLES[token.tag], markers, markers)
            elif not token.nesting:
                for text, kind in words.split(token.content):
                    self._writer.marked(kind, text) if kind == "formula" else self._writer.write(
                        text
                    )
            elif not self._writer.close():
                self._writer.write(token.markup)

    def _unit(self, token: Token, source: str) -> None:
        if token.type == "labelled":
            source = "[{label}]({target})".format_map(token.meta)
        if token.type != "code_inline":
            self._writer.marked("unit", source)
            return
        markers = Markers(token.markup, token.markup)
        self._open("code", markers, markers)
        self._writer.write(source[len(token.markup) : -len(token.markup)])
        self._writer.close()

    def _fence(self, token: Token, lines: list[str]) -> None:
        opening, *rest = lines
        count = len(token.content.removesuffix("\n").split("\n")) if token.content else 0
        code = "\n".join(rest[:count])
        if not token.content.strip():
            self._writer.marked("unit", "\n".join(lines))
            return
        lead = opening[: opening.index(token.markup)]
        margin = _LIST_MARKER.sub(" ", lead)
        closing = rest[count] if len(rest) > count else margin + token.markup
        language = token.info.strip().partition(" ")[0]
        reopening = token.markup + (language if LANGUAGE.fullmatch(language) else "")
        too_long = utf16_length(f"{opening}\n{code}\n{closing}") > self._limit
        if too_long and opening.strip() != reopening and len(token.info) > self._limit // 2:
            # The opening line would leave no room for code, so it goes ahead.
            alone = f"{opening}\n{closing}"
            fits = utf16_length(alone) <= self._limit
            self._writer.marked("unit", alone if fits else lead + token.info)
            self._writer.write("\n")
            opening = margin + reopening
        written = Markers(opening + "\n", "\n" + closing)
        # With no list item above it, a fence that is indented four spaces is no fence.
        margin = margin if len(margin) < 4 else _quotes(lead)
        resumed = Markers(margin + reopening + "\n", "\n" + margin + token.markup)
        self._open("block", written, resumed, _quotes(lead))
        self._writer.write(code)
        self._writer.close()

    def _table(self, token: Token, lines: list[str]) -> None:
        lead = _lead(token, lines[0])
        newline = "\n" + _LIST_MARKER.sub(" ", lead)
        if self._table_mode == "code":
            table = tables.aligned(token.meta["rows"], unstyled)
            fence = "`" + max(["``", *_BACKTICKS.findall(table)], key=len)
            markers = Markers(lead + fence + "\n", newline + fence)
            resumed = Markers(_quotes(lead) + fence + "\n", "\n" + _quotes(lead) + fence)
            self._open("block", markers, resumed, _quotes(lead))
            self._writer.write(newline[1:] + table.replace("\n", newline))
            self._writer.close()
        elif self._table_mode == "bullets" and (rows := tables.bullets(token.meta["rows"])):
            for number, row in enumerate(rows):
                self._writer.write(newline * 2 if number else lead)
                self._writer.open("unit")
                self._inline(newline.join(row))
                self._writer.close()
        else:
            self._writer.write("\n".join(lines))


def _lead(token: Token, line: str) -> str:
    """What comes before a block's content on its first line."""
    content = token.content.partition("\n")[0].strip()
    return line[: max(line.rfind(content), 0)]


def _quotes(lead: str) -> str:
    return "> " * lead.count(">")
