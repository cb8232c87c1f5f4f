"""`backup`, `restore`, `prune` and `erase`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from openclaw_service.cli.changing import change
from openclaw_service.cli.options import (
    JsonOption,
    database_path,
    full_path,
)
from openclaw_service.cli.output import note, print_json, say
from openclaw_store import InvalidRequest

if TYPE_CHECKING:
    from openclaw_store.maintenance.backups import Copied

commands = typer.Typer()

DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Only count what would go.")]

_NOUNS = {
    "messages": "Messages",
    "transcript": "Transcript entries",
    "outbox": "Replies",
    "runs": "Runs",
    "transitions": "Transitions",
    "model_calls": "Model calls",
    "approvals": "Approvals",
    "schedules": "Schedules",
    "attachments": "Attachments",
    "pairings": "Pairings",
    "trimmed": "Parts of other rows",
    "stopped_runs": "Runs in progress",
}


def _days(what: str) -> Any:
    return typer.Option(min=1, metavar="N", help=f"Keep {what} for N days.")


@commands.command()
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Attachments go in FILE.media.")],
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier backup.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Write a verified copy of the database and its attachments. The gateway may be running."""
    from openclaw_store.maintenance.backups import back_up

    copied = back_up(database_path(), full_path(file), overwrite=force)
    if as_json:
        print_json(asdict(copied))
    else:
        say(f"Backed up to {_described(copied)}.")
    _warn_of_missing(copied)


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A backup. It is not changed.")],
    as_json: JsonOption = False,
) -> None:
    """Put a backup in the database's place, and keep what was there. Stop the gateway first."""
    from openclaw_store.maintenance import backups

    restored = backups.restore(full_path(file), database_path())
    if as_json:
        print_json(asdict(restored))
    else:
        say(f"Restored {_described(restored.copied)}.")
        if restored.kept:
            say(f"What it replaced is kept as {restored.kept}.")
        if restored.replies_in_doubt:
            say(f"Pending replies, which may have been sent since: {restored.replies_in_doubt}.")
        if restored.replies_expired:
            say(f"Replies too old to send, now marked failed: {restored.replies_expired}.")
    _warn_of_missing(restored.copied)


@commands.command()
def prune(
    messages_days: Annotated[int | None, _days("settled messages")] = None,
    transcripts_days: Annotated[int | None, _days("transcript entries")] = None,
    outbox_days: Annotated[int | None, _days("settled replies")] = None,
    transitions_days: Annotated[int | None, _days("the log of state changes")] = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Delete old rows, and attachments that nothing uses. The options outrank `retention`."""
    given = {
        "messages_days": messages_days,
        "transcripts_days": transcripts_days,
        "outbox_days": outbox_days,
        "transitions_days": transitions_days,
    }
    limits = {name: days for name, days in given.items() if days}

    counts = change(lambda client: client.prune(_progress, dryRun=dry_run, **limits))
    _overwrite_line("")
    if as_json:
        print_json(counts)
    elif any(counts.values()):
        _print_counts("Would delete:" if dry_run else "Deleted:", counts)
    elif limits:
        say("Nothing is old enough to delete.")
    else:
        say("Nothing to delete. Rows are kept unless an option or `retention` sets a limit.")


@commands.command()
def erase(
    sender: Annotated[
        str | None, typer.Option(metavar="CHANNEL:ID", help="A person, such as telegram:42.")
    ] = None,
    session: Annotated[str | None, typer.Option(metavar="KEY", help="A whole session.")] = None,
    dry_run: DryRunOption = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Remove a person's words, or a session, for good. Exits 1 if bytes may remain on disk."""
    from pydantic.alias_generators import to_snake

    if (sender is None) == (session is None):
        raise typer.BadParameter("give either --sender or --session.")

    def carry_out(*, dry_run: bool) -> dict[str, Any]:
        receipt = change(lambda c: c.erase(sender=sender, sessionKey=session, dryRun=dry_run))
        return {to_snake(name): value for name, value in receipt.items()}

    if not (dry_run or yes):
        if as_json or not sys.stdin.isatty():
            raise InvalidRequest(
                "Nothing was erased. Add --yes, or --dry-run to see what would go."
            )
        _print_receipt(carry_out(dry_run=True))
        typer.confirm("This cannot be undone. Erase?", abort=True)
    receipt = carry_out(dry_run=dry_run)
    (print_json if as_json else _print_receipt)(receipt)
    if receipt["unfinished"]:
        note(f"No query finds the words, but their bytes may remain. {receipt['unfinished']}")
        raise typer.Exit(1)


def _described(copied: "Copied") -> str:
    return f"{copied.file} ({copied.bytes:,} bytes; attachments: {copied.attachments:,})"


def _warn_of_missing(copied: "Copied") -> None:
    for name in copied.missing_attachments:
        note(f"The attachment {name} is missing or damaged, and was left out.")


def _progress(table: str, rows: int) -> None:
    _overwrite_line(f"{_NOUNS[table]}: {rows:,}")


def _overwrite_line(text: str) -> None:
    if sys.stderr.isatty():
        typer.echo(f"\r\x1b[K{text}", nl=False, err=True)


def _print_counts(heading: str, counts: dict[str, Any]) -> None:
    say(heading)
    for name, noun in _NOUNS.items():
        if counts.get(name):
            say(f"  {noun}: {counts[name]:,}")


def _print_receipt(receipt: dict[str, Any]) -> None:
    if receipt["removed_sessions"] or any(map(receipt.get, _NOUNS)):
        _print_counts("Would erase:" if receipt["dry_run"] else "Erased:", receipt)
    else:
        say("The database holds nothing under that name.")
    for key in receipt["removed_sessions"]:
        say(f"  The whole session {key}")
    for key in receipt["shared_sessions"]:
        say(f"  Their part of {key}")
    if receipt.get("still_blocked"):
        say("Their id stays on the list of blocked senders, until you unblock them.")
    for copy in receipt["copies"]:
        say(f"Still held by {copy}")
