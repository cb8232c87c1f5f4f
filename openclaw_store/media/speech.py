"""Speech to text. The library has no network code, so a `Transcriber` does the work."""

from typing import Protocol

from openclaw_store.config import TranscriptionSpec
from openclaw_store.values.inbound import Attachment, File
from openclaw_store.values.transcript import Usage

_SUFFIXES = {"mpeg": "mp3", "mp4": "m4a", "opus": "ogg", "wave": "wav", "vnd.wave": "wav"}
_SUBTYPES = {"mp3": "mpeg", "m4a": "mp4", "wav": "wav", "flac": "flac"}
_SUBTYPES |= dict.fromkeys(("ogg", "oga", "opus"), "ogg")
_BYTES_A_TOKEN = 1000


class Transcriber(Protocol):
    async def transcribe(self, audio: File, model: TranscriptionSpec) -> str:
        """The words in `audio`, whose name ends in its format's suffix. Raises on failure.

        Make one attempt: the gateway holds it to the model's limits, and tries the next model.
        """


def audio_file(content: bytes, mime: str) -> File:
    """Providers tell the format by the name's suffix, and a voice note has no name."""
    mime = mime.partition(";")[0].strip()
    kind, _, subtype = mime.replace("/x-", "/").partition("/")
    suffix = _SUFFIXES.get(subtype, subtype) if kind == "audio" else subtype
    return File(content, mime, f"audio.{suffix}")


def typed_by_name(file: Attachment) -> Attachment:
    """A recording that is sent as a file may have only its name to say what it is."""
    subtype = _SUBTYPES.get((file.name or "").rpartition(".")[2].lower())
    if subtype is None or file.is_audio:
        return file
    return file.model_copy(update={"mime": f"audio/{subtype}"})


def estimated_usage(size: int, text: str) -> Usage:
    """Speech is about a token of audio for each character. By its size, silence is not free."""
    return Usage(input=max(len(text), size // _BYTES_A_TOKEN), output=len(text) // 4)
