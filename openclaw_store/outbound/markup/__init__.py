"""Turns a reply's Markdown into messages that fit a platform, each valid in its markup."""

import re

from openclaw_store.channel import Traits
from openclaw_store.config.policy import ChunkPolicy
from openclaw_store.outbound.markup.dialects import (
    Dialect,
    EscapedDialect,
    HtmlDialect,
    MarkdownDialect,
    MarkerDialect,
    dialect_named,
    utf8_length,
    utf16_length,
)
from openclaw_store.outbound.markup.document import Document, Mark, Marks, Piece
from openclaw_store.outbound.markup.words import EXTENSION
from openclaw_store.values.reply import Chunk

__all__ = [
    "Chunk",
    "Document",
    "EscapedDialect",
    "HtmlDialect",
    "Mark",
    "MarkdownDialect",
    "MarkerDialect",
    "Marks",
    "Piece",
    "chunk",
    "utf8_length",
    "utf16_length",
]

# Text with none of these comes out of the parser as it went in.
_INLINE_SYNTAX = re.compile(r"[*_~`\[<&\\|\r\t]")
_LINE_SYNTAX = re.compile(r"\n(?:[ #>+-]|\d+[.)]|(?<= \n))")


def chunk(text: str, traits: Traits, policy: ChunkPolicy, *, verbatim: bool = False) -> list[Chunk]:
    """The messages that carry `text`, in order. `verbatim` text is not read as Markdown."""
    if not text or text.isspace():
        return []
    limit = policy.limit_under(traits.text_limit)
    dialect = dialect_named(traits.markup)
    if len(text) <= limit and (not policy.max_lines or text.count("\n") < policy.max_lines):
        unchanged = text if verbatim else _without_parsing(text, dialect, policy)
        if unchanged is not None:
            whole = dialect.unstyled(unchanged)
            if dialect.load(whole, limit) <= 1:
                return [whole]

    # These bring in the parser and Unicode tables, which most replies never need.
    from openclaw_store.outbound.markup import as_written, cutting, readable

    source = text.replace("\r\n", "\n").replace("\r", "\n")
    if verbatim:
        document = readable.literal(source)
    elif isinstance(dialect, MarkdownDialect):
        document = as_written.read(source, policy.tables, limit)
    else:
        document = readable.read(source, policy.tables)
    return cutting.Chunker(document, dialect, limit, policy).chunks()


def _without_parsing(text: str, dialect: Dialect, policy: ChunkPolicy) -> str | None:
    """What the reader is to see, if that is plain at a glance."""
    if isinstance(dialect, MarkdownDialect):
        has_table = policy.tables != "off" and "|" in text
        return None if has_table or dialect.might_misread(text) else text
    if _INLINE_SYNTAX.search(text) or _LINE_SYNTAX.search("\n" + text) or text[0].isspace():
        return None
    return None if EXTENSION.search(text) else text.rstrip()


def warm_up() -> None:
    """Load the parser now, so that no commit waits for that or fails for want of a file."""
    from openclaw_store.outbound.markup import as_written, cutting  # noqa: F401
