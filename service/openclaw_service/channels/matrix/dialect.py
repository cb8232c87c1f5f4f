"""The HTML that Matrix clients show."""

import json
import re

from openclaw_store.outbound.markup import (
    Chunk,
    Document,
    HtmlDialect,
    Mark,
    Marks,
    Piece,
    utf8_length,
    utf16_length,
)

_MAX_BYTES = 30_000
"""An event may have 65,536, and an edit carries the content twice."""


class MatrixDialect(HtmlDialect):
    def chunk(self, document: Document, piece: Piece) -> Chunk:
        text, formatted = super().chunk(document, piece)
        # These elements end their line themselves.
        return Chunk(text, formatted and re.sub("(</pre>|</blockquote>)<br>", r"\1", formatted))

    def wrap(self, mark: Mark, body: str, piece: Piece) -> str:
        if mark.kind == "spoiler":
            return f"<span data-mx-spoiler>{body}</span>"
        return super().wrap(mark, body, piece)

    def load(self, chunk: Chunk, limit: int) -> float:
        size = utf8_length(json.dumps(chunk, ensure_ascii=False))
        return max(utf16_length(chunk.text) / limit, size / _MAX_BYTES)

    def escape(self, text: str, marks: Marks = ()) -> str:
        escaped = super().escape(text)
        if marks and marks[-1].kind == "block":
            return escaped
        return re.sub(r"(?<=[\n ]) |^ (?= )", "&nbsp;", escaped).replace("\n", "<br>")
