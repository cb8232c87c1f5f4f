"""Finds the words of ordinary text that a platform would misread: file names and formulas."""

import re
from collections.abc import Iterator

from openclaw_store.outbound.markup.document import Kind

EXTENSION = re.compile(
    r"\.(?:md|py|sh|rs|pl|pm|cc|tf|mk|ml|ps|zip|mov|java)(?![a-zA-Z0-9_@/-]|\.[a-zA-Z0-9])"
)
"""A file's extension that is also a top-level domain, so that clients make a link of the name."""

_FILE_NAME = re.compile(
    r"""(?x)(?:
      (?a:(?<![\w@./\\:~-]) (?!www\.) (?:[~.]{0,2}/)? (?:\.?[\w-]++/)*+ (?:\.?[\w-]++)+?)  # a path
    | (?<![^\W\0-\x7f]) [^\W\0-\x7f]++                                    # a name in another script
    )"""
    + EXTENSION.pattern
)
_ASCII_WORD = re.compile(r"[!-~Α-ω²³√]+")


def split(text: str) -> Iterator[tuple[str, Kind | None]]:
    """The text in parts. A file name is `code`, and a word with a star among others a `formula`."""
    position = 0
    for start, end, kind in sorted(_find(text)):
        if start >= position:
            yield text[position:start], None
            yield text[start:end], kind
            position = end
    yield text[position:], None


def _find(text: str) -> Iterator[tuple[int, int, Kind]]:
    if EXTENSION.search(text):
        yield from ((*name.span(), "code") for name in _FILE_NAME.finditer(text))
    if text.count("*") > 1:
        for found in _ASCII_WORD.finditer(text):
            word = found[0].rstrip(".,;:")
            if "*" in word and word.strip("*"):
                yield found.start(), found.start() + len(word), "formula"
