"""The process that reads one file: `worker PATH MAX_CHARACTERS` prints its `Contents` as JSON."""

import json
import os
import resource
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from openclaw_store.limits import MAX_READING_BYTES, MAX_READING_SECONDS
from openclaw_store.media import documents, pictures
from openclaw_store.media.contents import Contents, Unreadable


class _OutOfTime(BaseException):
    """Not an `Exception`, which a lenient parser would swallow."""


def read(path: Path, max_chars: int) -> Contents:
    """Whatever goes wrong, the text that was read until then is kept."""
    pieces, length, problem = [], 0, None
    try:
        if picture_type := pictures.convert(path):
            return Contents(picture_type)
        for piece in documents.text_of(path):
            pieces.append(piece[: max_chars - length])
            if (length := length + len(piece)) > max_chars:
                raise Unreadable(f"it is longer than the {max_chars:,} characters that fit")
    except Unreadable as error:
        problem = str(error)
    except _OutOfTime:
        problem = f"reading it takes more than {MAX_READING_SECONDS} seconds"
    except MemoryError:
        problem = "reading it takes too much memory"
    except Exception as error:
        problem = f"it is damaged or incomplete ({type(error).__name__})"
    text = "".join(pieces).strip("\n")
    return Contents(None, text, problem or (None if text else "it is empty"))


def _limit_this_process() -> None:
    def give_up(*_: object) -> NoReturn:
        raise _OutOfTime

    os.nice(5)
    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, MAX_READING_SECONDS)
    with suppress(ValueError):  # The host's own limit is lower, or it has none of this kind.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_READING_BYTES, MAX_READING_BYTES))


if __name__ == "__main__":
    _limit_this_process()
    print(json.dumps(read(Path(sys.argv[1]), int(sys.argv[2]))))
