"""The options and arguments that commands share."""

import shlex
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Annotated, Literal

import typer

from openclaw_service.home import default_database
from openclaw_store import InvalidRequest, Reader

given_config: ContextVar[Path | None] = ContextVar("config", default=None)
given_db: ContextVar[Path | None] = ContextVar("db", default=None)
"""What `--config` and `--db` named, before or after the name of any command."""

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SessionOption = Annotated[
    str | None, typer.Option("--session", metavar="KEY", help="Only this session.")
]
LimitOption = Annotated[int, typer.Option("--limit", metavar="N", help="The most rows to print.")]
BeforeOption = Annotated[
    int | None, typer.Option("--before", metavar="ID", help="Only rows older than this one.")
]
ChannelOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Such as telegram, or local.")
]
ToOption = Annotated[
    str | None,
    typer.Option(metavar="CHAT", help="The platform's id of the chat, or such as telegram:42."),
]
AccountOption = Annotated[
    str | None, typer.Option(metavar="ID", help="Our account there. Unset: its defaultAccount.")
]
ThreadOption = Annotated[str | None, typer.Option(metavar="ID", help="A thread or topic.")]
ChatTypeOption = Annotated[
    Literal["direct", "group", "channel"] | None,
    typer.Option(help="Needed only for a group that has not written yet."),
]
Ids = Annotated[list[int], typer.Argument(metavar="ID...", help="One or more.")]
ChannelArgument = Annotated[str, typer.Argument(metavar="CHANNEL", help="Such as telegram.")]
SenderArgument = Annotated[str, typer.Argument(metavar="SENDER", help="Their id.")]


def lists(group: typer.Typer) -> Callable[[Callable[..., None]], None]:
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


def chat_named(
    channel: str | None, to: str | None, account: str | None, thread: str | None
) -> dict[str, str | None]:
    """As the API's `to`."""
    if to and not channel:
        channel, _, to = to.partition(":")
    if not (channel and to):
        raise typer.BadParameter("name the chat with both --channel and --to.")
    return {"channel": channel, "account": account, "conversation": to, "thread": thread}


def database_path() -> Path:
    if (path := full_path(given_db.get() or default_database())).is_dir():
        raise InvalidRequest(f"{path} is a folder. Name a file, such as {path / 'gateway.db'}.")
    return path


def reader() -> Reader:
    return Reader(database_path())


def full_path(given: Path) -> Path:
    try:
        return given.expanduser().absolute()
    except RuntimeError:
        raise InvalidRequest(f"{given} is in nobody's home folder. Yours is ~/.") from None


def command_line(*words: str) -> str:
    """A command to suggest, which uses the same files as this one."""
    files = {"config": given_config.get(), "db": given_db.get()}
    options = [f"--{name}={full_path(path)}" for name, path in files.items() if path]
    return shlex.join([sys.argv[0], *words, *options])
