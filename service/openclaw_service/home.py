"""Where things are kept, and the small files beside a database that tell clients how to connect."""

import os
import secrets
from pathlib import Path


def state_folder() -> Path:
    return Path.home() / ".openclaw-store"


def default_database() -> Path:
    return state_folder() / "gateway.db"


def address_file(database: Path) -> Path:
    """Holds the running gateway's URL. A `kill -9` leaves it behind, so only the lock is proof."""
    return database.with_name(f"{database.name}.address")


def token_file(database: Path) -> Path:
    return database.with_name(f"{database.name}.token")


def generated_token(database: Path) -> str:
    """The API's token where the config names none. Call it while holding the database's lock."""
    path = token_file(database)
    if not (path.exists() and path.read_text().strip()):
        write_private(path, secrets.token_urlsafe(32))
    return path.read_text().strip()


def write_private(path: Path, text: str) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(text + "\n")
