"""Fetching and reading a message's attachments: the first step of the run that takes it."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import aclosing
from pathlib import Path

from openclaw_store.agent.spending import priced
from openclaw_store.channel import DownloadRefused
from openclaw_store.clock import MINUTE, SECOND, Clock, backoff
from openclaw_store.config.policy import NO_OVERRIDES, RunPolicy
from openclaw_store.engine.engine import Engine
from openclaw_store.errors import InvalidRequest
from openclaw_store.inbound.file_notes import ReceivedFile, sharing, with_files
from openclaw_store.limits import MAX_ATTACHMENT_BYTES, MAX_DOCUMENT_CHARS
from openclaw_store.machine.budgets import share_reached
from openclaw_store.machine.events import Transcribed
from openclaw_store.media.contents import Contents
from openclaw_store.media.reader import FileReader
from openclaw_store.media.speech import Transcriber, audio_file, estimated_usage, typed_by_name
from openclaw_store.runtime.registry import ChannelRegistry
from openclaw_store.store.media import MediaFolder
from openclaw_store.values.inbound import UNTYPED, Media, well_formed
from openclaw_store.values.session import Message, agent_in
from openclaw_store.values.transcript import Download, Entry, Usage

log = logging.getLogger(__name__)

TRIES = 3
TIMEOUT = 2 * MINUTE
AT_ONCE = 4
"""How many files are fetched together: of one entry, and of the voice notes that start no run."""


class Downloader:
    def __init__(
        self,
        registry: ChannelRegistry,
        files: MediaFolder,
        clock: Clock,
        explain: Callable[[Exception], str],
        transcriber: Transcriber | None,
        engine: Engine,
    ) -> None:
        self.registry = registry
        self.files = files
        self._clock = clock
        self._explain = explain
        self._transcriber = transcriber
        self._engine = engine
        self._reader = FileReader(clock)
        self._voice_checks = asyncio.Semaphore(AT_ONCE)

    async def complete(self, entry: Entry, context: Sequence[Entry], policy: RunPolicy) -> Entry:
        """The entry with its files stored and read. What cannot be is named to the model."""
        room = min(MAX_DOCUMENT_CHARS, policy.models[0].context_tokens // 2)
        session, slots = self._engine.session(entry.session_key), asyncio.Semaphore(AT_ONCE)
        taken = session.having("running") if session else []
        holders = {file.ref: m.id for m in taken for file in m.inbound.attachments}

        async def receive(download: Download) -> ReceivedFile:
            try:
                async with slots:
                    file, heard = await self._receive(download, room, policy)
            except OSError as error:  # Raised, it would fail every later turn of the session too.
                log.warning("Cannot store an attachment: %s", error)
                return ReceivedFile(download.attachment, problem="it could not be stored")
            if heard:
                heard.message_id = holders.get(download.attachment.ref, 0)
                await self._engine.tell(entry.session_key, heard)
            return file

        received = await asyncio.gather(*map(receive, entry.downloads))
        return with_files(entry, sharing(received, room), context)

    async def transcribe(self, message: Message) -> None:
        """Tell its session what a message's audio says; nothing if any fails. No file is kept."""
        policy = self._engine.policies.run(agent_in(message.session_key), NO_OVERRIDES)
        inbound, said, model, usage = message.inbound, [], "", None
        async with self._voice_checks, self.files.draft() as draft:
            for file in (file for file in inbound.attachments if file.is_audio):
                failed = await self._download(Download(*inbound.route[:2], file), draft)
                heard = failed or await self._listen(draft, file.mime, policy)
                said.append("" if isinstance(heard, str) else heard.text)
                if not isinstance(heard, str) and heard.usage:
                    model, usage = heard.model, heard.usage.plus(usage or Usage())
        text = "\n".join(said) if all(said) else ""
        self._engine.tell(message.session_key, Transcribed(message.id, text, model, usage))

    async def _receive(
        self, download: Download, max_chars: int, policy: RunPolicy
    ) -> tuple[ReceivedFile, Transcribed | None]:
        file, heard = typed_by_name(download.attachment), None
        async with self.files.draft() as draft:
            if problem := await self._download(download, draft):
                return ReceivedFile(file, problem=problem), None
            if file.transcribed:
                contents = Contents()
            elif not file.is_audio:
                contents = await self._reader.read(draft, file.mime, max_chars)
            elif isinstance(result := await self._listen(draft, file.mime, policy), str):
                contents = Contents(problem=result)
            else:
                heard = result
                contents = Contents(
                    None, heard.text, None if heard.text else "no speech was found in it"
                )
            # Only what has proved to be a picture may go to a provider as one.
            mime = contents.picture_type or (UNTYPED if file.is_picture else file.mime)
            media = (await self.files.keep(draft, mime, file.name))._replace(
                sender_id=file.sender_id
            )
        text = well_formed(contents.text)
        return ReceivedFile(file, media, self.files.path(media), text, contents.problem), heard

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

    async def _listen(self, path: Path, mime: str, policy: RunPolicy) -> Transcribed | str:
        """What was heard, for no message yet, or why nothing was."""
        if not (self._transcriber and policy.transcription):
            return "transcription is not set up"
        budget, agent_id = policy.budget, policy.agent_id
        if budget and share_reached(await self._engine.spent_today(agent_id), budget, 1):
            return "today's budget is used up"
        size, problem = path.stat().st_size, "it is too large to transcribe"
        for model in (model for model in policy.transcription if size <= model.max_bytes):
            try:
                content = (await self.files.read(Media(path.name, mime))).content
                async with self._clock.timeout(model.timeout_ms):
                    text = await self._transcriber.transcribe(audio_file(content, mime), model)
            except Exception as error:
                problem = "the transcription failed"
                log.warning("Cannot transcribe with %s: %s", model.id, self._explain(error))
                continue
            text = well_formed(text.strip()[:MAX_DOCUMENT_CHARS])
            spec = self._engine.policies.catalog(agent_id).configured(
                f"{model.provider}/{model.id}"
            )
            usage = await priced(estimated_usage(size, text), spec, self._clock)
            if not (usage.cost or spec.rates):  # The list prices it by the minute, not at nothing.
                usage = usage._replace(cost=None)
            return Transcribed(0, text, spec.ref, usage)
        return problem
