"""The service's log: on standard error, with no secret and no escape sequence in it."""

import json
import logging
import os
import select
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

from openclaw_service.terminal import harmless
from openclaw_store.config import Logging

_OURS = ("openclaw_store", "openclaw_service")

MAX_UNWRITTEN_BYTES = 1_000_000
FLUSH_SECONDS = 1


class BackgroundStream:
    """Writes to a file descriptor from a thread, so that a full pipe holds up nothing else.

    It keeps `MAX_UNWRITTEN_BYTES` for a reader that has stalled, and drops what comes after.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._unwritten = bytearray()
        self._changed = threading.Condition()
        threading.Thread(target=self._keep_writing, name="log", daemon=True).start()

    def write(self, text: str) -> bool:
        """False if the text was dropped."""
        with self._changed:
            if len(self._unwritten) > MAX_UNWRITTEN_BYTES:
                return False
            self._unwritten += text.encode(errors="backslashreplace")
            self._changed.notify_all()
            return True

    def flush(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._unwritten, FLUSH_SECONDS)

    def _keep_writing(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._unwritten)
                waiting = bytes(self._unwritten)
            written = len(waiting)
            with suppress(OSError):  # The reader has gone, or the disk is full.
                select.select([], [self._descriptor], [])  # It may have been left non-blocking.
                written = os.write(self._descriptor, waiting)
            with self._changed:
                del self._unwritten[:written]
                self._changed.notify_all()


class _Handler(logging.Handler):
    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._stream = BackgroundStream(descriptor)
        self._dropped = 0

    def emit(self, record: logging.LogRecord) -> None:
        records = [record]
        if self._dropped:
            gap = f"{self._dropped:,} lines were dropped here, as nothing was reading the log."
            records.insert(0, logging.LogRecord(__name__, logging.WARNING, "", 0, gap, (), None))
        try:
            lines = "".join(f"{self.format(each)}\n" for each in records)
        except Exception as error:
            lines = f"A line of {record.name} cannot be logged: {type(error).__name__}\n"
        self._dropped = 0 if self._stream.write(lines) else self._dropped + 1

    def flush(self) -> None:
        """Called only as the process ends."""
        self._stream.flush()


_handler_for = cache(_Handler)


class _Formatter(logging.Formatter):
    def __init__(self, redact: Callable[[str], str], *, as_json: bool) -> None:
        super().__init__()
        self._redact = redact
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        text, level = self._redact(super().format(record)), record.levelname.lower()
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        at = at.replace("+00:00", "Z")
        if self._as_json:
            return json.dumps({"at": at, "level": level, "logger": record.name, "message": text})
        # Indented, so that text from a chat or a provider cannot pass for a line of its own.
        text = harmless(text).replace("\n", "\n    ")
        return f"{at} {level:<7} {text}"


def configure_logging(settings: Logging, redact: Callable[[str], str]) -> None:
    """Libraries speak only from warnings up: below that, some log whole requests."""
    handler = _handler_for(sys.stderr.fileno())
    handler.setFormatter(_Formatter(redact, as_json=settings.format == "json"))
    level = logging.getLevelNamesMapping()[settings.level.upper()]
    logging.root.handlers = [handler]
    logging.root.setLevel(max(level, logging.WARNING))
    logging.captureWarnings(True)
    for name in _OURS:
        logging.getLogger(name).setLevel(level)
