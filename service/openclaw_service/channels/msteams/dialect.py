"""The part of Markdown that Teams shows on every device: no headings, tables or bullet lists."""

import html
import re
from typing import ClassVar

from openclaw_store.outbound.markup import Chunk, Document, Mark, MarkerDialect, Marks, Piece

_SYNTAX = re.compile(r"(?m)[\\*`~\[\]]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]")
_INDENT = re.compile(r"(?<=\n) +|^ {2,}")
_LINE_BREAK = re.compile(r"(?<!\n)\n(?!\n)")


class TeamsDialect(MarkerDialect):
    markers: ClassVar = {"bold": "**", "italic": "*", "strike": "~~"}

    def chunk(self, document: Document, piece: Piece) -> Chunk:
        text, formatted = super().chunk(document, piece)
        return Chunk(text, formatted and formatted.rstrip())

    def shown(self, marks: Marks) -> Marks:
        return tuple(mark for mark in super().shown(marks) if mark.kind != "formula")

    def escape(self, text: str, marks: Marks = ()) -> str:
        kind = marks[-1].kind if marks else None
        if kind in ("code", "block") or (kind == "unit" and text.startswith("http")):
            return text
        text = html.escape(_SYNTAX.sub(r"\\\g<0>", text), quote=False)
        return _LINE_BREAK.sub("  \n", _INDENT.sub(lambda gap: "&nbsp;" * len(gap[0]), text))

    def wrap(self, mark: Mark, body: str, piece: Piece) -> str:
        if mark.kind == "code":
            fence = "`" + max(["", *re.findall("`+", body)], key=len)
            return f"{fence} {body} {fence}" if "`" in body else f"`{body}`"
        if mark.kind == "link" and piece.holds(mark):
            target = mark.detail.replace("(", "%28").replace(")", "%29")
            return f"[{self.label(mark, body)}]({target})"
        # Without a blank line, the next one would join the quote.
        return super().wrap(mark, body, piece) + "\n" * (mark.kind == "quote")
