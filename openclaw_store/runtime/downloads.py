"""Fetching and reading a message's attachments: for the run that takes it, or for staff."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import aclosing
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from openclaw_store.agent.spending import priced
from openclaw_store.channel import DownloadRefused
from openclaw_store.clock import MINUTE, SECOND, Clock, backoff
from openclaw_store.config.policy import NO_OVERRIDES, RunPolicy
from openclaw_store.engine.engine import Engine
from openclaw_store.errors import InvalidRequest, StoreError
from openclaw_store.inbound.file_notes import ReceivedFile, sharing, with_files
from openclaw_store.limits import MAX_ATTACHMENT_BYTES, MAX_DOCUMENT_CHARS
from openclaw_store.machine.budgets import share_reached
from openclaw_store.machine.events import FilesFetched, Transcribed
from openclaw_store.media.contents import Contents
from openclaw_store.media.reader import FileReader
from openclaw_store.media.speech import Transcriber, audio_file, estimated_usage, typed_by_name
from openclaw_store.runtime.registry import ChannelRegistry
from openclaw_store.store.loading import load_sessions
from openclaw_store.store.media import MediaFolder
from openclaw_store.values.inbound import UNTYPED, Media, well_formed
from openclaw_store.values.session import Message, Session, agent_in
from openclaw_store.values.transcript import Download, Entry, Usage

log = logging.getLogger(__name__)

TRIES = 3
TIMEOUT = 2 * MINUTE
AT_ONCE = 4
"""How many files of one entry are fetched together, and how many messages that have no run."""


class Speech(NamedTuple):
    """What a recording says, or why that is not known, and what finding out has used."""

    text: str = ""
    problem: str | None = None
    model: str = ""
    usage: Usage | None = None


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
        self._outside_runs = asyncio.Semaphore(AT_ONCE)

    async def complete(self, entry: Entry, context: Sequence[Entry], policy: RunPolicy) -> Entry:
        """The entry with its files stored and read. What cannot be is named to the model."""
        return await self._complete(entry, context, policy, self._engine.session(entry.session_key))

    async def _complete(
        self, entry: Entry, context: Sequence[Entry], policy: RunPolicy, session: Session | None
    ) -> Entry:
        room = min(MAX_DOCUMENT_CHARS, policy.models[0].context_tokens // 2)
        slots = asyncio.Semaphore(AT_ONCE)
        told = [m for m in session.messages if m.held or m.status == "running"] if session else []
        holders = {file.ref: m.id for m in told for file in m.inbound.attachments}

        async def receive(download: Download) -> ReceivedFile:
            try:
                async with slots:
                    file, speech = await self._receive(download, room, policy)
            except OSError as error:  # Raised, it would fail every later turn of the session too.
                log.warning("Cannot store an attachment: %s", error)
                return ReceivedFile(download.attachment, problem="it could not be stored")
            if speech.usage:
                holder = holders.get(download.attachment.ref, 0)  # None holds an earlier file.
                await self._engine.tell(entry.session_key, _transcribed(holder, [speech]))
            return file

        received = await asyncio.gather(*map(receive, entry.downloads))
        return with_files(entry, sharing(received, room), context)

    async def fetch(self, entry: Entry) -> None:
        """Complete an entry that waits for staff, so that they can see its files."""
        key = entry.session_key
        policy = self._engine.policies.run(agent_in(key), NO_OVERRIDES)
        async with self._outside_runs:
            try:
                sessions = await self._engine.read(lambda database: load_sessions(database, [key]))
            except StoreError:  # The entry still names its files, so the next run fetches them.
                return
            complete = await self._complete(entry, (), policy, sessions.get(key))
        self._engine.tell(key, FilesFetched(entry, complete))

    async def transcribe(self, message: Message) -> None:
        """Tell its session what is said in a message's audio. No file is kept."""
        policy = self._engine.policies.run(agent_in(message.session_key), NO_OVERRIDES)
        inbound, heard = message.inbound, []
        async with self._outside_runs, self.files.draft() as draft:
            for file in (file for file in inbound.attachments if file.is_audio):
                failed = await self._download(Download(*inbound.route[:2], file), draft)
                heard.append(Speech() if failed else await self._listen(draft, file.mime, policy))
        self._engine.tell(message.session_key, _transcribed(message.id, heard))

    async def _receive(
        self, download: Download, max_chars: int, policy: RunPolicy
    ) -> tuple[ReceivedFile, Speech]:
        file, contents, speech = typed_by_name(download.attachment), Contents(), Speech()
        async with self.files.draft() as draft:
            if problem := await self._download(download, draft):
                return ReceivedFile(file, problem=problem), speech
            if not file.is_audio:
                contents = await self._reader.read(draft, file.mime, max_chars)
            elif not file.transcribed:
                speech = await self._listen(draft, file.mime, policy)
                contents = Contents(None, speech.text, speech.problem)
            # Only what has proved to be a picture may go to a provider as one.
            mime = contents.picture_type or (UNTYPED if file.is_picture else file.mime)
            media = await self.files.keep(draft, mime, file.name)
        media = media._replace(sender_id=file.sender_id)
        text = well_formed(contents.text)
        return ReceivedFile(file, media, self.files.path(media), text, contents.problem), speech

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

    async def _listen(self, path: Path, mime: str, policy: RunPolicy) -> Speech:
        if not (self._transcriber and policy.transcription):
            return Speech(problem="transcription is not set up")
        budget, agent_id = policy.budget, policy.agent_id
        if budget and share_reached(await self._engine.spent_today(agent_id), budget, 1):
            return Speech(problem="today's budget is used up")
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
            ref = f"{model.provider}/{model.id}"
            spec = self._engine.policies.catalog(agent_id).configured(ref)
            usage = await priced(estimated_usage(size, text), spec, self._clock)
            if not (usage.cost or spec.rates):  # The list prices it by the minute, not at nothing.
                usage = usage._replace(cost=None)
            return Speech(text, None if text else "no speech was found in it", ref, usage)
        return Speech(problem=problem)


def _transcribed(message_id: int, heard: Sequence[Speech]) -> Transcribed:
    """It has no text unless every recording gave some."""
    texts, used = [each.text for each in heard], [each.usage for each in heard if each.usage]
    model = next((each.model for each in heard if each.model), "")
    usage = reduce(Usage.plus, used) if used else None
    return Transcribed(message_id, "\n".join(texts) if all(texts) else "", model, usage)
