"""How each platform spells a mark, and what it counts against its limits."""

import html
import json
import re
from collections.abc import Sequence

from openclaw_store.channel import Markup
from openclaw_store.outbound.markup.document import Document, Mark, Marks, Piece
from openclaw_store.values.reply import Chunk

TELEGRAM_ENTITIES = 100
TELEGRAM_BYTES = 32_768
MATRIX_BYTES = 30_000
"""An event may have 65,536, and an edit carries the content twice."""

_MARKERS = {"bold": "*", "italic": "_", "strike": "~", "code": "`"}
_TAGS = {"bold": "b", "italic": "i", "strike": "s", "code": "code", "quote": "blockquote"}
_LINE_CONTENT = re.compile(r"\S(?:.*\S)?")
_PUBLIC_URL = re.compile(r"https?://[\w-]+(?:\.[\w-]+)+(?::\d+)?(?:[/?#]\S*)?", re.IGNORECASE)


def utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def _utf8_length(text: str) -> int:
    return len(text.encode("utf-8", "surrogatepass"))


class Plain:
    """No markup. The other dialects are told by how they differ from it."""

    def chunk(self, document: Document, piece: Piece) -> Chunk:
        return Chunk(self.render(document.runs(piece), piece))

    def unstyled(self, text: str) -> Chunk:
        return Chunk(text)

    def load(self, chunk: Chunk, limit: int) -> float:
        """The share of a message that the chunk takes up: it fits if this is at most 1."""
        return max(utf16_length(chunk.text), utf16_length(chunk.formatted or "")) / limit

    def escape(self, text: str, marks: Marks = ()) -> str:
        return text

    def shown(self, marks: Marks) -> Marks:
        """Those of the marks that the platform can show together."""
        return marks[:1] if marks[0].kind == "quote" else ()

    def wrap(self, mark: Mark, body: str, piece: Piece) -> str:
        return "> " + body.replace("\n", "\n> ") if mark.kind == "quote" else body

    def render(self, runs: Sequence[tuple[str, Marks]], piece: Piece) -> str:
        opened: Marks = ()
        bodies: list[list[str]] = [[]]
        for text, marks in (*runs, ("", ())):
            shown = marks and self.shown(marks)
            if not (shown or opened):
                bodies[0].append(self.escape(text))
                continue
            while opened and opened != shown[: len(opened)]:
                body = "".join(bodies.pop())
                bodies[-1].append(self.wrap(opened[-1], body, piece))
                opened = opened[:-1]
            while len(bodies) <= len(shown):
                bodies.append([])
            opened = shown
            bodies[-1].append(self.escape(text, shown))
        return "".join(bodies[0])


class AsWritten(Plain):
    """Markdown: the source, with markers added at the cuts."""

    def shown(self, marks: Marks) -> Marks:
        return marks

    def wrap(self, mark: Mark, body: str, piece: Piece) -> str:
        if piece.holds(mark):
            return mark.written.opening + body + mark.written.closing
        opening, closing = mark.resumed if mark.start < piece.start else mark.written
        if mark.kind == "quote":
            return body if body.lstrip().startswith(">") else opening + body
        if mark.kind == "block":
            # A quoted block that is cut in mid-line has lost that line's quote marker.
            quote = mark.detail if not body.lstrip(" ").startswith(">") else ""
            return opening + quote + body + closing
        content = body.lstrip("> \t\n") if mark.start < piece.start else body
        if not content:
            return body
        return body.removesuffix(content) + opening + content + closing


class Styled(Plain):
    """A markup that is sent in place of the readable text."""

    def chunk(self, document: Document, piece: Piece) -> Chunk:
        runs = document.runs(piece)
        text = DIALECTS["plain"].render(runs, piece)
        formatted = self.render(runs, piece)
        return self.unstyled(text) if formatted == self.escape(text) else Chunk(text, formatted)

    def label(self, link: Mark, body: str) -> str:
        """A link's text without the target, which the readable text spells out."""
        label = body.removesuffix(self.escape(f" ({link.detail})"))
        return label if label.strip() else body


class Escaped(Styled):
    """A markup that gives `&`, `<` and `>` a meaning."""

    def escape(self, text: str, marks: Marks = ()) -> str:
        return html.escape(text, quote=False)


class WhatsApp(Styled):
    def shown(self, marks: Marks) -> Marks:
        return marks[-1:] if marks[-1].kind == "block" else marks

    def wrap(self, mark: Mark, body: str, piece: Piece) -> str:
        if mark.kind == "block":
            # There is no longer fence to hold one, so an inner fence gets a zero-width space.
            return "```\n" + re.sub("``(?=`)", "``\u200b", body) + "\n```"
        marker = _MARKERS.get(mark.kind)
        if marker is None or (mark.kind == "code" and marker in body):
            return super().wrap(mark, body, piece)
        # A style ends with its line, and its markers must touch the words.
        return _LINE_CONTENT.sub(lambda line: marker + line[0] + marker, body)


class Slack(WhatsApp, Escaped):
    """WhatsApp's markers, with links, mentions and three escaped characters."""

    def unstyled(self, text: str) -> Chunk:
        escaped = self.escape(text)
        return Chunk(text, None if escaped == text else escaped)

    def shown(self, marks: Marks) -> Marks:
        for index, mark in enumerate(marks):
            if mark.kind == "link":
                return marks[: index + 1]
        return super().shown(marks)

    def wrap(self, mark: Mark, body: str, piece: Piece) -> str:
        if mark.kind == "mention" and piece.holds(mark):
            return mark.detail
        if mark.kind == "link" and piece.holds(mark):
            target = self.escape(mark.detail).replace("|", "%7C")
            label = self.label(mark, body).replace("\n", " ")
            return f"<{target}>" if label == target else f"<{target}|{label}>"
        return super().wrap(mark, body, piece)


class Html(Escaped):
    def shown(self, marks: Marks) -> Marks:
        return marks

    def wrap(self, mark: Mark, body: str, piece: Piece) -> str:
        if tag := _TAGS.get(mark.kind):
            return f"<{tag}>{body}</{tag}>"
        if mark.kind == "block":
            language = f' class="language-{mark.detail}"' if mark.detail else ""
            return f"<pre><code{language}>{body}</code></pre>"
        if mark.kind == "link" and piece.holds(mark):
            target = self.escape(mark.detail).replace('"', "&quot;")
            return f'<a href="{target}">{self.label(mark, body)}</a>'
        return body


class Telegram(Html):
    def load(self, chunk: Chunk, limit: int) -> float:
        length = utf16_length(chunk.text) / limit  # at least what is left after parsing
        if chunk.formatted is None:
            return length
        entities = chunk.formatted.count("</") - chunk.formatted.count("</code></pre>")
        size = _utf8_length(chunk.formatted)
        return max(length, entities / TELEGRAM_ENTITIES, size / TELEGRAM_BYTES)

    def shown(self, marks: Marks) -> Marks:
        """Code can be in no style and no link."""
        if len(marks) == 1 or marks[-1].kind != "code":
            return marks
        if any(mark.kind == "link" for mark in marks):
            return marks[:-1]
        return tuple(mark for mark in marks if mark.kind in ("quote", "code"))

    def wrap(self, mark: Mark, body: str, piece: Piece) -> str:
        if mark.kind == "link" and not _PUBLIC_URL.fullmatch(mark.detail):
            return body  # Telegram would drop the target without a word
        if mark.kind == "block" and not mark.detail:
            return f"<pre>{body}</pre>"
        return super().wrap(mark, body, piece)


class Matrix(Html):
    def chunk(self, document: Document, piece: Piece) -> Chunk:
        text, formatted = super().chunk(document, piece)
        # These elements end their line themselves.
        return Chunk(text, formatted and re.sub("(</pre>|</blockquote>)<br>", r"\1", formatted))

    def load(self, chunk: Chunk, limit: int) -> float:
        size = _utf8_length(json.dumps(chunk, ensure_ascii=False))
        return max(utf16_length(chunk.text) / limit, size / MATRIX_BYTES)

    def escape(self, text: str, marks: Marks = ()) -> str:
        escaped = super().escape(text)
        if marks and marks[-1].kind == "block":
            return escaped
        return re.sub(r"(?<=[\n ]) |^ (?= )", "&nbsp;", escaped).replace("\n", "<br>")


DIALECTS: dict[Markup, Plain] = {
    "plain": Plain(),
    "markdown": AsWritten(),
    "whatsapp": WhatsApp(),
    "slack": Slack(),
    "telegram": Telegram(),
    "matrix": Matrix(),
}
