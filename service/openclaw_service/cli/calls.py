"""`trace` and `usage`: why the agent said something, and what it cost."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import Annotated

import typer

from openclaw_service.cli.options import JsonOption, LimitOption, SessionOption, reader
from openclaw_service.cli.output import note, print_json, print_page, print_table, say
from openclaw_service.terminal import excerpt, local_time
from openclaw_store.reading import SentRequest, Trace, UsageKey, UsageRow

commands = typer.Typer()

USAGE_ROWS = 1000


@commands.command()
def trace(
    id: Annotated[int, typer.Argument(metavar="ID", help="As `messages` lists it.")],
    prompt: Annotated[
        bool, typer.Option("--prompt", help="Show what the model was sent, as it was then.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Tell a message's story, up to its delivery or the reason why not."""
    story = reader().trace(id)
    requests = [reader().prompt(call["id"]) for call in story["model_calls"] if prompt]
    if as_json:
        print_json({**story, "prompts": requests} if prompt else story)
        return
    _print_story(story)
    for before, request in zip([None, *requests], requests, strict=False):
        say("\n".join(_lines(request, before)))
    if prompt and not requests:
        note("No model call is recorded for it.")


def _print_story(story: Trace) -> None:
    message = story["message"]
    say(f"Message {message['id']} in {message['session_key']}")
    say(f"> {excerpt(message['text']) or ('(erased)' if story['erased'] else '(no text)')}\n")
    steps = [
        [local_time(step["at"], "milliseconds"), step["step"], " ".join(step["detail"].split())]
        for step in story["steps"]
    ]
    print_table(["Time", "Step", "Detail"], steps)
    say(f"\n{' '.join(story['verdict'].split())}")


def _lines(request: SentRequest, before: SentRequest | None) -> Iterator[str]:
    """A request, without the parts that repeat the one before."""
    model = excerpt(request["model"])
    yield f"\nCall {request['call_id']} to {model} ({request['purpose']}, {request['status']})"
    if not request["complete"]:
        yield "Some of what was sent has since been erased or pruned."
    tools = "\n".join(json.dumps(tool, ensure_ascii=False) for tool in request["tools"])
    for part, text in (("system", request["system"]), ("tools", tools)):
        if text:
            is_same = before and before.get(part) == request.get(part)
            yield f"{part}: as before" if is_same else _quoted(part, text)
    pairs = zip(before["messages"] if before else (), request["messages"], strict=False)
    if same := len(list(takewhile(lambda pair: pair[0] == pair[1], pairs))):
        yield f"messages: the first {same} as before"
    for message in request["messages"][same:]:
        calls = (f"(calls {c['name']} with {c['arguments']})" for c in message["tool_calls"])
        images = (f"(image {name})" for name in message["images"])
        yield _quoted(message["role"], "\n".join(filter(None, (message["text"], *calls, *images))))


def _quoted(heading: str, text: str) -> str:
    """Each line is marked, so that nobody's text can pass for a heading."""
    return f"{heading}:\n{text}".replace("\n", "\n  | ")


@commands.command()
def usage(
    by: Annotated[UsageKey, typer.Option(help="What to total by. Days are in UTC.")] = "day",
    days: Annotated[
        int, typer.Option(metavar="N", min=1, max=100_000, help="How far back, today included.")
    ] = 30,
    session: SessionOption = None,
    limit: LimitOption = USAGE_ROWS,
    as_json: JsonOption = False,
) -> None:
    """Total tokens and cost: days in order, others largest first."""
    since = (datetime.now(UTC) - timedelta(days=days - 1)).date().isoformat()
    totals = reader().usage(by=by, since=since, session=session, limit=limit + 1)
    shown = [_figures(by, row) for row in totals[:limit]]
    print_page({"items": totals[:limit]}, shown, as_json=as_json, empty=f"No usage since {since}.")
    if len(totals) > limit:
        note(f"There are more than {limit:,} rows. Raise --limit to get them.")


def _figures(by: UsageKey, row: UsageRow) -> dict[str, str | None]:
    return {
        by.title(): row["key"],
        **({"Name": excerpt(row["name"])} if by == "sender" else {}),
        "Calls": f"{row['calls']:,}",
        "Input": f"{(row['input_tokens'] or 0) + (row['cache_write_tokens'] or 0):,}",
        "Cached": f"{row['cache_read_tokens'] or 0:,}",
        "Output": f"{row['output_tokens'] or 0:,}",
        "Cost": None if row["cost"] is None else f"${row['cost']:,.4f}",
    }
