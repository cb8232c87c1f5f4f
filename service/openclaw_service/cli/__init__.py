"""The `openclaw-store` command. Each command imports what it needs when it runs."""

import io
import os
import sys
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any

import typer

from openclaw_service.cli import (
    calls,
    chat,
    doctor,
    importing,
    init,
    inspecting,
    maintaining,
    operating,
    scheduling,
    serving,
    staffing,
    talking,
    transcripts,
)
from openclaw_service.cli.options import given_config, given_db
from openclaw_service.cli.output import note, say
from openclaw_store import GatewayError

app = typer.Typer(
    help="OpenClaw's message pipeline as a durable service.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(serving.serve)
for commands in (
    init.commands,
    chat.commands,
    talking.commands,
    inspecting.commands,
    calls.commands,
    transcripts.commands,
    operating.outbox,
    operating.queue,
    operating.pairing,
    scheduling.schedules,
    staffing.approvals,
    staffing.commands,
    staffing.senders,
    doctor.commands,
    maintaining.commands,
    importing.commands,
):
    app.add_typer(commands)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"openclaw-store {version('openclaw-store')}")
        raise typer.Exit


def _file(given: ContextVar[Path | None], about: str) -> Any:
    def remember(path: Path | None) -> None:
        given.set(path or given.get())

    return typer.Option(metavar="FILE", callback=remember, expose_value=False, help=about)


@app.callback()
def shared_options(
    config: Annotated[
        Path | None, _file(given_config, "The config; by default ~/.openclaw-store/config.json5.")
    ] = None,
    db: Annotated[
        Path | None, _file(given_db, "The database; by default ~/.openclaw-store/gateway.db.")
    ] = None,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def program() -> Any:
    """The whole command line, with `--config` and `--db` given to each command in it."""
    groups = [root := typer.main.get_command(app)]
    shared = [each for each in root.params if each.name in ("config", "db")]
    while groups:
        for command in getattr(groups.pop(), "commands", {}).values():
            command.params += shared
            groups.append(command)
    return root


def _open_closed_streams() -> None:
    """Otherwise a socket or the database would get their numbers, and what is meant for them."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            null = os.open(os.devnull, os.O_RDWR)  # takes the lowest free number
            os.set_inheritable(null, True)
            setattr(sys, name, os.fdopen(null, mode, closefd=False))


def main() -> None:
    _open_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        program()()
    except (GatewayError, OSError) as error:
        note(f"openclaw-store: {error}")
        sys.exit(1)
