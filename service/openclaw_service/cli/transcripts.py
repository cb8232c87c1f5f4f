"""`transcript`: one session's entries, for reading, exporting or following."""

import json
import re
import textwrap
import time
from collections.abc import Iterator
from typing import Annotated

import typer

from openclaw_service.cli.options import JsonOption, reader
from openclaw_service.cli.output import say
from openclaw_service.terminal import json_text, local_time
from openclaw_store.reading import Row

commands = typer.Typer()

BATCH = 500
FOLLOW_SECONDS = 0.25


@commands.command()
def transcript(
    key: Annotated[str, typer.Argument(metavar="KEY", help="As `sessions` lists it.")],
    last: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Begin this many entries from the end.")
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on printing new entries until Ctrl-C.")
    ] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Print JSON Lines.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Print, export or follow a session's transcript."""
    if markdown + jsonl + as_json > 1:
        raise typer.BadParameter("choose one of --markdown, --jsonl and --json.")
    reader().session(key)
    entries = _entries(key, last, follow)
    if jsonl or (as_json and follow):
        for entry in entries:
            say(json_text(entry))
    elif as_json:
        typer.echo("[", nl=False)
        for position, entry in enumerate(entries):
            typer.echo(f"{',' if position else ''}\n{json_text(entry)}", nl=False)
        typer.echo("\n]")
    else:
        _print_readably(key, entries, markdown)


def _entries(key: str, last: int | None, follow: bool) -> Iterator[Row]:
    after, batch = 0, reader().transcript(key, limit=last)["items"] if last else []
    while True:
        yield from batch
        after = batch[-1]["id"] if batch else after
        if not (batch := reader().transcript(key, after=after, limit=BATCH)["items"]):
            if not follow:
                return
            time.sleep(FOLLOW_SECONDS)


def _print_readably(key: str, entries: Iterator[Row], markdown: bool) -> None:
    if markdown:
        say(f"# {_escaped(key)}\n")
    session_id = None
    for entry in entries:
        if session_id not in (None, entry["session_id"]):
            say("*The session was reset.*\n" if markdown else "--- the session was reset ---\n")
        session_id = entry["session_id"]
        speaker, body = _speaker(entry), _body(entry)
        if markdown:
            say(f"## {_escaped(speaker)}, {entry['created_at']}\n\n{_fenced(body)}\n")
        else:
            # Indented, so that nothing in a message can pass for another speaker's heading.
            say(f"{local_time(entry['created_at'])}  {speaker}\n{textwrap.indent(body, '  ')}\n")


def _speaker(entry: Row) -> str:
    words = [entry["role"], entry["sender_id"], entry["author"], entry["tool_name"]]
    words.append(entry["is_error"] and "(failed)")
    return " ".join(" ".join(filter(None, words)).split())


def _body(entry: Row) -> str:
    calls = json.loads(entry["tool_calls"] or "[]")
    lines = [entry["content"], *(f"→ {call['name']} {call['arguments']}" for call in calls)]
    return "\n".join(filter(None, lines))


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&!#~|]", r"\\\g<0>", " ".join(text.split()))


def _fenced(text: str) -> str:
    """Fenced, a message cannot load an image or add a heading when the export is viewed."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
