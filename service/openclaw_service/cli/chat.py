"""`chat`."""

import sys
from typing import Annotated

import typer

from openclaw_service.cli.options import database_path, given_config
from openclaw_service.cli.output import note
from openclaw_store import InvalidRequest

commands = typer.Typer()


@commands.command()
def chat(
    session: Annotated[
        str | None, typer.Option(metavar="KEY", help="Open this session, not your own chat.")
    ] = None,
) -> None:
    """Talk to the agent, and watch any session, in the terminal."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InvalidRequest("chat needs a terminal. In a script, use `send` or `transcript`.")
    from openclaw_service.tui.app import ChatApp
    from openclaw_service.tui.link import Link

    app = ChatApp(Link(database_path(), given_config.get()), session)
    app.run()
    for text in app.unsent.values():
        note(f"The gateway did not confirm this message:\n{text}\n")
    raise typer.Exit(1 if app.unsent else app.return_code or 0)
