"""Code fences, recognised one line at a time while a text is still being written."""

import re
from typing import NamedTuple

MARGIN = r"[ \t>]*+(?:(?:[-*+]|\d{1,9}[.)])[ \t]++)?"
"""What may stand before a fence on its line: indentation, quoting and a list marker."""

FENCE_LINE = re.compile(rf"^({MARGIN})(`{{3,}}+|~{{3,}}+)(.*)", re.MULTILINE)


class Fence(NamedTuple):
    indent: str
    marker: str
    info: str

    @property
    def opening(self) -> str:
        return f"{self.indent}{self.marker}{self.info}\n"

    @property
    def closing(self) -> str:
        return f"\n{self.indent}{self.marker}"


def fence_after(line: re.Match[str], fence: Fence | None) -> Fence | None:
    """The fence that is open after a match of `FENCE_LINE`, given the one open before it."""
    margin, marker, info = line.groups()
    if fence:
        return None if marker.startswith(fence.marker) and not info.strip() else fence
    if marker[0] == "`" and "`" in info:
        return None
    return Fence(re.sub(r"[^>\t]", " ", margin), marker, info.rstrip())


def unclosed_fence(text: str) -> Fence | None:
    fence = None
    for line in FENCE_LINE.finditer(text):
        fence = fence_after(line, fence)
    return fence


def closed(text: str) -> str:
    """The text with any open fence closed, so that what is added to it is not code."""
    return text + fence.closing if (fence := unclosed_fence(text)) else text
