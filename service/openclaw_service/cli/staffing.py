"""What staff decide: `approvals`, `takeover`, `release` and `senders`."""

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
    lists,
    reader,
)
from openclaw_service.cli.output import print_page, say
from openclaw_service.terminal import local_time
from openclaw_store.reading import PAGE

commands = typer.Typer()
approvals = typer.Typer(name="approvals", help="List, approve or deny tool calls that wait.")
senders = typer.Typer(name="senders", help="List the blocked senders; block or unblock one.")

SessionArgument = Annotated[str, typer.Argument(metavar="SESSION", help="Its key.")]


@lists(approvals)
def list_approvals(
    context: typer.Context,
    status: Annotated[
        Literal["pending", "approved", "denied", "expired", "withdrawn"],
        typer.Option(help="Which ones."),
    ] = "pending",
    before: BeforeOption = None,
    limit: LimitOption = PAGE,
    as_json: JsonOption = False,
) -> None:
    """List tool calls with their whole arguments, newest first."""
    page = reader().approvals(status=status, before=before, limit=limit)
    shown = [
        {
            "Id": row["id"],
            "Asked": local_time(row["requested_at"]),
            "By": f"{row['channel']}:{row['sender_id'] or row['conversation']}",
            "Tool": row["tool"],
            "Arguments": row["arguments"],
        }
        for row in page["items"]
    ]
    print_page(page, shown, as_json=as_json, empty=f"No call is {status}.")


@approvals.command()
def approve(ids: Ids) -> None:
    """Let calls run, once each."""
    post_each("approvals/{}/approve", ids, "Call {} is approved.")
    remind_if_stopped()


@approvals.command()
def deny(
    ids: Ids,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The model may pass it on.")
    ] = None,
) -> None:
    """Refuse calls."""
    post_each("approvals/{}/deny", ids, "Call {} is denied.", reason=reason)


@commands.command()
def takeover(
    session: SessionArgument,
    minutes: Annotated[
        float | None, typer.Option(metavar="N", help="Release it by itself after that long.")
    ] = None,
) -> None:
    """Silence the agent in a session, so that you can answer with `deliver`."""
    post("takeover", sessionKey=session, minutes=minutes)
    until = f"for {minutes:g} minutes" if minutes else "until you release it"
    say(f"The agent is silent in {session} {until}.")


@commands.command()
def release(session: SessionArgument) -> None:
    """Hand a session back to its agent."""
    was_held = post("release", sessionKey=session)["changed"]
    say(f"The agent answers in {session} again." if was_held else f"Nobody held {session}.")


@lists(senders)
def list_blocked(context: typer.Context, as_json: JsonOption = False) -> None:
    """List the blocked senders."""
    blocks = reader().blocks()
    shown = [
        {
            "Channel": row["channel"],
            "Sender": row["sender_id"],
            "Since": local_time(row["blocked_at"]),
            "By": row["blocked_by"],
        }
        for row in blocks
    ]
    print_page({"items": blocks}, shown, as_json=as_json, empty="Nobody is blocked.")


@senders.command()
def block(channel: ChannelArgument, sender: SenderArgument) -> None:
    """Reject all that a sender writes, and cancel what waits or runs for them."""
    is_new = post("senders/block", channel=channel, senderId=sender)["changed"]
    say(f"{sender} is {'now' if is_new else 'already'} blocked on {channel}.")


@senders.command()
def unblock(channel: ChannelArgument, sender: SenderArgument) -> None:
    """Lift a block."""
    was = post("senders/unblock", channel=channel, senderId=sender)["changed"]
    say(f"{sender} {'is no longer' if was else 'was not'} blocked on {channel}.")
