"""`schedules`."""

import math
import re
from typing import Annotated, Literal

import typer

from openclaw_service.cli.changing import post, post_each, remind_if_stopped
from openclaw_service.cli.options import (
    AccountOption,
    BeforeOption,
    ChannelOption,
    ChatTypeOption,
    Ids,
    JsonOption,
    LimitOption,
    SessionOption,
    ThreadOption,
    ToOption,
    chat_named,
    lists,
    reader,
)
from openclaw_service.cli.output import print_json, print_page, say
from openclaw_service.cli.talking import TextArgument, read_text
from openclaw_service.terminal import excerpt, local_time
from openclaw_store.reading import PAGE

schedules = typer.Typer(name="schedules", help="List, add or cancel reminders and recurring jobs.")

_UNITS = {"second": 1, "minute": 60, "hour": 3600, "hr": 3600, "day": 86_400, "week": 604_800}
_AMOUNT = re.compile(r"\s*(\d{1,12}(?:\.\d+)?)\s*([a-z]+?)s?(?![a-z])\s*")


def _millis(text: str) -> int:
    """Such as `20m`, `1h30m` or `2 days`."""
    text, seconds = text.lower(), 0.0
    for amount, word in _AMOUNT.findall(text):
        unit = next((size for name, size in _UNITS.items() if name.startswith(word)), math.nan)
        seconds += float(amount) * unit
    if _AMOUNT.sub("", text) or "ms" in text or not seconds > 0:
        raise typer.BadParameter("give a length of time, such as 90s, 20m, 1h30m or 2d.")
    return round(seconds * 1000)


@lists(schedules)
def list_schedules(
    context: typer.Context,
    status: Annotated[
        Literal["active", "done", "cancelled", "all"], typer.Option(help="Which ones.")
    ] = "active",
    session: SessionOption = None,
    before: BeforeOption = None,
    limit: LimitOption = PAGE,
    as_json: JsonOption = False,
) -> None:
    """List schedules, newest first."""
    page = reader().schedules(
        status=None if status == "all" else status, session=session, before=before, limit=limit
    )
    shown = [
        {
            "Id": row["id"],
            "Next": local_time(row["next_at"]) or row["status"],
            "Repeats": row["cron"] or (row["every_ms"] and f"every {row['every_ms'] // 1000:,} s"),
            "Chat": f"{row['channel']}:{row['conversation']}",
            "Kind": row["kind"],
            "Text": excerpt(row["text"]),
        }
        for row in page["items"]
    ]
    print_page(page, shown, as_json=as_json, empty="No schedules.")


@schedules.command()
def add(
    text: TextArgument,
    to: ToOption,
    channel: ChannelOption = None,
    after: Annotated[
        int | None,
        typer.Option("--in", metavar="LENGTH", parser=_millis, help="Once, after such as 20m."),
    ] = None,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help='Once, at such as "2027-03-01 17:00".')
    ] = None,
    every: Annotated[
        int | None,
        typer.Option(metavar="LENGTH", parser=_millis, help="Again and again, such as each 1h30m."),
    ] = None,
    cron: Annotated[
        str | None, typer.Option(metavar="LINE", help='By a cron line, such as "0 9 * * MON".')
    ] = None,
    tz: Annotated[
        str | None,
        typer.Option(
            metavar="ZONE", help="Such as Asia/Seoul. Unset: userTimezone, or the host's."
        ),
    ] = None,
    kind: Annotated[
        Literal["prompt", "text"],
        typer.Option(help="Give TEXT to the agent and send its answer, or send TEXT itself."),
    ] = "prompt",
    account: AccountOption = None,
    thread: ThreadOption = None,
    chat_type: ChatTypeOption = None,
    id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="Your own id. A repeat adds nothing.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Prompt the agent, or send exact text to a chat, later."""
    if sum(when is not None for when in (after, at, every, cron)) != 1:
        raise typer.BadParameter("give exactly one of --in, --at, --every and --cron.")
    chat = chat_named(channel, to, account, thread)
    fields = {"to": chat, "kind": kind, "chatType": chat_type, "id": id}
    timing = {"afterMs": after, "at": at, "everyMs": every, "cron": cron, "tz": tz}
    added = post("schedules", text=read_text(text), **fields, **timing)
    if as_json:
        print_json(added)
    elif added["nextAt"]:
        say(f"Schedule {added['id']} is next due at {local_time(added['nextAt'])}.")
    else:
        say(f"Schedule {added['id']} has that id, and has ended.")
    remind_if_stopped()


@schedules.command()
def cancel(ids: Ids) -> None:
    """End schedules."""
    post_each("schedules/{}/cancel", ids, "Schedule {} is cancelled.")
