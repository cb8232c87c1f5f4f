"""The `openclaw-store` command. Each command imports what it needs when it runs."""

import sys

import typer

from openclaw_service.cli import serving
from openclaw_store.errors import GatewayError

app = typer.Typer(
    help="OpenClaw's message pipeline as a durable service.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.callback()(lambda: None)
app.command()(serving.serve)


def main() -> None:
    try:
        app()
    except GatewayError as error:
        sys.exit(f"openclaw-store: {error}")
