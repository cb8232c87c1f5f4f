"""Fetching and reading a message's attachments: the first step of the run that takes it."""

import asyncio
import logging
import mimetypes
from collections.abc import Callable, Sequence
from contextlib import aclosing
from pathlib import Path

from openclaw_store.channel import DownloadRefused
from openclaw_store.clock import MINUTE, SECOND, Clock, backoff
from openclaw_store.config.policy import NO_OVERRIDES, RunPolicy
from openclaw_store.engine.engine import Engine
from openclaw_store.errors import InvalidRequest
from openclaw_store.inbound.file_notes import ReceivedFile, with_files
from openclaw_store.limits import MAX_ATTACHMENT_BYTES, MAX_DOCUMENT_CHARS
from openclaw_store.machine.events import Transcribed
from openclaw_store.media.contents import Contents
from openclaw_store.media.reader import FileReader
from openclaw_store.media.speech import Transcriber, audio_file
from openclaw_store.runtime.registry import ChannelRegistry
from openclaw_store.store.media import MediaFolder
from openclaw_store.values.inbound import Attachment, Media, well_formed
from openclaw_store.values.session import Message, agent_in
from openclaw_store.values.transcript import Download, Entry

log = logging.getLogger(__name__)

TRIES = 3
TIMEOUT = 2 * MINUTE
VOICE_CHECKS = 4
"""How many of the voice notes that start no run are transcribed at once."""

_UNTYPED = "application/octet-stream"


class Downloader:
    def __init__(
        self,
        registry: ChannelRegistry,
        files: MediaFolder,
        clock: Clock,
        explain: Callable[[Exception], str],
        transcriber: Transcriber | None,
        engine: Engine | None = None,
    ) -> None:
        self._engine = engine
        self.registry = registry
        self.files = files
        self._clock = clock
        self._explain = explain
        self._transcriber = transcriber
        self._reader = FileReader(clock)
        self._voice_checks = asyncio.Semaphore(VOICE_CHECKS)

    async def complete(self, entry: Entry, context: Sequence[Entry], policy: RunPolicy) -> Entry:
        """The entry with its files stored and read. What cannot be is named to the model."""
        room = min(MAX_DOCUMENT_CHARS, policy.models[0].context_tokens // 2)
        documents = sum(not (file.is_audio or file.is_picture) for *_, file in entry.downloads)
        share = room // max(documents, 1)
        received = []
        for download in entry.downloads:
            try:
                received.append(await self._receive(download, share, policy))
            except OSError as error:  # Raised, it would fail every later turn of the session too.
                log.warning("Cannot store an attachment: %s", error)
                received.append(ReceivedFile(download.attachment, problem="it could not be stored"))
        return with_files(entry, received, context)

    async def transcribe(self, message: Message) -> None:
        assert self._engine
        policy = self._engine.policies.run(agent_in(message.session_key), NO_OVERRIDES)
        text = await self.transcript(message, policy)
        self._engine.tell(message.session_key, Transcribed(message.id, text))

    async def transcript(self, message: Message, policy: RunPolicy) -> str:
        """What is said in a message's audio, or nothing if any of it fails. No file is kept."""
        inbound, said = message.inbound, []
        async with self._voice_checks, self.files.draft() as draft:
            for file in (file for file in inbound.attachments if file.is_audio):
                if await self._download(Download(inbound.channel, inbound.account, file), draft):
                    return ""
                said.append((await self._listen(draft, file.mime, policy)).text)
        return "\n".join(said) if all(said) else ""

    async def _receive(self, download: Download, max_chars: int, policy: RunPolicy) -> ReceivedFile:
        file = _typed(download.attachment)
        async with self.files.draft() as draft:
            if problem := await self._download(download, draft):
                return ReceivedFile(file, problem=problem)
            if file.transcribed:
                contents = Contents()
            elif file.is_audio:
                contents = await self._listen(draft, file.mime, policy)
            elif file.mime.startswith("video/"):
                contents = Contents(problem="video is neither watched nor heard here")
            else:
                contents = await self._reader.read(draft, max_chars)
            # Only what has proved to be a picture may go to a provider as one.
            mime = contents.picture_type or (_UNTYPED if file.is_picture else file.mime)
            media = await self.files.keep(draft, mime, file.name)
        media = media._replace(sender_id=file.sender_id)
        text = well_formed(contents.text)
        return ReceivedFile(file, media, self.files.path(media), text, contents.problem)

    async def _download(self, download: Download, draft: Path) -> str | None:
        """Fill the draft, or say why that cannot be done."""
        channel = self.registry.find(download.channel, download.account)
        if (download.attachment.size or 0) > MAX_ATTACHMENT_BYTES:
            return f"it is larger than the limit of {MAX_ATTACHMENT_BYTES:,} bytes"
        for failures in range(TRIES):
            if failures:
                await self._clock.sleep(backoff(failures, first=SECOND))
            try:
                pieces = channel.download_stream(download.attachment)
                async with self._clock.timeout(TIMEOUT), aclosing(pieces):
                    await self.files.fill(draft, pieces)
                return None
            except (DownloadRefused, InvalidRequest) as refusal:
                return self._explain(refusal) or "the platform refused it"
            except Exception as error:
                log.warning("Cannot download from %s: %s", download.channel, self._explain(error))
        return f"the download failed {TRIES} times"

    async def _listen(self, path: Path, mime: str, policy: RunPolicy) -> Contents:
        if not (self._transcriber and policy.transcription):
            return Contents(problem="transcription is not set up")
        size, problem = path.stat().st_size, "it is too large to transcribe"
        for model in (model for model in policy.transcription if size <= model.max_bytes):
            try:
                content = (await self.files.read(Media(path.name, mime))).content
                async with self._clock.timeout(model.timeout_ms):
                    text = await self._transcriber.transcribe(audio_file(content, mime), model)
                text = well_formed(text.strip()[:MAX_DOCUMENT_CHARS])
                return Contents(text=text, problem=None if text else "no speech was found in it")
            except Exception as error:
                problem = "the transcription failed"
                log.warning("Cannot transcribe with %s: %s", model.id, self._explain(error))
        return Contents(problem=problem)


def _typed(file: Attachment) -> Attachment:
    """A recording that is sent as a file may have only its name to say what it is."""
    if file.mime == _UNTYPED and file.name:
        guess = mimetypes.guess_type(f"file{Path(file.name).suffix}")[0] or ""
        if guess.startswith("audio/"):
            return file.model_copy(update={"mime": guess})
    return file
