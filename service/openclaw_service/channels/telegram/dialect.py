"""The HTML that Telegram takes."""

import re

from openclaw_store.outbound.markup import (
    Chunk,
    HtmlDialect,
    Mark,
    Marks,
    Piece,
    utf8_length,
    utf16_length,
)

_MAX_ENTITIES = 100
_MAX_BYTES = 32_768
_PUBLIC_URL = re.compile(r"https?://[\w-]+(?:\.[\w-]+)+(?::\d+)?(?:[/?#]\S*)?", re.IGNORECASE)


class TelegramDialect(HtmlDialect):
    def load(self, chunk: Chunk, limit: int) -> float:
        length = utf16_length(chunk.text) / limit  # at least what is left after parsing
        if chunk.formatted is None:
            return length
        entities = chunk.formatted.count("</") - chunk.formatted.count("</code></pre>")
        size = utf8_length(chunk.formatted)
        return max(length, entities / _MAX_ENTITIES, size / _MAX_BYTES)

    def shown(self, marks: Marks) -> Marks:
        """Code can be in no style, link or spoiler. The last two matter more than the code."""
        if len(marks) == 1 or marks[-1].kind != "code":
            return marks
        if any(mark.kind in ("link", "spoiler") for mark in marks):
            return marks[:-1]
        return tuple(mark for mark in marks if mark.kind in ("quote", "code"))

    def wrap(self, mark: Mark, body: str, piece: Piece) -> str:
        if mark.kind == "link" and not _PUBLIC_URL.fullmatch(mark.detail):
            return body  # Telegram would drop the target without a word
        if mark.kind == "spoiler":
            return f"<tg-spoiler>{body}</tg-spoiler>"
        if mark.kind == "block" and not mark.detail:
            return f"<pre>{body}</pre>"
        return super().wrap(mark, body, piece)
