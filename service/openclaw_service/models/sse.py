"""Server-sent events whose data are JSON, read from bytes cut anywhere."""

import json
from codecs import BOM_UTF8
from typing import Any

from pydantic_core import from_json

from openclaw_store import well_formed

MAX_STREAM_BYTES = 100_000_000
_MAX_STRAY_BYTES = 8192
_OTHER_FIELDS = (b":", b"event:", b"id:", b"retry:")


class EventReader:
    def __init__(self) -> None:
        self.done = False
        """Whether OpenAI's closing `[DONE]` has come."""
        self.stray = b""
        """Lines that belong to no event: some servers write an error that way."""
        self._open_line: list[bytes] = []
        self._data: list[bytes] = []
        self._size = 0

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each event that `chunk` completes."""
        self._size += len(chunk)
        if self._size > MAX_STREAM_BYTES:
            raise ValueError(f"the stream is longer than the limit of {MAX_STREAM_BYTES:,} bytes")
        self._open_line.append(chunk)
        if b"\n" not in chunk:
            return []
        lines = b"".join(self._open_line).removeprefix(BOM_UTF8).split(b"\n")
        self._open_line = [lines.pop()]
        events = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:])
            elif line in (b"", b"\r"):
                data = b"\n".join(self._data).strip()
                self._data.clear()
                if data == b"[DONE]":
                    self.done = True
                elif data:
                    events.append(data)
            elif not line.startswith(_OTHER_FIELDS):
                self.stray = (self.stray + line)[:_MAX_STRAY_BYTES]
        return events


def parse(data: bytes) -> Any:
    try:
        return from_json(data)
    except ValueError:
        # A server that cuts a character in two should cost that character, not the answer.
        lenient = json.loads(data.decode(errors="replace"))
        return from_json(well_formed(json.dumps(lenient, ensure_ascii=False)))
