"""Speech to text. The library has no network code, so a `Transcriber` does the work."""

from typing import Protocol

from openclaw_store.config import TranscriptionSpec
from openclaw_store.values.inbound import File

_SUFFIXES = {"mpeg": "mp3", "mp4": "m4a", "opus": "ogg", "wave": "wav", "vnd.wave": "wav"}


class Transcriber(Protocol):
    async def transcribe(self, audio: File, model: TranscriptionSpec) -> str:
        """The words in `audio`, whose name ends in its format's suffix. Raises on failure.

        Make one attempt: the gateway holds it to the model's limits, and tries the next model.
        """


def audio_file(content: bytes, mime: str) -> File:
    """Providers tell the format by the name's suffix, and a voice note has no name."""
    mime = mime.partition(";")[0].strip()
    subtype = mime.partition("/")[2].removeprefix("x-")
    return File(content, mime, f"audio.{_SUFFIXES.get(subtype, subtype)}")
