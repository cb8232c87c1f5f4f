"""Times, file names and emoji, in the forms that several platforms use."""

import mimetypes
import re
import unicodedata
from datetime import UTC, datetime, timedelta

from openclaw_store import File
from openclaw_store.clock import Millis

_EPOCH = datetime.fromtimestamp(0, UTC)
_UNSAFE_IN_A_NAME = re.compile(r'[\x00-\x1f/\\"]|^\.')
_MAX_NAME_CHARS = 60  # a file system allows 255 bytes


def millis(moment: datetime) -> Millis:
    return (moment - _EPOCH) // timedelta(milliseconds=1)


def file_name(file: File) -> str:
    """A name that is safe in a path and a header. Platforms go by its suffix."""
    name = file.name or f"file{mimetypes.guess_extension(file.mime) or ''}"
    return _UNSAFE_IN_A_NAME.sub("_", name[-_MAX_NAME_CHARS:])


def emoji_name(emoji: str) -> str:
    """Unicode's name for it, such as `thinking face`."""
    return unicodedata.name(emoji[0], "").lower()
