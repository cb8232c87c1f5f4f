"""`send` and `deliver`."""

import secrets
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from openclaw_service.cli.changing import PAUSE_SECONDS, find_client, post, remind_if_stopped
from openclaw_service.cli.options import (
    AccountOption,
    ChannelOption,
    ChatTypeOption,
    JsonOption,
    ThreadOption,
    ToOption,
    chat_named,
)
from openclaw_service.cli.output import note, print_json, say
from openclaw_service.client import Client, Json, NotRunning
from openclaw_store import GatewayError, InvalidRequest, StoreError
from openclaw_store.limits import MAX_TEXT_BYTES

commands = typer.Typer()

TextArgument = Annotated[str, typer.Argument(metavar="TEXT", help="Or - to read standard input.")]
IdOption = Annotated[
    str | None,
    typer.Option(
        "--id", metavar="ID", help="Your own id. A repeat within the dedupe window is ignored."
    ),
]


@commands.command()
def send(
    text: TextArgument,
    conversation: Annotated[
        str | None, typer.Option(metavar="NAME", help="The local chat to write in.")
    ] = None,
    sender: Annotated[
        str | None, typer.Option(metavar="ID", help="Write as this person, not as the owner.")
    ] = None,
    attach: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Attach a file. May be repeated.")
    ] = None,
    id: IdOption = None,
    no_wait: Annotated[
        bool, typer.Option("--no-wait", help="End once the message is stored.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Write to the agent, and print its reply.

    It needs a running gateway, and waits on through a restart. Exits 1 if the message fails or is
    dropped or cancelled.
    """
    text, client = read_text(text), find_client()
    fields = {
        "conversation": conversation,
        **({} if sender is None else {"sender": sender}),
        "attachments": [client.attach(path) for path in attach or ()],
        "id": id or secrets.token_hex(16),  # Makes it safe to submit again after a crash.
    }
    receipt = _across_restarts(lambda c: c.send(text, **fields), NotRunning)
    if no_wait:
        _print_receipt(receipt, as_json)
        return
    try:
        outcome = _across_restarts(lambda c: c.outcome(receipt["id"]), NotRunning, StoreError)
    except KeyboardInterrupt:
        note(f"\nThe message is stored. To follow it: openclaw-store trace {receipt['id']}")
        raise
    _print_outcome(receipt | outcome, as_json)


@commands.command()
def deliver(
    text: TextArgument,
    channel: ChannelOption = None,
    to: ToOption = None,
    account: AccountOption = None,
    thread: ThreadOption = None,
    chat_type: ChatTypeOption = None,
    choice: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Add a button. May be repeated.")
    ] = None,
    prompt: Annotated[
        bool, typer.Option("--prompt", help="Give TEXT to the agent, and send its answer.")
    ] = False,
    session: Annotated[
        str | None, typer.Option(metavar="KEY", help="With --prompt, the session to run in.")
    ] = None,
    id: IdOption = None,
    as_json: JsonOption = False,
) -> None:
    """Send exact text, or the answer to a prompt, to a chat.

    It ends once that is stored. If no gateway is running, the next one sends it.
    """
    chat = chat_named(channel, to, account, thread) if channel or to or not prompt else None
    if session and not prompt:
        raise typer.BadParameter("--session goes with --prompt.")
    if choice and prompt:
        raise typer.BadParameter("--choice goes with exact text, not with --prompt.")
    fields = {"to": chat, "chatType": chat_type, "sessionKey": session, "choices": choice, "id": id}
    receipt = post("prompts" if prompt else "deliveries", text=read_text(text), **fields)
    _print_receipt(receipt, as_json)
    remind_if_stopped()


def read_text(text: str) -> str:
    if text != "-":
        return text
    if len(given := sys.stdin.buffer.read(MAX_TEXT_BYTES + 1)) > MAX_TEXT_BYTES:
        raise InvalidRequest(f"The text is over the limit of {MAX_TEXT_BYTES:,} bytes.")
    return given.decode(errors="replace").removesuffix("\n")


def _across_restarts(ask: Callable[[Client], Json], *passing: type[GatewayError]) -> Json:
    told = False
    while True:
        try:
            return ask(find_client())
        except passing:
            if not told:
                note("The gateway has stopped. Waiting for it to come back; Ctrl-C gives up.")
            told = True
            time.sleep(PAUSE_SECONDS)


def _print_receipt(receipt: Json, as_json: bool) -> None:
    if as_json:
        print_json(receipt)
    else:
        stored = "Already stored" if receipt["duplicate"] else "Stored"
        say(f"{stored} as message {receipt['id']}, in {receipt['sessionKey']}.")


def _print_outcome(outcome: Json, as_json: bool) -> None:
    if as_json:
        print_json(outcome)
    elif outcome["reply"]:
        say(outcome["reply"])
    if outcome["reason"]:
        note(f"Message {outcome['id']} is {outcome['status']}: {outcome['reason']}")
    if outcome["status"] not in ("answered", "command", "silent"):
        raise typer.Exit(1)
