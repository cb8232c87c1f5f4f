"""Speech to text. The library has no network code, so a `Transcriber` does the work."""

from typing import Protocol

from openclaw_store.config import TranscriptionSpec
from openclaw_store.values.inbound import File


class Transcriber(Protocol):
    async def transcribe(self, audio: File, model: TranscriptionSpec) -> str:
        """The words in `audio`, whose name ends in its format's suffix. Raises on failure.

        Make one attempt: the gateway holds it to the model's limits, and tries the next model.
        """
