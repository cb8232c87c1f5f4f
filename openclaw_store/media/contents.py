"""What a file turned out to hold."""

from typing import NamedTuple


class Contents(NamedTuple):
    picture_type: str | None = None
    """The MIME type, if the file is now a picture that any provider takes."""
    text: str = ""
    problem: str | None = None
    """Why there is no text, or why it ends early."""


class Unreadable(Exception):
    """Reading can go no further. The text says why, in words that a model can pass on."""
