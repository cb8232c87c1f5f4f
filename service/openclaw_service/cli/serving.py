"""`serve`."""

import gc
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from openclaw_service.cli.options import command_line, database_path, given_config

if TYPE_CHECKING:
    from openclaw_service.serve import Ready


def serve(
    app: Annotated[
        str | None,
        typer.Option(
            metavar="MODULE:FACTORY", help="Add your own channels, model, tools or agent."
        ),
    ] = None,
    bind: Annotated[
        str | None,
        typer.Option(
            metavar="WHERE", help="In place of gateway.bind: loopback, lan or an address."
        ),
    ] = None,
) -> None:
    """Run the gateway until Ctrl-C or SIGTERM."""
    # Start-up makes objects that live for ever: collecting among them is wasted, then and later.
    gc.disable()
    import uvloop

    from openclaw_service.logs import BackgroundStream
    from openclaw_service.serve import serve as run

    def announce(ready: "Ready") -> None:
        gc.freeze()
        gc.set_threshold(20_000)  # A turn leaves no cycles, but many objects while it lasts.
        gc.enable()
        sys.setswitchinterval(0.001)  # Long work on a thread then delays the loop less.
        # A log file must not hold the token.
        fragment = f"#token={ready.token}" if sys.stdout.isatty() else ""
        BackgroundStream(sys.stdout.fileno()).write(
            f"openclaw-store is running, with the model {ready.model}.\n"
            f"  Control UI:  {ready.url}/{fragment}\n"
            f"  Talk to it:  {command_line('send', 'hello')}\n"
        )

    uvloop.run(run(given_config.get(), database_path(), app, announce, bind))
