"""`import`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from openclaw_service import home
from openclaw_service.cli.options import (
    JsonOption,
    database_path,
    full_path,
    given_config,
)
from openclaw_service.cli.output import note, print_json, print_table, say

if TYPE_CHECKING:
    from openclaw_service.importing import Report

commands = typer.Typer()

SESSIONS_SHOWN = 30
PROGRESS_STEP = 500
PROGRESS_STEP_IN_A_LOG = 20_000


@commands.command("import")
def import_state(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="OpenClaw's state folder, usually ~/.openclaw.")
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Report what would happen, and change nothing.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Bring over an OpenClaw installation's conversations, settings, pairings and cron jobs."""
    from openclaw_service.importing import import_folder
    from openclaw_store.clock import Clock
    from openclaw_store.config import load_config

    report = import_folder(
        full_path(folder),
        database_path(),
        load_config(given_config.get(), home.state_folder()).config,
        now=Clock().now(),
        dry_run=dry_run,
        progress=_show_progress,
    )
    if as_json:
        print_json(asdict(report))
    else:
        _print_report(report)


def _show_progress(stage: str, entries: int) -> None:
    if entries % PROGRESS_STEP:
        return
    if sys.stderr.isatty():
        typer.echo(f"{stage}: {entries:,} entries".ljust(30) + "\r", nl=False, err=True)
    elif entries % PROGRESS_STEP_IN_A_LOG == 0:
        note(f"{stage}: {entries:,} entries")


def _print_report(report: "Report") -> None:
    say(
        f"{'Would import' if report.dry_run else 'Imported'}: entries {report.entries:,}, "
        f"sessions {len(report.sessions):,}, pairings {report.pairings:,}, "
        f"schedules {report.schedules:,}."
    )
    if report.already_imported:
        say(f"Entries that an earlier import brought: {report.already_imported:,}.")
    if largest := sorted(report.sessions, key=lambda each: -each.entries)[:SESSIONS_SHOWN]:
        say("")
        rows = [(each.key, each.entries, ", ".join(each.sources)) for each in largest]
        print_table(("session", "entries", "in OpenClaw"), rows)
    if more := len(report.sessions) - len(largest):
        say(f"and {more:,} more, which --json lists")
    sections = {
        "Skipped": [
            f"{reason}: {skipped.count:,} (such as {', '.join(skipped.examples)})"
            for reason, skipped in report.skipped.items()
        ],
        "Not carried over": [f"{what}: {cure}" for what, cure in report.not_carried_over.items()],
        "Warnings": report.warnings,
    }
    for title, lines in sections.items():
        if lines:
            say("\n".join([f"\n{title}", *(f"- {line}" for line in lines)]))
