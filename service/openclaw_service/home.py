"""Where things are kept, and the small files beside a database that tell clients how to connect."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

CLI, CLI_AGENT = "cli", "openclaw-store-cli"
"""The command line's name in `v_audit`, and the `User-Agent` by which the gateway knows it."""


def state_folder() -> Path:
    return Path.home() / ".openclaw-store"


def default_database() -> Path:
    return state_folder() / "gateway.db"


def address_file(database: Path) -> Path:
    return database.with_name(f"{database.name}.address")


@contextmanager
def advertised(database: Path, url: str) -> Iterator[None]:
    """Tell clients the gateway's URL. A `kill -9` leaves the file, but not the lock on it."""
    path = address_file(database)
    write_private(path, url)
    with path.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
        path.unlink(missing_ok=True)


def running_address(database: Path) -> str | None:
    """Goes by the address file's own lock: a command may hold the database's and not listen."""
    with suppress(FileNotFoundError, NotADirectoryError), address_file(database).open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return file.read().strip()
    return None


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
