"""Server-sent events whose data are JSON, read from bytes cut anywhere."""

import json
from codecs import BOM_UTF8
from typing import Any

from pydantic_core import from_json

from openclaw_store import RunError, well_formed

MAX_EVENT_BYTES = 4_000_000
"""The most that is held of one event, or of an answer that is not streamed."""

_OTHER_FIELDS = (b":", b"event:", b"id:", b"retry:")
_KEEP_ALIVES = (b"", b"null", b"ping", b"keep-alive", b"keepalive", b"heartbeat", b"[PING]")


class EventReader:
    def __init__(self) -> None:
        self.done = False
        """Whether OpenAI's closing `[DONE]` has come."""
        self.ended = False
        """Whether that or the end of the body has."""
        self.stray = bytearray()
        """Lines that belong to no event: an error, or a whole answer in place of a stream."""
        self._open_line = bytearray()
        self._data = bytearray()

    def feed(self, chunk: bytes | None) -> list[bytes]:
        """The data of each event that `chunk` completes. None is the end."""
        if chunk is None:
            self.ended, chunk = True, b"\n\n"  # the last event may lack its blank line
        if len(self._open_line) + len(self._data) + len(self.stray) > MAX_EVENT_BYTES:
            raise RunError("other", f"sent an event past the limit of {MAX_EVENT_BYTES:,} bytes")
        self._open_line += chunk
        if b"\n" not in chunk:
            return []
        lines = bytes(self._open_line).removeprefix(BOM_UTF8).split(b"\n")
        self._open_line[:] = lines.pop()
        events: list[bytes] = []
        for line in lines:
            if not line or line == b"\r":
                if self._data:
                    events.append(bytes(self._data).strip())
                    self._data.clear()
            elif line[:5] == b"data:":
                data = line[5:].strip()
                if data == b"[DONE]":
                    self.done = self.ended = True
                elif data[-1:] == b"}" and not self._data and data[:1] == b"{":
                    events.append(data)  # some servers put no blank line after it
                elif self._data or data not in _KEEP_ALIVES:
                    self._data += data + b"\n"
            elif not line.startswith(_OTHER_FIELDS):
                self.stray += line
        return events


def parse(data: bytes) -> Any:
    try:
        return from_json(data, cache_strings="keys")
    except ValueError:
        # A server that cuts a character in two should cost that character, not the answer.
        lenient = json.loads(data.decode(errors="replace"))
        return from_json(well_formed(json.dumps(lenient, ensure_ascii=False)))
