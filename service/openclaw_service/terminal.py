"""Text for a terminal: safe to print, and short enough to read."""

import json
import re
import sys
from datetime import datetime

EXCERPT_CHARACTERS = 100

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    """With nothing that a terminal would obey, or that would reorder the text around it."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def excerpt(text: str | None) -> str:
    line = " ".join((text or "").split())
    return line if len(line) <= EXCERPT_CHARACTERS else f"{line[:EXCERPT_CHARACTERS]}…"


def local_time(iso: str | None, precision: str = "seconds") -> str:
    if iso is None:
        return ""
    return datetime.fromisoformat(iso).astimezone().replace(tzinfo=None).isoformat(" ", precision)


def json_text(data: object, indent: int | None = None) -> str:
    """Valid as UTF-8 whatever the locale: under another encoding it is all ASCII."""
    text = json.dumps(data, ensure_ascii=sys.stdout.encoding.lower() != "utf-8", indent=indent)
    return _CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text)
