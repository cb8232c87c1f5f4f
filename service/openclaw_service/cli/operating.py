"""`outbox`, `queue` and `pairing`. Each lists when it is given no sub-command."""

from typing import Annotated, Literal

import typer

from openclaw_service.cli.changing import change, for_each, remind_if_stopped
from openclaw_service.cli.options import (
    BeforeOption,
    ChannelArgument,
    ConfigOption,
    DatabaseOption,
    Ids,
    JsonOption,
    LimitOption,
    SenderArgument,
    SessionOption,
    database_path,
    lists,
)
from openclaw_service.cli.output import print_page, say
from openclaw_service.terminal import excerpt, local_time
from openclaw_store import Reader
from openclaw_store.reading.reader import PAGE

outbox = typer.Typer(name="outbox", help="List, retry or cancel replies.")
queue = typer.Typer(name="queue", help="List or cancel waiting messages; retry unanswered ones.")
pairing = typer.Typer(name="pairing", help="List, approve or revoke those who may write directly.")


@lists(outbox)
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
    for_each(ids, lambda c, id: c.retry_reply(id), "Reply {} will be sent again.", config, db)
    remind_if_stopped(database_path(db))


@outbox.command("cancel")
def cancel_replies(ids: Ids, config: ConfigOption = None, db: DatabaseOption = None) -> None:
    """Stop trying to send pending replies."""
    for_each(ids, lambda c, id: c.cancel_reply(id), "Reply {} is cancelled.", config, db)


@lists(queue)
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
    for_each(ids, lambda c, id: c.retry_message(id), "Message {} gets another turn.", config, db)
    remind_if_stopped(database_path(db))


@queue.command("cancel")
def cancel_messages(ids: Ids, config: ConfigOption = None, db: DatabaseOption = None) -> None:
    """Take waiting messages out of their queue."""
    for_each(ids, lambda c, id: c.cancel_message(id), "Message {} is cancelled.", config, db)


@lists(pairing)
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
    sender = change(
        database_path(db),
        config,
        running=lambda client: client.approve(channel, code, owner=owner)["senderId"],
    )
    say(f"{sender} may now write on {channel}{', as an owner' if owner else ''}.")


@pairing.command()
def revoke(
    channel: ChannelArgument,
    sender: SenderArgument,
    config: ConfigOption = None,
    db: DatabaseOption = None,
) -> None:
    """Unpair a sender, or turn down their request."""
    change(database_path(db), config, running=lambda client: client.revoke(channel, sender))
    say(f"{sender} is no longer paired on {channel}.")
