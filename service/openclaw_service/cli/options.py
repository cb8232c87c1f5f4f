"""The options and arguments that commands share."""

import shlex
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Literal

import typer

from openclaw_service.home import default_database
from openclaw_store import InvalidRequest


def _or_inherited(
    context: typer.Context, option: typer.CallbackParam, value: Path | None
) -> Path | None:
    """So that the option may come before or after the name of a command."""
    inherited = context.parent.params.get(option.name or "") if context.parent else None
    return value or inherited


ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        callback=_or_inherited,
        help="The config; by default ~/.openclaw-store/config.json5.",
    ),
]
DatabaseOption = Annotated[
    Path | None,
    typer.Option(
        "--db",
        metavar="FILE",
        callback=_or_inherited,
        help="The database; by default ~/.openclaw-store/gateway.db.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SessionOption = Annotated[
    str | None, typer.Option("--session", metavar="KEY", help="Only this session.")
]
LimitOption = Annotated[int, typer.Option("--limit", metavar="N", help="The most rows to print.")]
BeforeOption = Annotated[
    int | None, typer.Option("--before", metavar="ID", help="Only rows older than this one.")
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


def database_path(option: Path | None) -> Path:
    if (path := full_path(option or default_database())).is_dir():
        raise InvalidRequest(f"{path} is a folder. Name a file, such as {path / 'gateway.db'}.")
    return path


def full_path(given: Path) -> Path:
    try:
        return given.expanduser().absolute()
    except RuntimeError:
        raise InvalidRequest(f"{given} is in nobody's home folder. Yours is ~/.") from None


def command_line(*words: str, config: Path | None, db: Path | None) -> str:
    """A command to suggest, which uses the same files as this one."""
    options = [f"--{name}={path}" for name, path in (("config", config), ("db", db)) if path]
    return shlex.join([sys.argv[0], *words, *options])
