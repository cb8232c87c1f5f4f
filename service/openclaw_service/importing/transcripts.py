"""Going through one transcript: whose each turn is, and what the model still remembers."""

from collections.abc import Callable
from dataclasses import dataclass, field

from openclaw_service.importing.branches import Node, TranscriptTree
from openclaw_service.importing.destinations import (
    Destinations,
    TargetSession,
    main_key,
    unattributed_key,
)
from openclaw_service.importing.events import OldEvent, OldMessage
from openclaw_service.importing.layouts import Transcript
from openclaw_service.importing.report import Report
from openclaw_service.importing.speakers import Speaker, speaker_of
from openclaw_service.importing.staging import Staging, Tier
from openclaw_store.clock import Millis
from openclaw_store.inbound.framing import label
from openclaw_store.redaction import Redactor
from openclaw_store.values.inbound import Sender, well_formed
from openclaw_store.values.transcript import Entry

_RUNTIME_CONTEXT = "openclaw.runtime-context"
"""Notes for the model about one turn, which mean nothing after it."""


@dataclass(slots=True)
class ImportContext:
    """What the import of every transcript shares."""

    tree: TranscriptTree
    destinations: Destinations
    staging: Staging
    redact: Redactor
    report: Report
    now: Millis
    tools: set[str] = field(default_factory=set)
    """The names of those that were called."""


@dataclass(slots=True)
class _TurnOwner:
    """Whose turn it is on one branch of a shared session, as keys of ours."""

    asker: str
    answered: str
    run_id: str | None = None
    mid_run: bool = False

    def for_answer(self, message: OldMessage, entry: Entry, unknown: str) -> str:
        """A run answers whoever began it, even if another person wrote in the meantime."""
        run_id = message.provenance.run_id
        if not run_id and self.mid_run and self.asker != self.answered:
            self.answered = unknown
        elif not run_id or run_id != self.run_id:
            self.answered = self.asker
        self.run_id, self.mid_run = run_id, entry.role == "tool" or bool(entry.tool_calls)
        return self.answered


class TranscriptImporter:
    def __init__(self, context: ImportContext, transcript: Transcript) -> None:
        self.destination: TargetSession = context.destinations.of(transcript)
        self.keys: set[str] = set()
        """The sessions that have had a part of it since its last reset."""
        self._context = context
        self._transcript = transcript
        self._source = well_formed(transcript.session.key or transcript.name)
        self._session_id = well_formed(transcript.id)
        self._unnamed = self.destination.key
        """Where a turn goes that names no sender."""
        self._turn_owners = {
            active: _TurnOwner(self._unnamed, self._unnamed) for active in (True, False)
        }
        self._start = self._summary = 0
        self._kept_from = dict.fromkeys((Tier.ARCHIVED, Tier.SUMMARIZED), 0)
        self._at = self._turn_at = 0
        self._last_answer = ""

    def stage(self, tick: Callable[[], None]) -> None:
        """Stage what is new. `tick` is called for each event."""
        for node in self._context.tree.nodes(self._transcript):
            self._start = self._start or node.position
            try:
                event = OldEvent.read(node.line)
            except ValueError:
                self._skip("entries of an unknown shape", node)
            else:
                self._take(node, event)
            tick()
        for tier, position in self._kept_from.items():
            self._context.staging.demote(self._start, position, tier)

    def _take(self, node: Node, event: OldEvent) -> None:
        self._at = event.at or self._at or self._context.now
        if event.type == "compaction":
            self._compact(node, event)
        elif event.type == "reset":
            if node.active:
                self._cut(node, event, Tier.ARCHIVED)
                self._session_id = f"{well_formed(self._transcript.id)}.{event.id}"
                self.keys = self.keys if event.first_kept_entry_id else set()
        elif event.message is None:
            self._skip("entries of an unknown shape", node)
        elif event.message.custom_type == _RUNTIME_CONTEXT:
            self._skip("OpenClaw's notes to the model about a single turn", node)
        else:
            self._message(node, event, event.message)

    def _compact(self, node: Node, event: OldEvent) -> None:
        is_of_anyone = self._context.tree.is_sequel and self.destination.kind == "shared"
        if len(self.keys) > 1 or (
            is_of_anyone and self.destination.key == unattributed_key(self._transcript)
        ):
            self._skip("summaries of several people's turns, which are imported in full", node)
            return
        if node.active:
            self._cut(node, event, Tier.SUMMARIZED)
            self._summary = node.position
        self._stage(node, event, Entry("summary", event.summary), min(self.keys or [self._unnamed]))

    def _cut(self, node: Node, event: OldEvent, tier: Tier) -> None:
        kept = self._context.tree.position_of(event.first_kept_entry_id)
        self._kept_from[tier] = min(kept or node.position, node.position)
        # The summary before is outdated, even where it lies among the entries that are kept.
        self._context.staging.demote(self._summary, self._summary + 1, tier)

    def _message(self, node: Node, event: OldEvent, message: OldMessage) -> None:
        entry, turn_owner = message.entry(self._context.redact), self._turn_owners[node.active]
        if message.role == "user":
            speaker = speaker_of(message, in_group=self.destination.kind == "group")
            if self.destination.kind == "personal" and not speaker.is_recorded:
                speaker = speaker._replace(id=None)  # The key says who; anyone can type a label.
            entry, key = self._said_by(speaker, entry), self._key_of(speaker)
            turn_owner.asker = self._turn_owners[False].asker = key
            self._turn_at, self._last_answer = max(self._turn_at, self._at), ""
        elif message.is_mirror and entry.content.strip() == self._last_answer:
            self._skip("second copies of a reply", node)
            return
        elif message.is_mirror or entry.role == "user":
            key = self._unnamed
        else:
            key = turn_owner.for_answer(message, entry, unattributed_key(self._transcript))
            self._last_answer = entry.content.strip()
            self._context.tools.update(call.name for call in entry.tool_calls)
        if message.has_files:
            self._skip("attachments; the text beside them is imported", node)
        if node.active:
            self.keys.add(key)
        self._stage(node, event, entry, key)

    def _key_of(self, speaker: Speaker) -> str:
        main = main_key(self._transcript.session.agent_id)
        if self.destination.kind == "personal" and speaker.is_recorded:
            return self._context.destinations.of_namesake(
                self._transcript, self.destination, speaker
            )
        if self.destination.kind != "shared":
            return self.destination.key
        if speaker.is_operator:
            return main
        if not (speaker.id or speaker.channel):
            return self._unnamed
        if speaker.is_recorded:  # Chats name their senders from here on, so the rest is the host's.
            self._unnamed = main
        return self._context.destinations.of_speaker(self._transcript, self.destination, speaker)

    def _said_by(self, speaker: Speaker, entry: Entry) -> Entry:
        prompt = entry.content
        if self.destination.kind == "group" and speaker.id and prompt == speaker.words:
            prompt = f"{label(Sender(id=speaker.id, name=speaker.name))}: {prompt}"
        presumed = not speaker.is_operator and self._unnamed == self.destination.key
        return entry._replace(
            content=speaker.words,
            prompt=None if prompt == speaker.words else prompt,
            sender_id=speaker.id or (self.destination.sole_writer if presumed else None),
        )

    def _stage(self, node: Node, event: OldEvent, entry: Entry, key: str) -> None:
        staging, transcript = self._context.staging, self._transcript
        identity = (transcript.session.agent_id, event.id or node.number, event.at)
        if not staging.claim("entry", transcript.id, *identity):
            return
        # A fork copies entries, ids and all, but their calls were paid for once.
        spent = bool(entry.usage) and staging.claim("usage", *identity)
        hidden = not node.active or (event.message and event.message.exclude_from_context)
        session_id = f"{self._session_id}.aside" if hidden else self._session_id
        entry = entry._replace(session_key=key, session_id=session_id, created_at=self._at)
        tier = Tier.IN_CONTEXT if transcript.current and not hidden else Tier.ARCHIVED
        staging.add(node.position, entry, self._source, tier, self._turn_at or self._at, spent)

    def _skip(self, reason: str, node: Node) -> None:
        self._context.report.skip(reason, f"{self._transcript.name}:{node.number}")
