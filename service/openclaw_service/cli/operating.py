"""`outbox`, `queue` and `pairing`. Each lists when it is given no sub-command."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from openclaw_service.cli.changing import change, remind_if_stopped
from openclaw_service.cli.options import (
    BeforeOption,
    ConfigOption,
    DatabaseOption,
    JsonOption,
    LimitOption,
    SessionOption,
    database_path,
)
from openclaw_service.cli.output import print_page, say
from openclaw_service.terminal import excerpt, local_time
from openclaw_store.reading import Reader
from openclaw_store.reading.reader import PAGE

if TYPE_CHECKING:
    from openclaw_service.client import Client
    from openclaw_store.gateway import Gateway

outbox = typer.Typer(name="outbox", help="List, retry or cancel replies.")
queue = typer.Typer(name="queue", help="List or cancel waiting messages; retry unanswered ones.")
pairing = typer.Typer(name="pairing", help="List, approve or revoke those who may write directly.")

Ids = Annotated[list[int], typer.Argument(metavar="ID...", help="One or more.")]
ChannelArgument = Annotated[str, typer.Argument(metavar="CHANNEL", help="Such as telegram.")]


def _lists(group: typer.Typer) -> Callable[[Callable[..., None]], None]:
    """Make a function both the group's `list` and what the group does by itself."""

    def register(listing: Callable[..., None]) -> None:
        @wraps(listing)
        def unless_sub_command(context: typer.Context, **options: object) -> None:
            if context.invoked_subcommand is None:
                listing(context, **options)
            else:  # They may come before the word `list`.
                context.default_map = {"list": options}

        group.callback(invoke_without_command=True)(unless_sub_command)
        group.command("list")(listing)

    return register


@_lists(outbox)
def list_replies(
    context: typer.Context,
    status: Annotated[
        Literal["pending", "sent", "failed", "cancelled"] | None,
        typer.Option(help="Only replies with this status."),
    ] = None,
    session: SessionOption = None,
    before: BeforeOption = None,
    limit: LimitOption = PAGE,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    db: DatabaseOption = None,
) -> None:
    """List replies, newest first."""
    reader = Reader(database_path(db))
    page = reader.outbox(status=status, session=session, before=before, limit=limit)
    shown = [
        {
            "Id": row["id"],
            "Stored": local_time(row["created_at"]),
            "Chat": f"{row['channel']}:{row['conversation']}",
            "Status": row["status"],
            "Text": excerpt(row["text"] or "(a file)")
            + (f"\n({excerpt(row['error'])})" if row["error"] else ""),
        }
        for row in page["items"]
    ]
    print_page(page, shown, as_json=as_json, empty="No replies.")


@outbox.command("retry")
def retry_replies(ids: Ids, config: ConfigOption = None, db: DatabaseOption = None) -> None:
    """Send failed or cancelled replies again."""
    _for_each(ids, "retry_reply", "Reply {} will be sent again.", config, db)
    remind_if_stopped(database_path(db))


@outbox.command("cancel")
def cancel_replies(ids: Ids, config: ConfigOption = None, db: DatabaseOption = None) -> None:
    """Stop trying to send pending replies."""
    _for_each(ids, "cancel_reply", "Reply {} is cancelled.", config, db)


@_lists(queue)
def list_waiting(
    context: typer.Context,
    session: SessionOption = None,
    after: Annotated[int, typer.Option(metavar="ID", help="Only rows newer than this one.")] = 0,
    limit: LimitOption = PAGE,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    db: DatabaseOption = None,
) -> None:
    """List the messages that wait for a turn, oldest first."""
    page = Reader(database_path(db)).queue(session=session, after=after, limit=limit)
    shown = [
        {
            "Id": row["id"],
            "Session": row["session_key"],
            "Waits as": row["mode"] or row["status"],
            "Text": excerpt(row["text"]),
        }
        for row in page["items"]
    ]
    print_page(page, shown, as_json=as_json, empty="Nothing is waiting.", more="--after")


@queue.command("retry")
def retry_messages(ids: Ids, config: ConfigOption = None, db: DatabaseOption = None) -> None:
    """Give messages that got no answer another turn."""
    _for_each(ids, "retry_message", "Message {} gets another turn.", config, db)
    remind_if_stopped(database_path(db))


@queue.command("cancel")
def cancel_messages(ids: Ids, config: ConfigOption = None, db: DatabaseOption = None) -> None:
    """Take waiting messages out of their queue."""
    _for_each(ids, "cancel_message", "Message {} is cancelled.", config, db)


@_lists(pairing)
def list_pairings(
    context: typer.Context,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    db: DatabaseOption = None,
) -> None:
    """List the requests that wait, and the approved senders."""
    pairings = Reader(database_path(db)).pairings()
    shown = [
        {
            "Channel": row["channel"],
            "Account": row["account"],
            "Sender": row["sender_id"],
            "Status": "owner" if row["owner"] else row["status"],
            "Code": row["code"],
            "Name": excerpt(row["sender_name"]),
        }
        for row in pairings
    ]
    print_page({"items": pairings}, shown, as_json=as_json, empty="Nobody has asked to be paired.")


@pairing.command()
def approve(
    channel: ChannelArgument,
    code: Annotated[str, typer.Argument(metavar="CODE", help="The one that the sender was given.")],
    owner: Annotated[bool, typer.Option("--owner", help="Also make them an owner.")] = False,
    config: ConfigOption = None,
    db: DatabaseOption = None,
) -> None:
    """Let a sender write to the agent directly."""

    async def stopped(gateway: "Gateway") -> str:
        return (await gateway.controls.approve(channel, code, owner=owner)).sender_id

    sender = change(
        database_path(db),
        config,
        running=lambda client: client.approve(channel, code, owner=owner)["senderId"],
        stopped=stopped,
    )
    say(f"{sender} may now write on {channel}{', as an owner' if owner else ''}.")


@pairing.command()
def revoke(
    channel: ChannelArgument,
    sender: Annotated[str, typer.Argument(metavar="SENDER", help="Their id.")],
    config: ConfigOption = None,
    db: DatabaseOption = None,
) -> None:
    """Unpair a sender, or turn down their request."""
    change(
        database_path(db),
        config,
        running=lambda client: client.revoke(channel, sender),
        stopped=lambda gateway: gateway.controls.revoke(channel, sender),
    )
    say(f"{sender} is no longer paired on {channel}.")


def _for_each(ids: list[int], action: str, done: str, config: Path | None, db: Path | None) -> None:
    """`action` names a method that the client and the gateway's controls both have."""
    if not all(0 < id < 2**63 for id in ids):
        raise typer.BadParameter("no row has such an id.")

    def running(client: "Client") -> None:
        for id in ids:
            getattr(client, action)(id)
            say(done.format(id))

    async def stopped(gateway: "Gateway") -> None:
        for id in ids:
            await getattr(gateway.controls, action)(id)
            say(done.format(id))

    change(database_path(db), config, running=running, stopped=stopped)
