"""Turns a reply's Markdown into messages that fit a platform, each valid in its markup."""

import re
import sys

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
    "would_import",
]

# Text with none of these comes out of the parser as it went in.
_INLINE_SYNTAX = re.compile(r"[*_~`\[<&\\|\r\t]")
_LINE_SYNTAX = re.compile(r"\n(?:[ #>+-]|\d+[.)]|(?<= \n))")


def chunk(text: str, traits: Traits, policy: ChunkPolicy, *, verbatim: bool = False) -> list[Chunk]:
    """The messages that carry `text`, in order. `verbatim` text is not read as Markdown."""
    if (short := _short_and_plain(text, traits, policy, verbatim)) is not None:
        return short

    # These bring in the parser and Unicode tables, which most replies never need.
    from openclaw_store.outbound.markup import as_written, cutting, readable

    limit, dialect = policy.limit_under(traits.text_limit), dialect_named(traits.markup)
    source = text.replace("\r\n", "\n").replace("\r", "\n")
    if verbatim:
        document = readable.literal(source)
    elif isinstance(dialect, MarkdownDialect):
        document = as_written.read(source, policy.tables, limit)
    else:
        document = readable.read(source, policy.tables)
    return cutting.Chunker(document, dialect, limit, policy).chunks()


def would_import(text: str, traits: Traits, policy: ChunkPolicy, *, verbatim: bool) -> bool:
    """Whether `chunk` would first have to load the parser."""
    is_loaded = f"{__name__}.cutting" in sys.modules
    return not is_loaded and _short_and_plain(text, traits, policy, verbatim) is None


def _short_and_plain(
    text: str, traits: Traits, policy: ChunkPolicy, verbatim: bool
) -> list[Chunk] | None:
    if not text or text.isspace():
        return []
    limit, dialect = policy.limit_under(traits.text_limit), dialect_named(traits.markup)
    if len(text) > limit or (policy.max_lines and text.count("\n") >= policy.max_lines):
        return None
    unchanged = text if verbatim else _without_parsing(text, dialect, policy)
    whole = None if unchanged is None else dialect.unstyled(unchanged)
    return [whole] if whole and dialect.load(whole, limit) <= 1 else None


def _without_parsing(text: str, dialect: Dialect, policy: ChunkPolicy) -> str | None:
    """What the reader is to see, if that is plain at a glance."""
    if isinstance(dialect, MarkdownDialect):
        has_table = policy.tables != "off" and "|" in text
        return None if has_table or dialect.might_misread(text) else text
    if _INLINE_SYNTAX.search(text) or _LINE_SYNTAX.search("\n" + text) or text[0].isspace():
        return None
    return None if EXTENSION.search(text) else text.rstrip()
