"""`status`, `health`, `sessions`, `messages`, `search` and `sql`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from openclaw_service import home
from openclaw_service.cli import output
from openclaw_service.cli.options import (
    BeforeOption,
    JsonOption,
    LimitOption,
    SessionOption,
    database_path,
    given_config,
    reader,
)
from openclaw_service.cli.output import note, print_json, print_page, say
from openclaw_service.client import Client, Json
from openclaw_service.terminal import excerpt, local_time
from openclaw_store import GatewayError
from openclaw_store.reading import PAGE, Counts, sender_of

commands = typer.Typer()

TABLE_ROWS = 1000

_LIVE = (
    ("failedRuns", "Runs", "{:,} failed since the last answer"),
    ("failingSchedules", "Schedules", "{:,} keep failing"),
    ("pendingApprovals", "Approvals", "{:,} waiting for a decision"),
    ("waitingForStaff", "Handoffs", "{:,} waiting for a person"),
)

MessageStatus = Literal[
    "debouncing", "queued", "running", "history", "answered", "silent", "command", "context",
    "summarized", "dropped", "superseded", "cancelled", "rejected", "failed",
]  # fmt: skip


@commands.command()
def status(as_json: JsonOption = False) -> None:
    """Show whether a gateway runs, what waits, and what is wrong."""
    database = database_path()
    counts, live = reader().counts(), live_status(database, given_config.get())
    if as_json:
        print_json({"database": str(database), "running": bool(live), **counts, "gateway": live})
        return
    facts = [("Gateway", f"running at {live['url']}" if live else "not running")]
    facts += [("Database", str(database)), *_counted(counts)]
    for each in live.get("channels", ()) if live else ():
        facts.append(("Channel", f"{each['channel']} ({each['account']}): {each['state']}"))
        facts += [("Warning", warning) for warning in each["warnings"]]
    if live:
        facts += [(name, text.format(live[key])) for key, name, text in _LIVE if live.get(key)]
    facts += [("Problem", problem) for problem in (live["problems"] if live else ())]
    for name, value in facts:
        say(f"{name:<15}{' '.join(value.splitlines())}")


@commands.command()
def health() -> None:
    """Print what /healthz says. Exits 1 unless a gateway runs and can store messages."""
    summary = Client.find(database_path(), given_config.get()).health()
    say("\n".join([summary["status"], *summary["problems"]]))
    if summary["status"] == "down":
        raise typer.Exit(1)


def live_status(database: Path, config: Path | None) -> Json | None:
    """What the running gateway says of itself; None if there is none."""
    if (url := home.running_address(database)) is None:
        return None
    try:
        return {"url": url, **Client.find(database, config).status()}
    except GatewayError as error:
        return {"url": url, "problems": [f"Cannot ask the gateway: {error}"]}


def _counted(counts: Counts) -> list[tuple[str, str]]:
    states = ", ".join(f"{number:,} {state}" for state, number in counts["sessions"].items())
    oldest = counts["oldest_pending_at"]
    since = f" (the oldest since {local_time(oldest)})" if oldest else ""
    return [
        ("Sessions", states or "none"),
        (
            "Messages",
            f"{counts['messages']:,} stored, {counts['waiting_messages']:,} waiting, "
            f"{counts['failed_messages']:,} failed",
        ),
        (
            "Replies",
            f"{counts['pending_replies']:,} pending{since}, {counts['failed_replies']:,} failed",
        ),
        ("Pairing", f"{counts['pending_pairings']:,} waiting for approval"),
        ("Last activity", local_time(counts["last_activity_at"]) or "none"),
    ]


@commands.command()
def sessions(
    state: Annotated[
        Literal["idle", "debouncing", "running", "draining"] | None,
        typer.Option(help="Only sessions in this state."),
    ] = None,
    before: Annotated[
        str | None, typer.Option(metavar="CURSOR", help="Go on where a list ended.")
    ] = None,
    limit: LimitOption = PAGE,
    as_json: JsonOption = False,
) -> None:
    """List sessions, the most recently active first."""
    page = reader().sessions(state=state, before=before, limit=limit)
    shown = [
        {
            "Session": row["session_key"],
            "State": row["state"],
            "Queued": row["queued"],
            "Active": local_time(row["updated_at"]),
        }
        for row in page["items"]
    ]
    print_page(page, shown, as_json=as_json, empty="No sessions.")


@commands.command()
def messages(
    status: Annotated[
        MessageStatus | None,
        typer.Option(metavar="NAME", help="Such as failed, dropped, rejected or history."),
    ] = None,
    session: SessionOption = None,
    before: BeforeOption = None,
    limit: LimitOption = PAGE,
    as_json: JsonOption = False,
) -> None:
    """List inbound messages with their ids, newest first."""
    page = reader().messages(status=status, session=session, before=before, limit=limit)
    shown = [
        {
            "Id": row["id"],
            "Received": local_time(row["received_at"]),
            "From": excerpt(sender_of(row)),
            "Status": row["status"],
            "Text": excerpt(row["text"] or (row["reason"] and f"({row['reason']})")),
        }
        for row in page["items"]
    ]
    print_page(page, shown, as_json=as_json, empty="No messages.")


@commands.command()
def search(
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="Words that must all occur.")],
    session: SessionOption = None,
    before: BeforeOption = None,
    limit: LimitOption = 20,
    as_json: JsonOption = False,
) -> None:
    """Search the transcripts, newest first."""
    page = reader().search(" ".join(text), session=session, before=before, limit=limit)
    shown = [
        {
            "Time": local_time(hit["created_at"]),
            "Session": hit["session_key"],
            "Text": f"{hit['role']}: {hit['snippet']}",
        }
        for hit in page["items"]
    ]
    print_page(page, shown, as_json=as_json, empty="Nothing found.")


@commands.command()
def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="One statement that reads.")],
    limit: LimitOption = 1_000_000,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="The time limit.")] = 60,
    as_csv: Annotated[
        bool,
        typer.Option("--csv", help="Print CSV. Text that looks like a formula gets a ' first."),
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Run a read-only query, such as SELECT * FROM v_exchanges."""
    if as_csv and as_json:
        raise typer.BadParameter("choose --csv or --json.")
    answer = reader().sql(query, seconds=timeout, limit=limit)
    columns, rows = answer["columns"], answer["rows"]
    if as_json:
        keys = _distinct(columns)
        print_json([dict(zip(keys, row, strict=True)) for row in rows])
    elif as_csv:
        output.print_csv([columns, *rows])
    elif rows:
        output.print_table(columns, rows[:TABLE_ROWS])
        if len(rows) > TABLE_ROWS:
            note(f"{TABLE_ROWS:,} of {len(rows):,} rows are shown. --csv and --json print all.")
    else:
        note("No rows.")
    if "warning" in answer:
        note(answer["warning"])
    if answer["truncated"]:
        note(f"There are more than {limit:,} rows. Raise --limit to get them.")


def _distinct(names: list[str]) -> list[str]:
    """A join may repeat a column's name, and an object would keep only the last."""
    keys: list[str] = []
    for name in names:
        keys.append(f"{name}:{len(keys) + 1}" if name in keys else name)
    return keys
