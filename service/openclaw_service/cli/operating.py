"""`outbox`, `queue` and `pairing`. Each lists when it is given no sub-command."""

from typing import Annotated, Literal

import typer

from openclaw_service.cli.changing import post, post_each, remind_if_stopped
from openclaw_service.cli.options import (
    BeforeOption,
    ChannelArgument,
    Ids,
    JsonOption,
    LimitOption,
    SenderArgument,
    SessionOption,
    lists,
    reader,
)
from openclaw_service.cli.output import print_page, say
from openclaw_service.terminal import excerpt, local_time
from openclaw_store.reading import PAGE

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
) -> None:
    """List replies, newest first."""
    page = reader().outbox(status=status, session=session, before=before, limit=limit)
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
def retry_replies(ids: Ids) -> None:
    """Send failed or cancelled replies again."""
    post_each("outbox/{}/retry", ids, "Reply {} will be sent again.")
    remind_if_stopped()


@outbox.command("cancel")
def cancel_replies(ids: Ids) -> None:
    """Stop trying to send pending replies."""
    post_each("outbox/{}/cancel", ids, "Reply {} is cancelled.")


@lists(queue)
def list_waiting(
    context: typer.Context,
    session: SessionOption = None,
    after: Annotated[int, typer.Option(metavar="ID", help="Only rows newer than this one.")] = 0,
    limit: LimitOption = PAGE,
    as_json: JsonOption = False,
) -> None:
    """List the messages that wait for a turn, oldest first."""
    page = reader().queue(session=session, after=after, limit=limit)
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
def retry_messages(ids: Ids) -> None:
    """Give messages that got no answer another turn."""
    post_each("messages/{}/retry", ids, "Message {} gets another turn.")
    remind_if_stopped()


@queue.command("cancel")
def cancel_messages(ids: Ids) -> None:
    """Take waiting messages out of their queue."""
    post_each("messages/{}/cancel", ids, "Message {} is cancelled.")


@lists(pairing)
def list_pairings(context: typer.Context, as_json: JsonOption = False) -> None:
    """List the requests that wait, and the approved senders."""
    pairings = reader().pairings()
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
) -> None:
    """Let a sender write to the agent directly."""
    sender = post("pairings/approve", channel=channel, code=code, owner=owner)["senderId"]
    say(f"{sender} may now write on {channel}{', as an owner' if owner else ''}.")


@pairing.command()
def revoke(channel: ChannelArgument, sender: SenderArgument) -> None:
    """Unpair a sender, or turn down their request."""
    post("pairings/revoke", channel=channel, senderId=sender)
    say(f"{sender} is no longer paired on {channel}.")
