"""An import from start to end."""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

from openclaw_service.importing.branches import TranscriptTree
from openclaw_service.importing.cron_jobs import stage_jobs
from openclaw_service.importing.destinations import Destinations, main_key, unattributed_key
from openclaw_service.importing.installation import Installation
from openclaw_service.importing.layouts import AgentFolder, Transcript
from openclaw_service.importing.leftovers import leftovers
from openclaw_service.importing.report import Report
from openclaw_service.importing.settings import overrides_of
from openclaw_service.importing.staging import Staging
from openclaw_service.importing.transcripts import ImportContext, TranscriptImporter
from openclaw_service.importing.writing import write
from openclaw_store.clock import Millis
from openclaw_store.config import Config, Policies
from openclaw_store.config.policy import NO_OVERRIDES
from openclaw_store.inbound.access import Approvals
from openclaw_store.inbound.pairing import PairingBook
from openclaw_store.redaction import Redactor
from openclaw_store.store.files import explained, read_only
from openclaw_store.store.schema import claimed, prepare, revision_of
from openclaw_store.values.pairing import PairedSender, Pairing
from openclaw_store.values.session import agent_in

Progress = Callable[[str, int], None]
"""Given the stage, "Read" or "Written", and the number of entries so far."""


def import_folder(
    folder: Path,
    database: Path,
    config: Config,
    *,
    now: Millis,
    dry_run: bool = False,
    progress: Progress = lambda stage, entries: None,
) -> Report:
    """Import all that no earlier import has. It is all or nothing."""
    source, report = Installation(folder, database), Report(dry_run)
    with ExitStack() as held:
        if not dry_run:
            held.enter_context(claimed(database))
            prepare(database)
        held.enter_context(explained(database))
        # With no name, SQLite keeps a database in a private file that ends with the process.
        scratch = held.enter_context(closing(sqlite3.connect("", check_same_thread=False)))
        with ExitStack() as reading:
            target = _open_if_set_up(database, reading)
            staging = Staging(scratch, target)
            approvals = _approvals(source, config, staging, target)
            destinations = Destinations(_routing(config, source, report), approvals, source, report)
            redact = Redactor(config.secrets())
            context = ImportContext(
                TranscriptTree(scratch, report), destinations, staging, redact, report, now
            )
            _stage(source, context, Policies(config), _counter("Read", progress))
        report.sessions, report.pairings = staging.sessions(), len(staging.approvals)
        report.schedules = len(staging.schedules)
        report.entries = sum(session.entries for session in report.sessions)
        report.already_imported = staging.known_entries
        _warn_of_other_agents(report, config)
        if not dry_run:
            asyncio.run(write(database, staging, now, _counter("Written", progress)))
    return report


def _open_if_set_up(database: Path, held: ExitStack) -> sqlite3.Connection | None:
    if not database.exists():
        return None
    target = held.enter_context(closing(read_only(database)))
    target.execute("BEGIN")  # One snapshot for all its look-ups, which is much quicker.
    return target if revision_of(target, database) else None


def _approvals(
    source: Installation, config: Config, staging: Staging, target: sqlite3.Connection | None
) -> Approvals:
    """Stage those that are new. Returns ours, since only they can make an owner."""
    rows = target.execute(f"SELECT {', '.join(Pairing._fields)} FROM pairings") if target else ()
    ours = PairingBook(map(Pairing._make, rows)).paired
    for channel, account, sender_id, _ in source.approvals:
        spellings = {name.lower(): name for name in config.channels.account_ids(channel)}
        person = (channel, spellings.get(account, account), sender_id)
        is_new = sender_id != "*" and staging.claim("pairing", channel, account, sender_id)
        if is_new and person not in ours:
            staging.approvals.append(PairedSender(*person))
    return ours


def _routing(config: Config, source: Installation, report: Report) -> Policies:
    if config.channels.configured or not any(source.allowlists()):
        return Policies(config)
    report.warn(
        "The config names no channel yet, so sessions are keyed by the owners, allowlists and "
        "session.dmScope in openclaw.json. Keep those the same, or chats will start afresh."
    )
    return Policies(source.routing())


def _stage(
    source: Installation, context: ImportContext, policies: Policies, tick: Callable[[], None]
) -> None:
    agents = [AgentFolder(folder, context.report) for folder in source.agent_folders]
    for agent in agents:
        with closing(agent.transcripts(source.database)) as transcripts:
            for transcript in transcripts:
                importer = TranscriptImporter(context, transcript)
                importer.stage(tick)
                if transcript.current:
                    _stage_settings(transcript, importer, context, policies)
    stores_credentials = any(agent.stores_credentials for agent in agents)
    sessions = [session for agent in agents for session in agent.sessions]
    jobs = stage_jobs(source.jobs, sessions, context, policies.timezone)
    context.report.not_carried_over = jobs | leftovers(source, context.tools, stores_credentials)


def _stage_settings(
    transcript: Transcript, importer: TranscriptImporter, context: ImportContext, policies: Policies
) -> None:
    """Those of a session that was split among several people stay with the owner."""
    session, staging = transcript.session, context.staging
    keys = importer.keys or {importer.destination.key}
    key = min(keys) if len(keys) == 1 else main_key(session.agent_id)
    overrides = overrides_of(session, policies, context.report)
    if overrides != NO_OVERRIDES and staging.claim("settings", session.agent_id, session.key):
        staging.overrides[key] = staging.overrides.get(key, NO_OVERRIDES).over(overrides)
    if unattributed_key(transcript) in importer.keys:
        context.report.warn(
            f"Several people could write in {session.key}, and some of its turns do not say "
            f"who did. Those are in {unattributed_key(transcript)}, where no chat goes on."
        )


def _warn_of_other_agents(report: Report, config: Config) -> None:
    agent_ids = {agent_in(session.key) for session in report.sessions}
    for agent_id in sorted(agent_ids.difference(Policies(config).agent_ids)):
        report.warn(
            f"The config has no agent {agent_id}. "
            "Add it to agents.list, with its bindings, for its conversations to go on."
        )


def _counter(stage: str, progress: Progress) -> Callable[[], None]:
    numbers = count(1)
    return lambda: progress(stage, next(numbers))
