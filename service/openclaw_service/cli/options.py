"""The options that every command shares."""

from pathlib import Path
from typing import Annotated

import typer

from openclaw_service.home import default_database

ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="[default: ~/.openclaw-store/config.json5]"),
]
DatabaseOption = Annotated[
    Path | None,
    typer.Option("--db", metavar="FILE", help="[default: ~/.openclaw-store/gateway.db]"),
]


def database_path(option: Path | None) -> Path:
    return (option or default_database()).expanduser().absolute()
