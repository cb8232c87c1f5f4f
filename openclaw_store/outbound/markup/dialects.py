"""How a markup spells a mark, and what counts against a limit. Platforms build on these."""

import html
import re
from collections.abc import Sequence
from functools import cache
from typing import ClassVar

from openclaw_store.config.platforms import platform_package
from openclaw_store.errors import ConfigError
from openclaw_store.outbound.markup.document import Document, Mark, Marks, Piece
from openclaw_store.values.reply import Chunk

_SPELLED_OUT = ("quote", "spoiler")
_OPENING_STAR = re.compile(r"(?<![^\W_])\*.")
_TAGS = {"bold": "b", "italic": "i", "strike": "s", "code": "code", "quote": "blockquote"}
_LINE_CONTENT = re.compile(r"\S(?:.*\S)?")


def utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def utf8_length(text: str) -> int:
    return len(text.encode("utf-8", "surrogatepass"))


class Dialect:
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
        return tuple(mark for mark in marks if mark.kind in _SPELLED_OUT)

    def wrap(self, mark: Mark, body: str, piece: Piece) -> str:
        if mark.kind == "spoiler":
            return f"||{body}||"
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


class MarkdownDialect(Dialect):
    """Markdown: the source, with markers added at the cuts."""

    def might_misread(self, text: str) -> bool:
        """Whether the platform could show even a short text otherwise than we read it."""
        return False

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


class StyledDialect(Dialect):
    """A markup that is sent in place of the readable text."""

    def chunk(self, document: Document, piece: Piece) -> Chunk:
        runs = document.runs(piece)
        plain = not any(mark.kind in _SPELLED_OUT for _, marks in runs for mark in marks)
        text = document.text[piece.start : piece.end] if plain else _PLAIN.render(runs, piece)
        formatted = self.render(runs, piece)
        return self.unstyled(text) if formatted == self.escape(text) else Chunk(text, formatted)

    def label(self, link: Mark, body: str) -> str:
        """A link's text without the target, which the readable text spells out."""
        label = body.removesuffix(self.escape(f" ({link.detail})"))
        return label if label.strip() else body


class EscapedDialect(StyledDialect):
    """A markup that gives `&`, `<` and `>` a meaning."""

    def escape(self, text: str, marks: Marks = ()) -> str:
        return html.escape(text, quote=False)


class MarkerDialect(StyledDialect):
    """One marker on each side of a style, as in `*bold*`, and no way to escape it."""

    markers: ClassVar = {"bold": "*", "italic": "_", "strike": "~", "code": "`"}

    def shown(self, marks: Marks) -> Marks:
        return marks[-1:] if marks[-1].kind == "block" else marks

    def wrap(self, mark: Mark, body: str, piece: Piece) -> str:
        if mark.kind == "block":
            # There is no longer fence to hold one, so an inner fence gets a zero-width space.
            return "```\n" + re.sub("``(?=`)", "``\u200b", body) + "\n```"
        # Only code keeps a star from starting a style.
        kind = "code" if mark.kind == "formula" and _OPENING_STAR.search(body) else mark.kind
        marker = self.markers.get(kind)
        if marker is None or (kind == "code" and marker in body):
            return super().wrap(mark, body, piece)
        # A style ends with its line, and its markers must touch the words.
        return _LINE_CONTENT.sub(lambda line: marker + line[0] + marker, body)


class HtmlDialect(EscapedDialect):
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


_PLAIN = Dialect()


@cache
def dialect_named(markup: str) -> Dialect:
    """`plain`, `markdown`, or the markup of the platform with that name."""
    general = {"plain": _PLAIN, "markdown": MarkdownDialect()}
    dialect = general.get(markup) or getattr(platform_package(markup), "DIALECT", None)
    if dialect is None:
        raise ConfigError(
            f'There is no markup "{markup}"; use "plain", "markdown" or a platform\'s'
        )
    return dialect
